// A heap is a pool and a region is a piece. The handle of a region is its address.
#include "api/nvtx.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMem.h>

#include "device/queue.h"
#include "memory/pools.h"
#include "report/channel.h"

// A heap that is not in device memory, or that only describes a layout.
#define IGNORED_HEAP NVTX_MEM_HEAP_HANDLE_NO_TOOL

// A pool may take a piece back while the kernels that use it are still queued, since later users
// are queued behind them. They have to run with the pieces that they were launched with.
static void finish_launches(void)
{
    if (device_lock_is_mine())
        return;
    device_lock();
    queue_drain();
    device_unlock();
}

static const void *element(const void *elements, size_t size, size_t index)
{
    return (const char *)elements + size * index;
}

static nvtxMemHeapHandle_t register_heap(nvtxDomainHandle_t domain, const nvtxMemHeapDesc_t *heap)
{
    (void)domain;
    if (!heap || heap->usage != NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR ||
        heap->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || !heap->typeSpecificDesc)
        return IGNORED_HEAP;
    const nvtxMemVirtualRangeDesc_t *range = heap->typeSpecificDesc;
    uint64_t address = (uint64_t)range->ptr;
    finish_launches();
    Allocation *allocation = allocation_near(address);
    if (!allocation || allocation->is_freed || !allocation_contains(allocation, address))
        return IGNORED_HEAP;
    uint64_t room = allocation->address + allocation->size - address;
    return (nvtxMemHeapHandle_t)pools_add(allocation, address, LESSER(range->size, room));
}

static void unregister_heap(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t heap)
{
    (void)domain;
    finish_launches();
    pools_remove((uint64_t)heap);
}

static void reset_heap(nvtxDomainHandle_t domain, nvtxMemHeapHandle_t heap)
{
    (void)domain;
    finish_launches();
    pools_free_pieces((uint64_t)heap, host_stack_here());
}

static void register_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsRegisterBatch_t *batch)
{
    (void)domain;
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || !batch->regionDescElements)
        return;
    finish_launches();
    const HostStack *stack = host_stack_here();
    for (size_t at = 0; at < batch->regionCount; at++) {
        const nvtxMemVirtualRangeDesc_t *range =
            element(batch->regionDescElements, batch->regionDescElementSize, at);
        PoolPiece piece = {(uint64_t)range->ptr, range->size, .allocated = stack};
        if (!pools_add_piece((uint64_t)batch->heap, piece))
            report_notice("nvtxMemRegionsRegister is given a region that does not lie within its "
                          "heap; the region is ignored");
        if (batch->regionHandleElementsOut)
            batch->regionHandleElementsOut[at] = (nvtxMemRegionHandle_t)range->ptr;
    }
}

static void resize_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsResizeBatch_t *batch)
{
    (void)domain;
    if (!batch || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || !batch->regionDescElements)
        return;
    finish_launches();
    for (size_t at = 0; at < batch->regionDescCount; at++) {
        const nvtxMemVirtualRangeDesc_t *range =
            element(batch->regionDescElements, batch->regionDescElementSize, at);
        pools_resize_piece((uint64_t)range->ptr, range->size);
    }
}

static void unregister_regions(nvtxDomainHandle_t domain,
                               const nvtxMemRegionsUnregisterBatch_t *batch)
{
    (void)domain;
    if (!batch || !batch->refElements)
        return;
    finish_launches();
    const HostStack *stack = host_stack_here();
    for (size_t at = 0; at < batch->refCount; at++) {
        const nvtxMemRegionRef_t *region = element(batch->refElements, batch->refElementSize, at);
        pools_free_piece((uint64_t)region->pointer, stack);
    }
}

static void assign_permissions(nvtxDomainHandle_t domain,
                               const nvtxMemPermissionsAssignBatch_t *batch)
{
    (void)domain, (void)batch;
    report_notice("the permissions that nvtxMemPermissionsAssign gives are not checked");
}

int nvtx_attach(const nvtxExtModuleInfo_t *module)
{
    const intptr_t functions[] = {
        [NVTX3EXT_CBID_nvtxMemHeapRegister] = (intptr_t)register_heap,
        [NVTX3EXT_CBID_nvtxMemHeapUnregister] = (intptr_t)unregister_heap,
        [NVTX3EXT_CBID_nvtxMemHeapReset] = (intptr_t)reset_heap,
        [NVTX3EXT_CBID_nvtxMemRegionsRegister] = (intptr_t)register_regions,
        [NVTX3EXT_CBID_nvtxMemRegionsResize] = (intptr_t)resize_regions,
        [NVTX3EXT_CBID_nvtxMemRegionsUnregister] = (intptr_t)unregister_regions,
        [NVTX3EXT_CBID_nvtxMemPermissionsAssign] = (intptr_t)assign_permissions,
    };
    if (module->moduleId != NVTX_EXT_MODULEID_MEM || !module->segmentsCount)
        return 0;
    if (module->compatId != NVTX_EXT_COMPATID_MEM) {
        report_notice("the program's version of NVTX's memory extension is unknown, so its pools "
                      "are checked only as whole allocations");
        return 0;
    }
    for (size_t at = 0; at < LESSER(COUNT_OF(functions), module->segments->slotCount); at++)
        if (functions[at])
            module->segments->functionSlots[at] = functions[at];
    return 1;
}
