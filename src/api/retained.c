// Calls about what graphs keep alive: user objects, conditions and graph memory.
#include "device/retained.h"
#include "api/nodes.h"
#include "base/reserve.h"
#include "device/graph_memory.h"
#include "memory/condition.h"

static CUresult check_count(unsigned count, uint64_t most)
{
    if (count && count <= most)
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE,
                   "take at least one reference, and give up only those that you hold",
                   "%s is given a count of %u", caller()->name, count);
}

static CUresult create_object(Handle *handle, void *argument, CUhostFn destructor, unsigned count,
                              unsigned flags)
{
    TRY(check_count(count, INT32_MAX));
    if (flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass cudaUserObjectNoDestructorSync",
                       "%s is given the invalid flags %#x", caller()->name, flags);
    Retained object = {count, count, .destructor = {.function = destructor, .argument = argument}};
    *handle = retained_new(object)->handle;
    return CUDA_SUCCESS;
}

static CUresult retain(Retained *object, unsigned count)
{
    TRY(check_count(count, INT32_MAX));
    object->references += count;
    object->held_by_program += count;
    return CUDA_SUCCESS;
}

static CUresult release(Retained *object, unsigned count)
{
    TRY(check_count(count, object->held_by_program));
    object->held_by_program -= count;
    retained_release(object, count);
    return CUDA_SUCCESS;
}

static CUresult retain_in_graph(Graph *graph, Retained *object, unsigned count, unsigned flags)
{
    TRY(check_flags(flags, CU_GRAPH_USER_OBJECT_MOVE));
    TRY(check_count(count, flags ? object->held_by_program : INT32_MAX));
    if (!reserve_has_room(count * sizeof(void *)))
        return no_memory_to("keep %u references", count);
    for (unsigned at = 0; at < count; at++)
        references_add(&graph->references, object);
    return flags ? release(object, count) : CUDA_SUCCESS;
}

static CUresult release_in_graph(Graph *graph, Retained *object, unsigned count)
{
    uint64_t held = 0;
    FOR_EACH_ITEM(entry, &graph->references)
        held += *entry == object;
    TRY(check_count(count, held));
    for (unsigned at = 0; at < count; at++)
        references_remove(&graph->references, object);
    return CUDA_SUCCESS;
}

static CUresult create_condition(uint64_t *handle, Graph *graph, unsigned value, unsigned flags)
{
    TRY(check_flags(flags, CU_GRAPH_COND_ASSIGN_DEFAULT));
    Allocation *cell = allocation_create(ALLOCATION_VARIABLE, sizeof(uint32_t), (Actor){0});
    if (!cell)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation_set_name(cell, CONDITION_NAME);
    Retained condition = {.condition = cell->address, .has_default = flags, .default_value = value};
    references_add(&graph->references, retained_new(condition));
    *handle = cell->address;
    return CUDA_SUCCESS;
}

static CUresult create_condition_in(uint64_t *handle, Graph *graph, const Context *context,
                                    unsigned value, unsigned flags)
{
    (void)context;
    return create_condition(handle, graph, value, flags);
}

// Nothing is kept in reserve, since no address is ever reused.
static CUresult get_memory_attribute(int device, CUgraphMem_attribute attribute, uint64_t *value)
{
    const GraphAccount *memory = graph_memory_account(device);
    bool is_current = attribute == CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT ||
                      attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT;
    *value = is_current ? memory->bytes : memory->most_bytes;
    return (unsigned)attribute > CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH ? CUDA_ERROR_INVALID_VALUE
                                                                     : CUDA_SUCCESS;
}

static CUresult set_memory_attribute(int device, CUgraphMem_attribute attribute,
                                     const uint64_t *value)
{
    if (*value || (attribute != CU_GRAPH_MEM_ATTR_USED_MEM_HIGH &&
                   attribute != CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH))
        return mistake(CUDA_ERROR_INVALID_VALUE, "only a high-water mark can be set, and only to 0",
                       "%s is given attribute %d", caller()->name, attribute);
    graph_memory_account(device)->most_bytes = graph_memory_account(device)->bytes;
    return CUDA_SUCCESS;
}

const Call retained_calls[] = {
    CALL("cuUserObjectCreate cudaUserObjectCreate", "o.o", create_object, NEEDS_HEALTH),
    CALL("cuUserObjectRetain cudaUserObjectRetain", "u", retain, NEEDS_HEALTH),
    CALL("cuUserObjectRelease cudaUserObjectRelease", "u", release, NEEDS_HEALTH),
    CALL("cuGraphRetainUserObject cudaGraphRetainUserObject", "gu", retain_in_graph, NEEDS_HEALTH),
    CALL("cuGraphReleaseUserObject cudaGraphReleaseUserObject", "gu", release_in_graph,
         NEEDS_HEALTH),
    CALL("cudaGraphConditionalHandleCreate", "og", create_condition),
    CALL("cuGraphConditionalHandleCreate", "ogC", create_condition_in, NEEDS_HEALTH),
    CALL("cuDeviceGetGraphMemAttribute cudaDeviceGetGraphMemAttribute", "D.o", get_memory_attribute,
         NEEDS_HEALTH),
    CALL("cuDeviceSetGraphMemAttribute cudaDeviceSetGraphMemAttribute", "d.o", set_memory_attribute,
         NEEDS_HEALTH),
    {0},
};
