// Reads an instruction's types and modifiers into a Form.
#include "cpu/compute/form.h"

typedef struct {
    uint32_t flag;
    Rounding rounding;
} ModifierRow;

static const ModifierRow modifier_rows[PTX_MODIFIER_COUNT] = {
    [PTX_MOD_RN] = {FORM_ROUNDS, ROUND_NEAREST},
    [PTX_MOD_RZ] = {FORM_ROUNDS, ROUND_TO_ZERO},
    [PTX_MOD_RM] = {FORM_ROUNDS, ROUND_DOWN},
    [PTX_MOD_RP] = {FORM_ROUNDS, ROUND_UP},
    [PTX_MOD_RNA] = {FORM_ROUNDS, ROUND_NEAREST_AWAY},
    [PTX_MOD_RNI] = {FORM_INTEGRAL, ROUND_NEAREST},
    [PTX_MOD_RZI] = {FORM_INTEGRAL, ROUND_TO_ZERO},
    [PTX_MOD_RMI] = {FORM_INTEGRAL, ROUND_DOWN},
    [PTX_MOD_RPI] = {FORM_INTEGRAL, ROUND_UP},
    [PTX_MOD_FTZ] = {FORM_FTZ},
    [PTX_MOD_SAT] = {FORM_SAT},
    [PTX_MOD_SATFINITE] = {FORM_SATFINITE},
    [PTX_MOD_RELU] = {FORM_RELU},
    [PTX_MOD_NAN] = {FORM_NAN},
    [PTX_MOD_XORSIGN] = {FORM_XORSIGN},
    [PTX_MOD_ABS] = {FORM_ABS},
    [PTX_MOD_OOB] = {FORM_OOB},
    [PTX_MOD_APPROX] = {FORM_APPROX},
    [PTX_MOD_FULL] = {FORM_FULL},
    [PTX_MOD_LO] = {FORM_LO},
    [PTX_MOD_HI] = {FORM_HI},
    [PTX_MOD_WIDE] = {FORM_WIDE},
    [PTX_MOD_CC] = {FORM_CC},
    [PTX_MOD_CLAMP] = {FORM_CLAMP},
    [PTX_MOD_WRAP] = {FORM_WRAP},
    [PTX_MOD_L] = {FORM_LEFT},
    [PTX_MOD_R] = {FORM_RIGHT},
    [PTX_MOD_SHIFTAMT] = {FORM_SHIFTAMT},
    [PTX_MOD_PO] = {FORM_PLUS_ONE},
    [PTX_MOD_AND] = {FORM_COMBINES},
    [PTX_MOD_OR] = {FORM_COMBINES},
    [PTX_MOD_XOR] = {FORM_COMBINES},
    [PTX_MOD_F4E] = {FORM_PERMUTES},
    [PTX_MOD_B4E] = {FORM_PERMUTES},
    [PTX_MOD_RC8] = {FORM_PERMUTES},
    [PTX_MOD_ECL] = {FORM_PERMUTES},
    [PTX_MOD_ECR] = {FORM_PERMUTES},
    [PTX_MOD_RC16] = {FORM_PERMUTES},
    [PTX_MOD_FINITE] = {FORM_TESTS},
    [PTX_MOD_INFINITE] = {FORM_TESTS},
    [PTX_MOD_NUMBER] = {FORM_TESTS},
    [PTX_MOD_NOTANUMBER] = {FORM_TESTS},
    [PTX_MOD_NORMAL] = {FORM_TESTS},
    [PTX_MOD_SUBNORMAL] = {FORM_TESTS},
    [PTX_MOD_ADD] = {FORM_SECONDARY},
    [PTX_MOD_MIN] = {FORM_SECONDARY},
    [PTX_MOD_MAX] = {FORM_SECONDARY},
    [PTX_MOD_SHR7] = {FORM_SCALES},
    [PTX_MOD_SHR15] = {FORM_SCALES},
};

static const uint8_t outcomes_of[PTX_MODIFIER_COUNT] = {
    [PTX_MOD_EQ] = IF_EQUAL,     [PTX_MOD_EQU] = IF_EQUAL | IF_UNORDERED,
    [PTX_MOD_NE] = IF_DIFFERENT, [PTX_MOD_NEU] = IF_DIFFERENT | IF_UNORDERED,
    [PTX_MOD_LT] = IF_LESS,      [PTX_MOD_LTU] = IF_LESS | IF_UNORDERED,
    [PTX_MOD_LE] = IF_AT_MOST,   [PTX_MOD_LEU] = IF_AT_MOST | IF_UNORDERED,
    [PTX_MOD_GT] = IF_GREATER,   [PTX_MOD_GTU] = IF_GREATER | IF_UNORDERED,
    [PTX_MOD_GE] = IF_AT_LEAST,  [PTX_MOD_GEU] = IF_AT_LEAST | IF_UNORDERED,
    [PTX_MOD_NUM] = IF_ORDERED,  [PTX_MOD_NAN] = IF_UNORDERED,
    [PTX_MOD_LO] = IF_LESS,      [PTX_MOD_LS] = IF_AT_MOST,
    [PTX_MOD_HI] = IF_GREATER,   [PTX_MOD_HS] = IF_AT_LEAST,
};

static Format format_of(PtxType type)
{
    switch (type) {
    case PTX_F16:
    case PTX_F16X2:
        return FORMAT_F16;
    case PTX_BF16:
    case PTX_BF16X2:
        return FORMAT_BF16;
    case PTX_TF32:
        return FORMAT_TF32;
    case PTX_F32:
        return FORMAT_F32;
    case PTX_F64:
        return FORMAT_F64;
    case PTX_E4M3X2:
        return FORMAT_E4M3;
    case PTX_E5M2X2:
        return FORMAT_E5M2;
    default:
        return (Format){0};
    }
}

bool form_read_number(PtxType type, Number *number)
{
    const PtxTypeRow *row = ptx_type(type);
    *number = (Number){(uint8_t)row->class, row->bits / row->elements, format_of(type)};
    return row->bits <= 64 && (row->class != PTX_FLOAT || number->format.exponent_bits);
}

static bool read_types(const PtxInstruction *instruction, Form *form)
{
    Number *numbers[] = {&form->type, &form->source, &form->other};
    if (instruction->type_count > COUNT_OF(numbers))
        return false;
    for (unsigned at = 0; at < instruction->type_count; at++) {
        if (!form_read_number(instruction->types[at], numbers[at]))
            return false;
        if (ptx_type(instruction->types[at])->elements == 2)
            form->flags |= at == 0 ? FORM_PAIRS : FORM_SOURCE_PAIRS;
    }
    return true;
}

// .lo, .hi and .nan are comparisons only in an instruction that compares.
static bool read_modifier(PtxModifier modifier, bool compares, Form *form)
{
    enum { VARIANTS = FORM_COMBINES | FORM_PERMUTES | FORM_TESTS | FORM_SECONDARY | FORM_SCALES };
    ModifierRow row = modifier_rows[modifier];
    if (compares && outcomes_of[modifier]) {
        row.flag = FORM_COMPARES;
        form->outcomes = outcomes_of[modifier];
    }
    if (!row.flag || form_has(form, row.flag))
        return false;
    form->flags |= row.flag;
    if (row.flag & VARIANTS)
        form->variant = modifier;
    if (row.rounding != ROUND_NEAREST)
        form->rounding = row.rounding;
    return true;
}

bool form_read(const PtxInstruction *instruction, bool compares, Form *form)
{
    *form = (Form){.instruction = instruction};
    for (unsigned at = 0; at < instruction->modifier_count; at++)
        if (!read_modifier(instruction->modifiers[at], compares, form))
            return false;
    if ((instruction->opcode == PTX_MIN || instruction->opcode == PTX_MAX) &&
        instruction->operand_count == 4)
        form->flags |= FORM_THIRD_INPUT;
    return read_types(instruction, form);
}
