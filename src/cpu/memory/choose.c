// Describes each memory instruction's access, and picks its handler.
#include "base/settings.h"
#include "cpu/bulk/bulk.h"
#include "cpu/decode/decoder.h"
#include "cpu/memory/convert.h"
#include "cpu/memory/load_store.h"
#include "cpu/memory/local.h"
#include "cpu/memory/stack.h"
#include "cpu/memory/strong.h"
#include "cpu/sync/async.h"

static const Operand *operand_of(const OpDetail *detail, const PtxOperand *leaf)
{
    const Operand *operand = detail->operands;
    while (operand->source != leaf)
        operand++;
    return operand;
}

// Two pointers into dynamic shared memory are different views if they were read from different
// places.
static const PtxOrigin *view_of(Decoder *decoder, const PtxOperand *address, PtxSpace space)
{
    Program *program = decoder->program;
    PtxPointer pointer = ptx_operand_pointer(decoder->code->pointers, address);
    const PtxOrigin *origin = &pointer.origins[0];
    bool is_slot = origin->kind == PTX_ORIGIN_LOAD ||
                   (origin->kind == PTX_ORIGIN_PARAMETER && !decoder->code->function->is_kernel);
    if (!program->has_dynamic_shared || pointer.count != 1 || !is_slot ||
        (space != PTX_SPACE_GENERIC && space != PTX_SPACE_SHARED))
        return NULL;
    program->has_rival_views = true;
    return arena_copy(&program->arena, origin, sizeof *origin);
}

AccessSite *decode_site(Decoder *decoder, Op *op, unsigned nth, PtxSpace space, unsigned size,
                        bool writes)
{
    const PtxOperand *address = ptx_address_operand(op->detail->instruction, nth);
    const Operand *base = operand_of(op->detail, &address->elements[0]);
    AccessSite *site = ARENA_NEW(&decoder->program->arena, AccessSite);
    // A variable's address is one of its own space, even in an instruction that names none.
    if (space == PTX_SPACE_GENERIC && base->source->kind == PTX_OPERAND_VARIABLE)
        space = base->source->variable->space;
    *site = (AccessSite){.region = decoder->program->region_count++,
                         .instruction = info_of(op)->instruction,
                         .address = base->slot,
                         .has_wide_address = base->width == PTX_WIDTH_64,
                         .space = space,
                         .size = (uint8_t)size,
                         .element_size = (uint8_t)size,
                         .element_count = 1,
                         .record.writes = writes,
                         .operand = address,
                         .view = view_of(decoder, address, space)};
    if (nth == 0) {
        op->access = site;
        op->offset = (int64_t)address->value;
    }
    return site;
}

// NULL if the elements are not what an access can move.
static AccessSite *decode_data_site(Decoder *decoder, Op *op, const PtxOperand *data)
{
    const PtxInstruction *instruction = op->detail->instruction;
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    unsigned count = ptx_operand_leaves(data, leaves),
             element_size = ptx_type(leaves[0]->type)->bits / 8;
    unsigned size = count * element_size;
    if (!size || size > LARGEST_ACCESS || (size & (size - 1)) || element_size > sizeof(uint64_t))
        return NULL;
    AccessSite *site = decode_site(decoder, op, 0, instruction->spaces[0], size,
                                   ptx_row(instruction->opcode)->writes_memory);
    site->element_size = (uint8_t)element_size;
    site->element_count = (uint8_t)count;
    site->padding = instruction->padding;
    site->is_signed = ptx_type(leaves[0]->type)->class == PTX_SIGNED;
    site->data = operand_of(op->detail, leaves[0]);
    site->has_natural_widths = true;
    for (unsigned at = 0; at < count; at++)
        site->has_natural_widths &=
            site->data[at].width ==
            (element_size == sizeof(uint64_t) ? PTX_WIDTH_64 : PTX_WIDTH_32);
    return site;
}

static void describe_strength(Decoder *decoder, const PtxInstruction *instruction, AccessSite *site)
{
    bool has_both = ptx_has(instruction, PTX_MOD_ACQ_REL), reads = site->data->source->is_written;
    site->signal =
        (Signal){.reads = reads,
                 .writes = site->record.writes,
                 .is_atomic = instruction->opcode == PTX_ATOM || instruction->opcode == PTX_RED,
                 .acquires = has_both || ptx_has(instruction, PTX_MOD_ACQUIRE),
                 .releases = has_both || ptx_has(instruction, PTX_MOD_RELEASE),
                 .is_heeded = reads && decoder->uses[site->instruction].usage != PTX_UNUSED,
                 .scope = scope_of(instruction, SCOPE_DEVICE)};
    site->record.strength = STRONG_IN_BLOCK + site->signal.scope;
    site->record.is_volatile = ptx_has(instruction, PTX_MOD_VOLATILE);
    site->record.observes = site->signal.is_heeded;
    site->is_poll = is_poll(decoder->code, instruction);
}

// `bytes` has a bit for each that the use is about.
static void excuse_bytes(Decoder *decoder, AccessSite *site, const PtxLoadUse *use, uint32_t bytes)
{
    if (use->usage == PTX_USED ||
        (use->usage == PTX_USED_UNDER_GUARD &&
         (site->space == PTX_SPACE_CONST || !decode_defer(decoder, site, use, bytes))))
        return;
    site->unused_bytes |= bytes;
    site->is_exempt = site->unused_bytes == low_bits(site->size);
}

static void excuse_load(Decoder *decoder, AccessSite *site)
{
    const PtxLoadUse *use = &decoder->uses[site->instruction];
    if (settings()->strict)
        return;
    site->unused_bytes = decoder->code->function->instructions[site->instruction].unused_bytes;
    if (!use->elements)
        excuse_bytes(decoder, site, use, (uint32_t)low_bits(site->size));
    for (unsigned at = 0; use->elements && at < site->element_count; at++)
        excuse_bytes(decoder, site, &use->elements[at],
                     (uint32_t)low_bits(site->element_size) << at * site->element_size);
}

static bool is_surely_local(const Decoder *decoder, const AccessSite *site)
{
    PtxPointer pointer = ptx_operand_pointer(decoder->code->pointers, site->operand);
    const PtxOrigin *origin = &pointer.origins[0];
    return site->space == PTX_SPACE_LOCAL ||
           (site->space == PTX_SPACE_PARAM && !decoder->code->function->is_kernel) ||
           (pointer.count == 1 && origin->kind == PTX_ORIGIN_VARIABLE &&
            variable_is_in_frame(origin->variable));
}

// One worker runs all threads that reach shared memory, so a strong access to it needs no lock. It
// needs no more than its record either, if it passes on no order and nobody waits through it.
static bool moves_like_plain(const Program *program, const AccessSite *site)
{
    return site->space == PTX_SPACE_SHARED && !program->synchronizes && !program->may_wait;
}

static Handler *choose_load_or_store(Decoder *decoder, Op *op, const PtxInstruction *instruction)
{
    bool writes = instruction->opcode == PTX_ST;
    AccessSite *site = decode_data_site(decoder, op, &instruction->operands[writes]);
    if (!site)
        return NULL;
    int64_t offset;
    if (local_is_direct(decoder->code, instruction, &offset)) {
        op->offset = offset;
        return writes ? local_store_direct : local_load_direct;
    }
    if (is_surely_local(decoder, site))
        return writes ? local_store : local_load;
    if (writes && (site->space == PTX_SPACE_SHARED || site->space == PTX_SPACE_GENERIC))
        decoder->program->store_sizes |= site->size;
    if (ptx_is_strong(instruction)) {
        describe_strength(decoder, instruction, site);
        return moves_like_plain(decoder->program, site) ? load_store_choose(site) : strong_access;
    }
    if (!writes)
        excuse_load(decoder, site);
    return load_store_choose(site);
}

static Handler *choose_atomic(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    AccessSite *site =
        decode_data_site(decoder, op, &instruction->operands[instruction->opcode == PTX_RED]);
    if (!site)
        return NULL;
    describe_strength(decoder, instruction, site);
    return strong_choose_atomic(decoder->program, &decoder->program->arena, &info->detail, site);
}

Handler *choose_access(Decoder *decoder, Op *op, OpInfo *info)
{
    const PtxInstruction *instruction = info->detail.instruction;
    switch (instruction->opcode) {
    case PTX_LD:
    case PTX_LDU:
    case PTX_ST:
        return choose_load_or_store(decoder, op, instruction);
    case PTX_ATOM:
    case PTX_RED:
        return choose_atomic(decoder, op, info);
    case PTX_CVTA:
    case PTX_ISSPACEP:
    case PTX_MAPA:
    case PTX_GETCTARANK:
        return convert_choose(instruction);
    case PTX_ALLOCA:
        return stack_allocate;
    case PTX_STACKSAVE:
        return stack_save;
    case PTX_STACKRESTORE:
        return stack_restore;
    case PTX_CP_ASYNC:
        return async_choose_copy(decoder, op, info);
    default:
        return choose_bulk(decoder, op, info);
    }
}
