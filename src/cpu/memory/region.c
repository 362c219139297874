// Finds the object that an address means.
#include "cpu/memory/region.h"

#include "check/dialect.h"
#include "report/channel.h"

static Target shared_target(const Worker *worker, uint32_t address, unsigned rank)
{
    const Grid *grid = worker->grid;
    unsigned number = shared_array_of(address);
    const SharedArray *array = &grid->arrays[number];
    if (!array->variable || rank >= grid->cluster_size)
        return (Target){TARGET_NONE};
    Block *block = &worker->block->cluster->blocks[rank];
    if (!block->live_warps && block != worker->block)
        return (Target){TARGET_FOREIGN_SHARED};
    return (Target){.kind = TARGET_OBJECT,
                    .object = {OBJECT_SHARED, array->size, .variable = array->variable},
                    .offset = (int64_t)biased_offset(address) - array->offset,
                    .block = block,
                    .array = number};
}

static Target local_target(const Worker *worker, uint32_t address)
{
    unsigned serial = address >> FRAME_SERIAL_SHIFT;
    Frame *frame = worker->frame;
    while (frame && frame->serial != serial)
        frame = frame->caller;
    if (!frame)
        return (Target){serial ? TARGET_ENDED_FRAME : TARGET_NONE};
    uint32_t start = frame->code->addressed_start;
    return (Target){
        .kind = TARGET_OBJECT,
        .object = {OBJECT_LOCAL, frame->local_size - start, .function = frame->code->function},
        .offset = (int64_t)biased_offset(address) - start,
        .frame = frame};
}

static Target global_target(const Worker *worker, uint64_t address)
{
    enum { ARGUMENT_REACH = 1 << 30 };
    const PtxFunction *kernel = worker->grid->launch->kernel;
    int64_t offset = (int64_t)(address - worker->grid->layout->parameters);
    if (offset > -ARGUMENT_REACH && offset < ARGUMENT_REACH)
        return (Target){
            TARGET_OBJECT, {OBJECT_ARGUMENTS, kernel->parameter_size, .function = kernel}, offset};
    const Allocation *allocation = allocation_near(address);
    if (!allocation)
        return (Target){TARGET_NONE};
    if (UNLIKELY(worker->grid->launch->will_access))
        worker->grid->launch->will_access(allocation);
    bool has_pools = allocation->has_pools;
    return (Target){TARGET_OBJECT, object_of_allocation(allocation),
                    (int64_t)(address - allocation->address), .has_pools = has_pools,
                    .bounds = has_pools ? pools_bounds(allocation, address) : (PoolBounds){0}};
}

Target target_of(const Worker *worker, PtxSpace space, uint64_t address, unsigned lane)
{
    const Layout *layout = worker->grid->layout;
    const Block *block = worker->block;
    uint32_t low = (uint32_t)address;
    uint64_t window = address - low;
    bool is_shared = ptx_is_shared(space);
    if (is_shared && !window)
        return shared_target(worker, low, low >> SHARED_RANK_SHIFT ^ block->rank);
    if ((space == PTX_SPACE_LOCAL || space == PTX_SPACE_PARAM) && !window)
        return local_target(worker, low);
    // The compiler takes a pointer that it loads from a global variable for a global one.
    if (address - layout->shared < WINDOW_SIZE && window != block->cluster->shared_window &&
        space == PTX_SPACE_GLOBAL)
        return (Target){TARGET_FOREIGN_SHARED};
    // cvta leaves the generic address of another block or thread as it is.
    if (address - layout->shared < WINDOW_SIZE && (is_shared || space == PTX_SPACE_GENERIC)) {
        if (window != block->cluster->shared_window)
            return (Target){TARGET_FOREIGN_SHARED};
        return is_shared ? (Target){TARGET_NONE}
                         : shared_target(worker, low, low >> SHARED_RANK_SHIFT);
    }
    if (address - layout->local < WINDOW_SIZE &&
        (space == PTX_SPACE_LOCAL || space == PTX_SPACE_GENERIC)) {
        if (window != local_window_of(worker, worker->warp, lane))
            return (Target){TARGET_FOREIGN_LOCAL};
        return space == PTX_SPACE_LOCAL ? (Target){TARGET_NONE} : local_target(worker, low);
    }
    return is_shared || space == PTX_SPACE_LOCAL ? (Target){TARGET_NONE}
                                                 : global_target(worker, address);
}

bool target_allows(const Target *target, uint64_t size, bool writes)
{
    const Object *object = &target->object;
    if (target->kind != TARGET_OBJECT || (uint64_t)target->offset > object->size ||
        size > object->size - (uint64_t)target->offset)
        return false;
    if (target->has_pools && (uint64_t)target->offset + size > target->bounds.end)
        return false;
    if (object->kind != OBJECT_ALLOCATION)
        return !writes || object->kind != OBJECT_ARGUMENTS;
    return !object->allocation->is_freed && (!writes || allocation_is_writable(object->allocation));
}

void region_clear(Worker *worker, Region *region)
{
    if (region->touched && region->end_touched)
        footprint_attribute(worker->grid->launch->footprint,
                            (Allocation *)region->object.allocation, region->touch_kind,
                            region->toucher, region->first_touched, region->end_touched);
    region->span = 0;
    region->touched = NULL;
}

static void fill_shared(Worker *worker, Region *region, const Target *target)
{
    const Grid *grid = worker->grid;
    const SharedArray *array = &grid->arrays[target->array];
    Block *block = region->block = target->block;
    bool is_dynamic = array->variable->is_dynamic;
    region->bytes = block->shared + array->offset;
    region->undefined = block->shared_undefined + array->offset;
    region->defined_up_to = &block->defined_up_to[is_dynamic ? 0 : target->array];
    // Only cooperative groups use CUDA's own array, and they count on lockstep there.
    bool checks_races =
        grid->checks_races && target->array != shared_array_of(grid->reserved_shared);
    region->shadow = checks_races ? &block->shadow : NULL;
    region->shadow_offset = array->offset;
    region->watch = checks_races ? shared_array_bit(array->variable, target->array) : 0;
    region->is_noted = is_dynamic && block->aliasing;
    if (region->is_noted)
        region->watch |= UINT32_C(1) << WATCH_ALWAYS;
    worker->block->has_tagged_regions |= region->address > UINT32_MAX;
}

static bool may_be_written(const Grid *grid, const Allocation *allocation)
{
    if (!allocation_is_writable(allocation))
        return false;
    FOR_EACH_ITEM(writable, &grid->writable)
        if (*writable == allocation)
            return true;
    return grid->writes_anywhere;
}

static void fill_shadow(Worker *worker, Region *region, Allocation *allocation)
{
    const Grid *grid = worker->grid;
    bool is_on_heap = allocation->kind == ALLOCATION_HEAP; // so it may go before the launch ends
    if (is_on_heap)
        map_put(&worker->written, (uintptr_t)allocation, allocation);
    region->global_shadow =
        (Shadow){.lines = race_lines_of(allocation),
                 .generation = grid->generation,
                 .span = SCOPE_DEVICE,
                 .arena = &worker->log_arena,
                 .holder = is_on_heap ? allocation : NULL,
                 .crowd = grid->program->synchronizes ? NEVER_APART : OTHER_CLUSTER};
    region->shadow_offset = allocation->address % LINE_BYTES;
    if (region->global_shadow.lines)
        region->shadow = &region->global_shadow;
    else
        report_dropped_check("race", "there is no memory for its state");
}

static void fill_allocation(Worker *worker, Region *region, const AccessSite *site, Place place)
{
    Grid *grid = worker->grid;
    Allocation *allocation = (Allocation *)region->object.allocation;
    bool writes = site->record.writes;
    region->bytes = allocation->bytes + region->start;
    if (!allocation_is_host_visible(allocation) && (grid->checks_init || writes))
        region->defined = &allocation->defined;
    if (writes && !allocation->defined.is_full)
        map_put(&worker->written, (uintptr_t)allocation, allocation);
    if (grid->checks_races && (writes || may_be_written(grid, allocation)))
        fill_shadow(worker, region, allocation);
    Footprint *footprint = grid->launch->footprint;
    if (footprint && allocation != grid->workspace && footprint_wants(footprint, allocation) &&
        !dialect_is_runtime_state(&grid->inquiry, &region->object)) {
        region->touch_kind = site->record.strength == STRONG_IN_DEVICE
                                 ? (writes ? TOUCH_ATOMIC_WRITE : TOUCH_ATOMIC_READ)
                                 : (writes ? TOUCH_WRITE : TOUCH_READ);
        region->touched = footprint_bytes(footprint, allocation, region->touch_kind);
        region->toucher = places_instruction(&grid->program->places, place);
        region->first_touched = UINT64_MAX;
        region->is_noted = true;
    }
    region->watch = region->shadow || region->touched ? UINT32_C(1) << WATCH_ALWAYS : 0;
}

void region_fill(Worker *worker, Region *region, const AccessSite *site, Place place,
                 const Target *target, uint64_t address)
{
    const uint64_t window_step = UINT64_C(1) << 30;
    region_clear(worker, region);
    uint64_t offset = (uint64_t)target->offset;
    uint64_t start = offset < 2 * window_step ? 0 : (offset / window_step - 1) * window_step;
    start = GREATER(start, target->bounds.first);
    uint64_t end = target->has_pools ? target->bounds.end : target->object.size;
    uint64_t length = LESSER(end - start, 3 * window_step);
    *region = (Region){.address = address - offset + start,
                       .span = (uint32_t)(length - site->size + 1),
                       .start = start,
                       .object = target->object};
    if (target->object.kind == OBJECT_SHARED)
        fill_shared(worker, region, target);
    else if (target->object.kind == OBJECT_ALLOCATION)
        fill_allocation(worker, region, site, place);
    else
        region->bytes = (uint8_t *)worker->grid->launch->arguments;
}
