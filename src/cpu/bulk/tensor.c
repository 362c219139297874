// Copies a box of a tensor in tile mode (PTX ISA 5.5.3), and changes tensor maps.
#include <stdio.h>

#include "cpu/bulk/transfer.h"
#include "cpu/failure.h"
#include "cpu/memory/definedness.h"
#include "cpu/memory/swizzle.h"
#include "cpu/taint.h"
#include "cpu/warp.h"
#include "memory/tensor_map.h"

enum { OUT_OF_BOUNDS_NAN = 0x7ff7 };

// A cargo for one tensor map.
typedef struct {
    union {
        TensorMap map;
        uint8_t values[TENSOR_MAP_BYTES];
    };
    uint8_t undefined[TENSOR_MAP_BYTES];
    Taint taints[TENSOR_MAP_BYTES / CARGO_UNIT];
    Cargo cargo;
} MapCargo;

static void prepare_cargo(MapCargo *held)
{
    held->cargo = (Cargo){held->values, held->undefined, held->taints, TENSOR_MAP_BYTES};
}

static bool move_map(Worker *worker, const Port *port, const Mover *mover, MapCargo *held,
                     uint32_t offset, uint32_t length)
{
    uint64_t address = port_address(port, worker, mover->lane);
    return range_check(worker, port, mover, address, TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT) &&
           range_move(worker, port, mover, (Range){address + offset, offset, length}, &held->cargo);
}

// Boxes

typedef struct {
    const TensorMap *map;
    int64_t corner[MOST_TENSOR_RANK];
    uint64_t rows;
    uint32_t row_bytes, pitch; // the second in shared memory
} Box;

static unsigned side_of(const TensorMap *map, unsigned dimension)
{
    return (map->box[dimension] + map->steps[dimension] - 1U) / map->steps[dimension];
}

static Box box_of(const Worker *worker, const CopyForm *form, const TensorMap *map, unsigned lane)
{
    Box box = {map, .rows = 1, .row_bytes = map->box[0] * tensor_element_size(map->type)};
    box.pitch = map->swizzle ? (uint32_t)SWIZZLE_UNIT << map->swizzle : box.row_bytes;
    for (unsigned at = 0; at < form->rank; at++) {
        box.corner[at] = (int32_t)operand_get(&worker->registers, &form->coordinates[at], lane);
        box.rows *= at ? side_of(map, at) : 1;
    }
    return box;
}

static void add_range(Ranges *ranges, Range range)
{
    Range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
    if (last && last->address + last->length == range.address &&
        last->offset + last->length == range.offset)
        last->length += range.length;
    else
        LIST_ADD(ranges, range);
}

static void list_shared_ranges(Ranges *ranges, const Box *box, const Plan *plan, uint64_t start)
{
    if (box->pitch == box->row_bytes && plan->cargo_size % SWIZZLE_LINE == 0) {
        add_range(ranges, (Range){start, 0, plan->cargo_size});
        return;
    }
    for (uint32_t at = 0; at < align_up(plan->cargo_size, SWIZZLE_LINE); at += SWIZZLE_UNIT) {
        uint32_t low = (uint32_t)start;
        uint32_t plain = swizzle(low + at, GREATER(plan->swizzle_span, SWIZZLE_UNIT), 0) - low;
        if (plain < plan->cargo_size && plain % box->pitch < box->row_bytes)
            add_range(ranges, (Range){start + at, at, SWIZZLE_UNIT});
    }
}

// False if the row is outside the tensor.
static bool find_row(const Box *box, uint64_t row, uint64_t *address)
{
    const TensorMap *map = box->map;
    *address = map->address;
    for (unsigned at = 1; at <= map->last_dimension; at++) {
        uint64_t index = (uint64_t)box->corner[at] + row % side_of(map, at) * map->steps[at];
        if (index >= map->sizes[at])
            return false;
        *address += index * map->strides[at - 1];
        row /= side_of(map, at);
    }
    return true;
}

static void list_global_ranges(Ranges *ranges, const Box *box)
{
    const TensorMap *map = box->map;
    int64_t size = tensor_element_size(map->type), first = GREATER(box->corner[0], 0),
            end = LESSER(box->corner[0] + map->box[0], (int64_t)map->sizes[0]);
    uint64_t address;
    for (uint64_t row = 0; first < end && row < box->rows; row++)
        if (find_row(box, row, &address))
            add_range(ranges, (Range){address + (uint64_t)(first * size),
                                      (uint32_t)(row * box->pitch +
                                                 (uint64_t)((first - box->corner[0]) * size)),
                                      (uint32_t)((end - first) * size)});
}

static bool check_ranges(Worker *worker, const Port *port, const Mover *mover, const Ranges *ranges)
{
    FOR_EACH_ITEM(range, ranges)
        if (!range_check(worker, port, mover, range->address, range->length, 1))
            return false;
    return true;
}

// Though the ISA does not say so, Hopper stores the whole 16 bytes in which a row ends. That is
// harmless at the end of an allocation, which it rounds up.
static void round_up_rows(const Worker *worker, Ranges *ranges, unsigned lane)
{
    FOR_EACH_ITEM(range, ranges) {
        uint32_t length = (uint32_t)align_up(range->length, TENSOR_ALIGNMENT);
        if (length == range->length)
            continue;
        Target target = target_of(worker, PTX_SPACE_GLOBAL, range->address, lane);
        range->length = target_allows(&target, length, true) ? length : range->length;
    }
}

// Copies

static bool read_map(Worker *worker, const CopyForm *form, const Mover *mover, MapCargo *held)
{
    prepare_cargo(held);
    if (!move_map(worker, &form->map, mover, held, 0, TENSOR_MAP_BYTES))
        return false;
    if (held->cargo.is_tainted && any_bits(held->undefined, sizeof held->map.address))
        taint_report(worker, held->taints[0], USE_ADDRESS, mover->place, mover->lane);
    const char *flaw = tensor_map_flaw(&held->map);
    if (!flaw && held->map.last_dimension + 1U != form->rank)
        flaw = "its rank is not the number of the copy's coordinates";
    if (!flaw)
        return true;
    char message[160];
    snprintf(message, sizeof message, "a tensor copy cannot use this tensor map: %s", flaw);
    return mover_stop(worker, mover, FINDING_TRAP, message,
                      "pass the map that cuTensorMapEncodeTiled made for this copy");
}

static bool check_corner(Worker *worker, const CopyForm *form, const Mover *mover, const Box *box)
{
    if (box->corner[0] * tensor_element_size(box->map->type) % TENSOR_ALIGNMENT)
        return mover_stop(worker, mover, FINDING_MISALIGNED,
                          "the box of a tensor copy starts at no multiple of 16 bytes in its row",
                          "the first coordinate times the element's size must be a multiple of 16");
    for (unsigned at = 0; !form->signal && at < form->rank; at++)
        if (box->corner[at] < 0)
            return mover_stop(worker, mover, FINDING_OUT_OF_BOUNDS,
                              "a tensor copy stores to a negative coordinate",
                              "only a load may start before the tensor");
    return true;
}

static PtxType reduced_type(TensorType type)
{
    static const PtxType types[] = {
        [TENSOR_U8] = PTX_U8,   [TENSOR_U16] = PTX_U16, [TENSOR_U32] = PTX_U32,
        [TENSOR_S32] = PTX_S32, [TENSOR_U64] = PTX_U64, [TENSOR_S64] = PTX_S64,
        [TENSOR_F16] = PTX_F16, [TENSOR_F64] = PTX_F64, [TENSOR_BF16] = PTX_BF16};
    return type < COUNT_OF(types) && types[type] ? types[type] : PTX_F32;
}

// With --keep-going a bad copy moves nothing, but still signals its mbarrier.
static void plan_box(Worker *worker, const CopyForm *form, const TensorMap *map, Plan *plan)
{
    bool loads = form->signal;
    const Port *near = loads ? &form->to : &form->from, *far = loads ? &form->from : &form->to;
    Ranges *shared = loads ? &plan->writes : &plan->reads,
           *global = loads ? &plan->reads : &plan->writes;
    Box box = box_of(worker, form, map, plan->mover.lane);
    uint64_t start = port_address(near, worker, plan->mover.lane);
    plan->byte_count = (uint32_t)(box.rows * box.row_bytes);
    if (!check_corner(worker, form, &plan->mover, &box) ||
        !range_check(worker, near, &plan->mover, start, (box.rows - 1) * box.pitch + box.row_bytes,
                     SWIZZLE_LINE))
        return;
    plan->cargo_size = (uint32_t)(box.rows * box.pitch);
    plan->swizzle_span = map->swizzle ? box.pitch : 0;
    plan->swizzle_start = (uint32_t)start;
    plan->fill = map->fills_with_nan ? OUT_OF_BOUNDS_NAN : 0;
    plan->rounds_to_tf32 = loads && map->type >= TENSOR_TF32;
    if (form->reduces)
        plan->mover.reduction.type = reduced_type(map->type);
    list_shared_ranges(shared, &box, plan, start);
    list_global_ranges(global, &box);
    if (!check_ranges(worker, near, &plan->mover, shared) ||
        !check_ranges(worker, far, &plan->mover, global))
        shared->count = global->count = 0;
    if (!loads)
        round_up_rows(worker, global, plan->mover.lane);
}

const Op *tensor_copy(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const CopyForm *form = op->detail->extra;
    FOR_EACH_LANE(lane, registers->active) {
        Plan plan = plan_start(worker, op, lane);
        MapCargo held;
        bool has_map = read_map(worker, form, &plan.mover, &held);
        if (has_map && held.map.interleave)
            return fail_as_unsupported(registers, op);
        if (has_map)
            plan_box(worker, form, &held.map, &plan);
        if (!transfer_issue(worker, form, &plan))
            return op;
    }
    return op + 1;
}

// Changing maps

static void order_active_lanes(Worker *worker)
{
    LaneMask lanes = worker->registers.active;
    if (worker->grid->checks_races)
        order_warp_barrier(worker->warp->order, lanes, lanes == worker->warp->live);
}

// The warp makes one copy, as a whole.
const Op *tensor_copy_map(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const CopyForm *form = op->detail->extra;
    Mover mover = {place_of(worker->frame, op), first_lane(registers->active)};
    MapCargo held;
    prepare_cargo(&held);
    order_active_lanes(worker);
    if (move_map(worker, &form->from, &mover, &held, 0, TENSOR_MAP_BYTES))
        move_map(worker, &form->to, &mover, &held, 0, TENSOR_MAP_BYTES);
    order_active_lanes(worker);
    return launch_has_failed(worker) ? op : op + 1;
}

typedef struct {
    Port port;
    uint32_t offset, size;
} Replacement;

static const Op *replace_field(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Replacement *field = op->detail->extra;
    FOR_EACH_LANE(lane, registers->active) {
        uint64_t value =
            operand_get(registers, &op->detail->operands[op->detail->operand_count - 1], lane);
        value = LESSER(value, low_bits(8 * field->size));
        MapCargo held;
        prepare_cargo(&held);
        memcpy(held.values + field->offset, &value, field->size);
        move_map(worker, &field->port, &(Mover){place_of(worker->frame, op), lane}, &held,
                 field->offset, field->size);
    }
    return launch_has_failed(worker) ? op : op + 1;
}

Handler *tensor_choose_replace(Decoder *decoder, Op *op, OpInfo *info)
{
#define FIELD(modifier, member, count)                                                           \
    {                                                                                            \
        modifier, offsetof(TensorMap, member), sizeof(((TensorMap *)0)->member) / (count), count \
    }
    static const struct {
        PtxModifier modifier;
        uint32_t offset, size, count;
    } fields[] = {
        FIELD(PTX_MOD_GLOBAL_ADDRESS, address, 1),
        FIELD(PTX_MOD_RANK, last_dimension, 1),
        FIELD(PTX_MOD_BOX_DIM, box, MOST_TENSOR_RANK),
        FIELD(PTX_MOD_GLOBAL_DIM, sizes, MOST_TENSOR_RANK),
        FIELD(PTX_MOD_GLOBAL_STRIDE, strides, MOST_TENSOR_RANK - 1),
        FIELD(PTX_MOD_ELEMENT_STRIDE, steps, MOST_TENSOR_RANK),
        FIELD(PTX_MOD_ELEMTYPE, type, 1),
        FIELD(PTX_MOD_INTERLEAVE_LAYOUT, interleave, 1),
        FIELD(PTX_MOD_SWIZZLE_MODE, swizzle, 1),
        FIELD(PTX_MOD_FILL_MODE, fills_with_nan, 1),
    };
#undef FIELD
    const PtxInstruction *instruction = info->detail.instruction;
    uint64_t ordinal = instruction->operand_count > 2 ? instruction->operands[1].value : 0;
    for (size_t at = 0; at < COUNT_OF(fields); at++) {
        if (!ptx_has(instruction, fields[at].modifier) || ordinal >= fields[at].count)
            continue;
        Replacement *field = ARENA_NEW(&decoder->program->arena, Replacement);
        field->offset = fields[at].offset + (uint32_t)ordinal * fields[at].size;
        field->size = fields[at].size;
        port_decode(&field->port, decoder, op, 0, instruction->spaces[0], true);
        info->detail.extra = field;
        return replace_field;
    }
    return NULL;
}
