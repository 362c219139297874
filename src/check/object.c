// Names objects.
#include "check/object.h"

#include <inttypes.h>

#include "check/describe.h"

const char *object_describe(Finding *finding, const Object *object)
{
    switch (object->kind) {
    case OBJECT_ALLOCATION:
        return describe_allocation(finding, object->allocation);
    case OBJECT_SHARED:
        if (!object->variable)
            return "the block's shared memory";
        return finding_text(finding, "the %" PRIu64 "-byte %sshared array `%s`", object->size,
                            object->variable->is_dynamic ? "dynamic " : "", object->variable->name);
    case OBJECT_LOCAL:
        return finding_text(finding, "the %" PRIu64 " bytes of local variables of `%s`",
                            object->size, object->function->name);
    case OBJECT_PIECE:
        return finding_text(finding, "%s piece of a memory pool",
                            describe_size(finding, object->size));
    case OBJECT_ARGUMENTS:
        break;
    }
    return finding_text(finding, "the kernel's %" PRIu64 " bytes of arguments", object->size);
}

void object_set_subject(Finding *finding, const Object *object, int64_t offset, uint64_t length)
{
    finding->subject = (Subject){object_describe(finding, object), object->size, offset, length};
    if (object->kind == OBJECT_ALLOCATION)
        describe_history(finding, object->allocation);
    if (object->kind == OBJECT_PIECE)
        describe_history(finding, &(Allocation){.is_freed = object->piece->is_freed,
                                                .allocated.host = object->piece->allocated,
                                                .freed.host = object->piece->freed});
}
