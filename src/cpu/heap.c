// Each block is an allocation of its own. Another worker may be in the middle of an access to a
// block that is freed, so its memory stays until all are between ops. No region keeps a heap block
// longer.
#include "cpu/heap.h"

#include "base/reserve.h"
#include "check/stop.h"

enum { HEAP_GRAIN = 16, COST_OF_A_BLOCK = 1024, MOST_GARBAGE = 4 << 20 };

static Actor actor_of(const Reader *caller)
{
    return (Actor){.instruction = caller->call->detail->instruction};
}

uint64_t heap_allocate(const Reader *caller, const uint64_t *arguments)
{
    const Launch *launch = caller->worker->grid->launch;
    uint64_t size = arguments[0], cost = align_up(size, HEAP_GRAIN);
    if (!launch->heap || size > launch->heap_limit)
        return 0;
    bool fits = atomic_fetch_add(&launch->heap->in_use, cost) + cost <= launch->heap_limit;
    Allocation *block = fits ? allocation_create(ALLOCATION_HEAP, size, actor_of(caller)) : NULL;
    if (block) {
        block->heap = launch->heap;
        return block->address;
    }
    atomic_fetch_sub(&launch->heap->in_use, cost);
    if (fits)
        reserve_note_shortage(); // a GPU has set the heap aside, so no kernel expects this
    return 0;
}

static void forget_freed(Map *allocations)
{
    Map kept = {0};
    FOR_EACH_ENTRY(entry, allocations)
        if (!((const Allocation *)entry->value)->is_freed)
            map_put(&kept, entry->key, entry->value);
    map_release(allocations);
    *allocations = kept;
}

static void collect(const Grid *grid)
{
    Garbage *garbage = grid->garbage;
    FOR_EACH_ITEM(worker, &garbage->workers)
        forget_freed(&(*worker)->written);
    footprint_forget_freed_blocks(grid->launch->footprint);
    allocation_collect_heap();
    garbage->bytes = 0;
    garbage->collections++;
    pthread_cond_broadcast(&garbage->is_collected);
}

// With the lock held. The last to stop collects.
static void stop_running(const Grid *grid)
{
    if (--grid->garbage->running == 0 && grid->garbage->bytes >= MOST_GARBAGE)
        collect(grid);
}

void heap_pause_if_due(const Grid *grid)
{
    Garbage *garbage = grid->garbage;
    if (atomic_load_explicit(&garbage->bytes, memory_order_relaxed) < MOST_GARBAGE)
        return;
    pthread_mutex_lock(&garbage->lock);
    uint64_t collections = garbage->collections;
    stop_running(grid);
    while (garbage->collections == collections)
        pthread_cond_wait(&garbage->is_collected, &garbage->lock);
    garbage->running++;
    pthread_mutex_unlock(&garbage->lock);
}

static void release(Worker *worker, Allocation *block, Actor actor)
{
    Garbage *garbage = worker->grid->garbage;
    if (block->heap)
        atomic_fetch_sub(&block->heap->in_use, align_up(block->size, HEAP_GRAIN));
    allocation_free(block, actor);
    garbage->bytes += block->size + COST_OF_A_BLOCK;
}

uint64_t heap_free(const Reader *caller, const uint64_t *arguments)
{
    Worker *worker = caller->worker;
    Garbage *garbage = worker->grid->garbage;
    uint64_t address = arguments[0];
    if (!address)
        return 0;
    Allocation *block = allocation_near(address);
    pthread_mutex_lock(&garbage->lock); // of two frees at once, one is the second
    if (block && block->kind == ALLOCATION_HEAP && block->address == address && !block->is_freed)
        release(worker, block, actor_of(caller));
    else
        stop_report_bad_free(&worker->witness, place_of(worker->frame, caller->call),
                             thread_of(worker->warp, caller->lane), address, block);
    pthread_mutex_unlock(&garbage->lock);
    heap_pause_if_due(worker->grid);
    return 0;
}

void heap_join(Worker *worker)
{
    Garbage *garbage = worker->grid->garbage;
    pthread_mutex_lock(&garbage->lock);
    LIST_ADD(&garbage->workers, worker);
    garbage->running++;
    pthread_mutex_unlock(&garbage->lock);
}

void heap_leave(Worker *worker)
{
    Garbage *garbage = worker->grid->garbage;
    pthread_mutex_lock(&garbage->lock);
    stop_running(worker->grid);
    pthread_mutex_unlock(&garbage->lock);
}
