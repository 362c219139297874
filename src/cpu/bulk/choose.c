// Describes each bulk instruction, and plans the copies that need no tensor map.
#include "cpu/bulk/bulk.h"
#include "cpu/bulk/transfer.h"
#include "cpu/compute/compute.h"
#include "cpu/memory/parcel.h"
#include "cpu/sync/mbarrier.h"

enum { BULK_ALIGNMENT = 16 };

// With --keep-going a bad copy moves nothing, but still signals its mbarrier.
static void plan_range(Worker *worker, const CopyForm *form, Plan *plan)
{
    const Mover *mover = &plan->mover;
    uint32_t size = (uint32_t)operand_get(&worker->registers, form->size, mover->lane);
    Range to = {port_address(&form->to, worker, mover->lane), 0, size},
          from = {port_address(&form->from, worker, mover->lane), 0, size};
    plan->byte_count = size;
    if (size % BULK_ALIGNMENT) {
        mover_stop(worker, mover, FINDING_MISALIGNED,
                   "the size of a bulk copy is no multiple of 16 bytes",
                   "pad the data to a multiple of 16 bytes, or copy the rest with plain loads and "
                   "stores");
    } else if (size &&
               range_check(worker, &form->from, mover, from.address, size, BULK_ALIGNMENT) &&
               range_check(worker, &form->to, mover, to.address, size, BULK_ALIGNMENT)) {
        plan->cargo_size = size;
        LIST_ADD(&plan->reads, from);
        LIST_ADD(&plan->writes, to);
    }
}

static const Op *copy_range(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    FOR_EACH_LANE(lane, registers->active) {
        Plan plan = plan_start(worker, op, lane);
        plan_range(worker, op->detail->extra, &plan);
        if (!transfer_issue(worker, op->detail->extra, &plan))
            return op;
    }
    return op + 1;
}

static Elements values_of(const OpDetail *detail)
{
    const PtxInstruction *instruction = detail->instruction;
    return (Elements){&detail->operands[1], instruction->vector,
                      ptx_type(instruction->types[0])->bits / 8U};
}

// st.async and red.async.
static const Op *send_values(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const CopyForm *form = op->detail->extra;
    Elements elements = values_of(op->detail);
    uint32_t size = elements.count * elements.element_size;
    Parcel parcel;
    parcel_pack(worker, &parcel, elements);
    FOR_EACH_LANE(lane, registers->active) {
        Plan plan = plan_start(worker, op, lane);
        Range to = {port_address(&form->to, worker, lane), 0, size};
        plan.cargo_size = plan.byte_count = size;
        plan.given = &parcel;
        if (range_check(worker, &form->to, &plan.mover, to.address, size, size))
            LIST_ADD(&plan.writes, to);
        if (!transfer_issue(worker, form, &plan))
            return op;
    }
    return op + 1;
}

// No cache is modelled, so all policies are the same.
const Op *bulk_create_policy(Registers *registers, const Op *op)
{
    FOR_EACH_LANE(lane, registers->active)
        operand_set(registers, &op->detail->operands[0], lane, 0);
    return op + 1;
}

static bool describe_reduction(CopyForm *form, const PtxInstruction *instruction)
{
    form->reduces = compute_find_reduction(instruction, &form->reduction.operation);
    form->reduction.type = form->reduces ? instruction->types[0] : PTX_NO_TYPE;
    for (unsigned at = 0; form->reduces && at < PIECE_SIZES; at++) {
        AccessSite *site = form->to.sites[at];
        site->signal = (Signal){
            .writes = true, .is_atomic = true, .scope = scope_of(instruction, SCOPE_DEVICE)};
        site->record.strength = STRONG_IN_BLOCK + site->signal.scope;
    }
    unsigned bits = form->reduction.type ? ptx_type(form->reduction.type)->bits : 32;
    return bits >= 16 && bits <= 64;
}

// NULL for a form that cannot be run. Address 0 is written.
static CopyForm *new_form(Decoder *decoder, Op *op, OpInfo *info, unsigned signal_address)
{
    const PtxInstruction *instruction = info->detail.instruction;
    CopyForm *form = ARENA_NEW(&decoder->program->arena, CopyForm);
    info->detail.extra = form;
    port_decode(&form->to, decoder, op, 0, instruction->spaces[0], true);
    if (ptx_has(instruction, PTX_MOD_MBARRIER_COMPLETE_TX_BYTES))
        form->signal = mbarrier_site(decoder, op, signal_address, instruction->spaces[0]);
    if (ptx_has(instruction, PTX_MOD_MULTICAST_CLUSTER))
        form->blocks = &info->detail.operands[info->detail.operand_count - 1 -
                                              ptx_has(instruction, PTX_MOD_L2_CACHE_HINT)];
    return describe_reduction(form, instruction) ? form : NULL;
}

static CopyForm *new_copy_form(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxSpace *spaces = info->detail.instruction->spaces;
    CopyForm *form = new_form(decoder, op, info, 2);
    if (!form || ptx_is_shared(spaces[0]) != (form->signal != NULL) ||
        !(ptx_is_shared(spaces[0]) || ptx_is_shared(spaces[1])))
        return NULL;
    port_decode(&form->from, decoder, op, 1, spaces[1], false);
    form->size = &info->detail.operands[2];
    return form;
}

static Handler *choose_tensor_copy(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    CopyForm *form = new_copy_form(decoder, op, info);
    unsigned nth = form && form->signal;
    const PtxOperand *map = ptx_address_operand(instruction, nth);
    if (!form || map->count != 2 || ptx_has(instruction, PTX_MOD_IM2COL) ||
        ptx_has(instruction, PTX_MOD_IM2COL_NO_OFFS))
        return NULL;
    port_decode(&form->map, decoder, op, nth, PTX_SPACE_GENERIC, false);
    form->coordinates = &info->detail.operands[nth + 1];
    form->rank = map->elements[1].count;
    for (unsigned at = 0; at < PIECE_SIZES; at++) // the tensor's address is in the map
        (nth ? &form->from : &form->to)->sites[at]->operand = NULL;
    return tensor_copy;
}

static Handler *choose_send(Decoder *decoder, Op *op, OpInfo *info)
{
    const CopyForm *form = new_form(decoder, op, info, 1);
    Elements elements = values_of(&info->detail);
    bool fits = elements.element_size <= sizeof(uint64_t) &&
                elements.count * elements.element_size <= CARGO_UNIT;
    return form && form->signal && fits ? send_values : NULL;
}

static Handler *choose_map_copy(Decoder *decoder, Op *op, OpInfo *info)
{
    CopyForm *form = new_form(decoder, op, info, 0);
    if (!form)
        return NULL;
    port_decode(&form->from, decoder, op, 1, PTX_SPACE_SHARED, false);
    return tensor_copy_map;
}

Handler *choose_bulk(Decoder *decoder, Op *op, OpInfo *info)
{
    switch (info->detail.instruction->opcode) {
    case PTX_CP_ASYNC_BULK:
    case PTX_CP_REDUCE_ASYNC_BULK:
        return new_copy_form(decoder, op, info) ? copy_range : NULL;
    case PTX_CP_ASYNC_BULK_TENSOR:
    case PTX_CP_REDUCE_ASYNC_BULK_TENSOR:
        return choose_tensor_copy(decoder, op, info);
    case PTX_ST_ASYNC:
    case PTX_RED_ASYNC:
        return choose_send(decoder, op, info);
    case PTX_TENSORMAP_REPLACE:
        return tensor_choose_replace(decoder, op, info);
    case PTX_TENSORMAP_CP_FENCEPROXY:
        return choose_map_copy(decoder, op, info);
    case PTX_CP_ASYNC_BULK_COMMIT_GROUP:
        return transfer_commit;
    case PTX_CP_ASYNC_BULK_WAIT_GROUP:
        return transfer_wait;
    default:
        return NULL;
    }
}
