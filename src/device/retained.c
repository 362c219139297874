// Counts the references that graphs hold, and ends what has lost its last.
#include "device/retained.h"

#include "device/graph_memory.h"
#include "device/stream.h"

Retained *retained_new(Retained retained)
{
    Retained *made = NEW(Retained);
    *made = retained;
    if (made->destructor.function)
        made->handle = handle_open(HANDLE_USER_OBJECT, made);
    return made;
}

// CUDA runs it on a thread of its own, once the launches that may use the object are over.
static void destruct(Callback destructor)
{
    Context *context = context_current() ? context_current() : context_primary(0);
    WorkClock clock = {0};
    work_clock_assign(&clock, &context->all_work);
    Work work = work_new(WORK_CALLBACK);
    work.callback = destructor;
    submit_after(&clock, context, STREAM_GRAPH_BRANCH, work);
    LIST_FREE(&clock);
    queue_start();
}

void retained_release(Retained *retained, uint64_t count)
{
    retained->references -= count;
    if (retained->references)
        return;
    if (retained->handle) {
        handle_close(retained->handle);
        destruct(retained->destructor);
    } else if (queue_drain()) {
        if (retained->memory)
            graph_memory_release(retained->memory);
        else
            allocation_free(allocation_near(retained->condition), (Actor){.host = caller_stack()});
    }
    free(retained);
}

void references_add(References *references, Retained *retained)
{
    retained->references++;
    LIST_ADD(references, retained);
}

void references_add_all(References *references, const References *added)
{
    for (size_t at = 0; at < added->count; at++)
        references_add(references, added->items[at]);
}

bool references_remove(References *references, Retained *retained)
{
    for (size_t at = 0; at < references->count; at++) {
        if (references->items[at] == retained) {
            references->items[at] = references->items[--references->count];
            retained_release(retained, 1);
            return true;
        }
    }
    return false;
}

void references_release(References *references)
{
    FOR_EACH_ITEM(retained, references)
        retained_release(*retained, 1);
    LIST_FREE(references);
}
