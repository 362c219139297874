// Checks written operands against a mnemonic's forms, and gives every leaf its type and direction.
// The functions here return what is wrong with an operand, or NULL once they have fitted it.
#include "ptx/flow.h"
#include "ptx/signature.h"

static const char *fit_register(const Slot *slot, PtxType declared)
{
    if ((declared == PTX_PRED) != (slot->type == PTX_PRED))
        return declared == PTX_PRED ? "cannot be a predicate" : "must be a predicate";
    if (ptx_type(declared)->bits < ptx_type(slot->type)->bits)
        return "is too narrow a register";
    if (ptx_width(declared) != ptx_width(slot->type) && !slot->may_be_wider)
        return "is too wide a register";
    return NULL;
}

static const char *fit_symbol(const Slot *slot, const PtxOperand *operand)
{
    if (ptx_type(slot->type)->class > PTX_SIGNED || ptx_type(slot->type)->bits < 32)
        return "cannot be an address";
    if (operand->function)
        operand->function->address_taken = true;
    else if (operand->variable->space == PTX_SPACE_PARAM && !slot->is_address)
        operand->variable->address_taken = true;
    return NULL;
}

static const char *fit_leaf(Parser *parser, const Slot *slot, PtxOperand *operand)
{
    PtxOperandKind kind = operand->kind;
    PtxType written_type = operand->type;
    if (kind == PTX_OPERAND_LIST || kind == PTX_OPERAND_ADDRESS)
        return "must be a single value";
    if (slot->is_written && kind != PTX_OPERAND_REGISTER && kind != PTX_OPERAND_SINK)
        return "must be a register";
    if (slot->is_read && kind == PTX_OPERAND_SINK)
        return "cannot be `_`";
    if (slot->is_constant && kind != PTX_OPERAND_IMMEDIATE)
        return "must be a constant";
    // ptxas takes !p wherever a predicate is read.
    if (operand->is_negated && !slot->may_be_negated &&
        (slot->type != PTX_PRED || slot->is_written))
        return "cannot be negated";
    if (operand->selector && !slot->may_have_selector)
        return "cannot have a selector";
    operand->type = slot->type;
    operand->is_read = slot->is_read;
    operand->is_written = slot->is_written;
    if (kind == PTX_OPERAND_REGISTER)
        return fit_register(slot, written_type);
    if (kind == PTX_OPERAND_VARIABLE || kind == PTX_OPERAND_FUNCTION)
        return fit_symbol(slot, operand);
    if (kind == PTX_OPERAND_SPECIAL &&
        (slot->type == PTX_PRED) != (operand->index == PTX_SPECIAL_IS_EXPLICIT_CLUSTER))
        return "is a special register of another type";
    if (kind == PTX_OPERAND_IMMEDIATE)
        operand->value =
            ptx_constant_as(parser, (Constant){written_type, operand->value}, slot->type);
    return NULL;
}

// Written operands are scratch, and another form may be tried on them.
static void own_elements(Parser *parser, PtxOperand *operand)
{
    operand->elements =
        arena_copy(parser->arena, operand->elements, operand->count * sizeof *operand);
}

static const char *fit_list(Parser *parser, const Slot *slot, PtxOperand *operand)
{
    PtxOperand single = *operand;
    if (operand->kind != PTX_OPERAND_LIST)
        *operand = (PtxOperand){.kind = PTX_OPERAND_LIST, .count = 1, .elements = &single};
    own_elements(parser, operand);
    if (slot->length == ANY_LENGTH && operand->count > 8)
        return "has too many elements";
    if (slot->length != ANY_LENGTH && operand->count != slot->length)
        return arena_format(parser->arena, "must have %u elements", slot->length);
    operand->type = slot->type;
    const char *complaint = NULL;
    for (uint32_t at = 0; at < operand->count && !complaint; at++)
        complaint = fit_leaf(parser, slot, &operand->elements[at]);
    return complaint;
}

static const char *fit_pieces(Parser *parser, Slot slot, PtxOperand *operand)
{
    unsigned bits = ptx_type(slot.type)->bits;
    if (operand->kind != PTX_OPERAND_LIST)
        return bits > 64 ? "must be a .b128 register or its pieces"
                         : fit_leaf(parser, &slot, operand);
    if ((operand->count != 2 && operand->count != 4) || bits / operand->count < 8)
        return "cannot be split into so many pieces";
    bits /= operand->count;
    slot.type = bits == 8 ? PTX_B8 : bits == 16 ? PTX_B16 : bits == 32 ? PTX_B32 : PTX_B64;
    slot.length = operand->count;
    return fit_list(parser, &slot, operand);
}

static const char *fit_base(Parser *parser, PtxOperand *base)
{
    bool is_narrow = base->kind == PTX_OPERAND_REGISTER && ptx_width(base->type) != PTX_WIDTH_64;
    if (base->kind == PTX_OPERAND_SPECIAL || base->kind == PTX_OPERAND_FUNCTION)
        return "must be based on a register, a variable or a number";
    Slot slot = {.type = is_narrow ? PTX_U32 : PTX_U64, .is_read = true, .is_address = true};
    return fit_leaf(parser, &slot, base);
}

static const char *fit_address(Parser *parser, const Slot *slot, PtxOperand *operand)
{
    if (operand->kind != PTX_OPERAND_ADDRESS)
        return "must be an address in brackets";
    if ((operand->count > 1) != (slot->length > 0))
        return slot->length ? "lacks coordinates" : "cannot have coordinates";
    own_elements(parser, operand);
    const char *complaint = fit_base(parser, &operand->elements[0]);
    if (!complaint && operand->count == 3) // a sampler
        complaint = fit_base(parser, &operand->elements[1]);
    if (complaint || operand->count == 1)
        return complaint;
    PtxOperand *coordinates = &operand->elements[operand->count - 1];
    complaint = fit_list(parser, &(Slot){slot->type, ANY_LENGTH, .is_read = true}, coordinates);
    return !complaint && coordinates->count < slot->length ? "has too few coordinates" : complaint;
}

static const char *fit_plain(Parser *parser, const Slot *slot, PtxOperand *operand)
{
    if (slot->is_address)
        return fit_address(parser, slot, operand);
    if (slot->may_be_split)
        return fit_pieces(parser, *slot, operand);
    return slot->length ? fit_list(parser, slot, operand) : fit_leaf(parser, slot, operand);
}

static const char *fit(Parser *parser, const Slot *slot, PtxOperand *operand)
{
    if (operand->kind != PTX_OPERAND_LIST || !operand->index)
        return slot->needs_predicate ? "lacks its |predicate" : fit_plain(parser, slot, operand);
    if (!slot->may_have_predicate)
        return "cannot have a |predicate";
    operand->index = 0;
    own_elements(parser, operand);
    const char *complaint = fit_plain(parser, slot, &operand->elements[0]);
    Slot predicate = {PTX_PRED, .is_written = true};
    return complaint ? complaint : fit_leaf(parser, &predicate, &operand->elements[1]);
}

// Leaves `*fitted` at the operand that does not fit.
static const char *fit_form(Parser *parser, const Form *form, PtxOperand *operands, uint32_t count,
                            uint32_t *fitted)
{
    uint32_t optional = count - form->required;
    *fitted = 0;
    for (const Slot *slot = form->slots; slot < form->slots + form->count; slot++) {
        if (slot->is_optional && !optional)
            continue;
        optional -= slot->is_optional;
        const char *complaint = fit(parser, slot, &operands[*fitted]);
        if (complaint)
            return complaint;
        ++*fitted;
    }
    return NULL;
}

// Beyond one ld.param or st.param, [name] needs the variable to have an address.
static void note_addresses(const PtxInstruction *instruction, PtxOperand *operands, uint32_t count)
{
    if ((instruction->opcode == PTX_LD || instruction->opcode == PTX_ST) &&
        instruction->spaces[0] == PTX_SPACE_PARAM)
        return;
    for (uint32_t at = 0; at < count; at++) {
        PtxVariable *variable =
            operands[at].kind == PTX_OPERAND_ADDRESS ? operands[at].elements[0].variable : NULL;
        if (variable && variable->space == PTX_SPACE_PARAM)
            variable->address_taken = true;
    }
}

PtxOperand *ptx_fit_operands(Parser *parser, const Mnemonic *mnemonic, Name name,
                             const PtxOperand *written, uint32_t count)
{
    const char *best = NULL;
    uint32_t furthest = 0;
    for (const Form *form = mnemonic->forms; form < mnemonic->forms + mnemonic->form_count;
         form++) {
        if (count < form->required || count > form->count)
            continue;
        PtxOperand *operands = arena_copy(parser->arena, written, count * sizeof *written);
        uint32_t fitted;
        const char *complaint = fit_form(parser, form, operands, count, &fitted);
        if (!complaint) {
            note_addresses(&mnemonic->instruction, operands, count);
            return operands;
        }
        if (!best || fitted > furthest) {
            best = complaint;
            furthest = fitted;
        }
    }
    if (!best)
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` does not take %u operands", SHOW(name), count);
    ptx_fail(parser, PTX_MALFORMED, "operand %u of `%.*s` %s", furthest + 1, SHOW(name), best);
}

PtxOperand ptx_fit_value(Parser *parser, PtxOperand written, PtxType type, bool is_written)
{
    Slot slot = {type, .is_read = !is_written, .is_written = is_written};
    const char *complaint = fit_leaf(parser, &slot, &written);
    if (complaint)
        ptx_fail(parser, PTX_MALFORMED, "an operand of type .%s %s", ptx_type(type)->name,
                 complaint);
    return written;
}
