// The table of computing instructions: each opcode's lane functions, and the forms that they take.
#include "cpu/compute/meanings.h"

#include "cpu/compute/approximate.h"
#include "cpu/compute/bits.h"
#include "cpu/compute/compare.h"
#include "cpu/compute/convert.h"
#include "cpu/compute/integer.h"
#include "cpu/compute/video.h"

typedef struct {
    LaneFunction *function;
    uint32_t allows; // FormFlags
} Variant;

// One variant is for a first type that is floating-point, the other for every other type.
typedef struct {
    Variant integer, floating;
    uint8_t more_types; // than one
    bool is_typeless;   // without modifiers, the type is of no account beyond its register
    bool reads_carry;
} Row;

enum {
    ARITHMETIC = FORM_ROUNDS | FORM_FTZ | FORM_SAT | FORM_PAIRS,
    FUSED = ARITHMETIC | FORM_RELU | FORM_OOB,
    INVERSE = FORM_ROUNDS | FORM_FTZ | FORM_APPROX,
    APPROXIMATE = FORM_APPROX | FORM_FTZ | FORM_PAIRS,
    EXTREME = FORM_FTZ | FORM_NAN | FORM_XORSIGN | FORM_ABS | FORM_PAIRS | FORM_THIRD_INPUT,
    HALF = FORM_LO | FORM_HI,
    LIMITED = FORM_CLAMP | FORM_WRAP,
    COMPARISON = FORM_COMPARES | FORM_COMBINES | FORM_FTZ,
    CONVERSION = FORM_ROUNDS | FORM_INTEGRAL | FORM_FTZ | FORM_SAT,
    BOTH_PAIRS = FORM_PAIRS | FORM_SOURCE_PAIRS,
    VIDEO = FORM_SAT | FORM_SECONDARY,
};

static const Row rows[PTX_OPCODE_COUNT] = {
    [PTX_ADD] = {{integer_add, FORM_SAT | FORM_CC | FORM_PAIRS},
                 {floating_add, ARITHMETIC},
                 .is_typeless = true},
    [PTX_SUB] = {{integer_sub, FORM_SAT | FORM_CC},
                 {floating_sub, ARITHMETIC},
                 .is_typeless = true},
    [PTX_MUL] = {{integer_mul, HALF | FORM_WIDE}, {floating_mul, ARITHMETIC}, .is_typeless = true},
    [PTX_MAD] = {{integer_mad, HALF | FORM_WIDE | FORM_SAT | FORM_CC},
                 {floating_fma, ARITHMETIC},
                 .is_typeless = true},
    [PTX_ADDC] = {{integer_addc, FORM_CC}, .is_typeless = true, .reads_carry = true},
    [PTX_SUBC] = {{integer_subc, FORM_CC}, .is_typeless = true, .reads_carry = true},
    [PTX_MADC] = {{integer_madc, HALF | FORM_CC}, .is_typeless = true, .reads_carry = true},
    [PTX_MUL24] = {{integer_mul24, HALF}},
    [PTX_MAD24] = {{integer_mad24, HALF | FORM_SAT}},
    [PTX_SAD] = {{integer_sad}},
    [PTX_DIV] = {{integer_div}, {floating_div, INVERSE | FORM_FULL}},
    [PTX_REM] = {{integer_rem}},
    [PTX_ABS] = {{integer_abs}, {floating_abs, FORM_FTZ | FORM_PAIRS}},
    [PTX_NEG] = {{integer_neg}, {floating_neg, FORM_FTZ | FORM_PAIRS}, .is_typeless = true},
    [PTX_MIN] = {{integer_min, FORM_RELU | FORM_PAIRS}, {floating_min, EXTREME}},
    [PTX_MAX] = {{integer_max, FORM_RELU | FORM_PAIRS}, {floating_max, EXTREME}},
    [PTX_DP4A] = {{integer_dp4a}, .more_types = 1},
    [PTX_DP2A] = {{integer_dp2a, HALF}, .more_types = 1},

    [PTX_FMA] = {.floating = {floating_fma, FUSED}},
    [PTX_COPYSIGN] = {.floating = {floating_copysign}},
    [PTX_TESTP] = {.floating = {floating_testp, FORM_TESTS}},
    [PTX_RCP] = {.floating = {floating_rcp, INVERSE}},
    [PTX_SQRT] = {.floating = {floating_sqrt, INVERSE}},
    [PTX_RSQRT] = {.floating = {floating_rsqrt, FORM_APPROX | FORM_FTZ}},
    [PTX_SIN] = {.floating = {approximate_sin, APPROXIMATE}},
    [PTX_COS] = {.floating = {approximate_cos, APPROXIMATE}},
    [PTX_LG2] = {.floating = {approximate_lg2, APPROXIMATE}},
    [PTX_EX2] = {.floating = {approximate_ex2, APPROXIMATE}},
    [PTX_TANH] = {.floating = {approximate_tanh, APPROXIMATE}},

    [PTX_POPC] = {{bits_popc}},
    [PTX_CLZ] = {{bits_clz}},
    [PTX_BFIND] = {{bits_bfind, FORM_SHIFTAMT}},
    [PTX_FNS] = {{bits_fns}},
    [PTX_BREV] = {{bits_brev}},
    [PTX_BFE] = {{bits_bfe}},
    [PTX_BFI] = {{bits_bfi}},
    [PTX_SZEXT] = {{bits_szext, LIMITED}},
    [PTX_BMSK] = {{bits_bmsk, LIMITED}},
    [PTX_AND] = {{bits_and}, .is_typeless = true},
    [PTX_OR] = {{bits_or}, .is_typeless = true},
    [PTX_XOR] = {{bits_xor}, .is_typeless = true},
    [PTX_NOT] = {{bits_not}, .is_typeless = true},
    [PTX_CNOT] = {{bits_cnot}},
    [PTX_LOP3] = {{bits_lop3, FORM_COMBINES}},
    [PTX_SHF] = {{bits_shf, LIMITED | FORM_LEFT | FORM_RIGHT}},
    [PTX_SHL] = {{bits_shl}, .is_typeless = true},
    [PTX_SHR] = {{bits_shr}},
    [PTX_PRMT] = {{bits_prmt, FORM_PERMUTES}},
    [PTX_MOV] = {{bits_mov}, {bits_mov, FORM_PAIRS}, .is_typeless = true},

    [PTX_SET] = {{compare_set, COMPARISON | FORM_SOURCE_PAIRS},
                 {compare_set, COMPARISON | BOTH_PAIRS},
                 .more_types = 1},
    [PTX_SETP] = {{compare_setp, COMPARISON}, {compare_setp, COMPARISON | FORM_PAIRS}},
    [PTX_SELP] = {{compare_selp}, {compare_selp}, .is_typeless = true},
    [PTX_SLCT] = {{compare_slct, FORM_FTZ}, {compare_slct, FORM_FTZ}, .more_types = 1},
    [PTX_CVT] = {{convert_cvt, CONVERSION},
                 {convert_cvt, CONVERSION | FORM_RELU | FORM_SATFINITE | BOTH_PAIRS},
                 .more_types = 1},
    [PTX_CVT_PACK] = {{convert_pack, FORM_SAT}, .more_types = 2},

    [PTX_VADD] = {{video_scalar, VIDEO}, .more_types = 2},
    [PTX_VSUB] = {{video_scalar, VIDEO}, .more_types = 2},
    [PTX_VABSDIFF] = {{video_scalar, VIDEO}, .more_types = 2},
    [PTX_VMIN] = {{video_scalar, VIDEO}, .more_types = 2},
    [PTX_VMAX] = {{video_scalar, VIDEO}, .more_types = 2},
    [PTX_VSHL] = {{video_scalar, VIDEO | LIMITED}, .more_types = 2},
    [PTX_VSHR] = {{video_scalar, VIDEO | LIMITED}, .more_types = 2},
    [PTX_VSET] = {{video_scalar, FORM_COMPARES | FORM_SECONDARY}, .more_types = 1},
    [PTX_VMAD] = {{video_vmad, FORM_SAT | FORM_PLUS_ONE | FORM_SCALES}, .more_types = 2},
    [PTX_VADD2] = {{video_halves, VIDEO}, .more_types = 2},
    [PTX_VSUB2] = {{video_halves, VIDEO}, .more_types = 2},
    [PTX_VAVRG2] = {{video_halves, VIDEO}, .more_types = 2},
    [PTX_VABSDIFF2] = {{video_halves, VIDEO}, .more_types = 2},
    [PTX_VMIN2] = {{video_halves, VIDEO}, .more_types = 2},
    [PTX_VMAX2] = {{video_halves, VIDEO}, .more_types = 2},
    [PTX_VSET2] = {{video_halves, FORM_COMPARES | FORM_SECONDARY}, .more_types = 1},
    [PTX_VADD4] = {{video_bytes, VIDEO}, .more_types = 2},
    [PTX_VSUB4] = {{video_bytes, VIDEO}, .more_types = 2},
    [PTX_VAVRG4] = {{video_bytes, VIDEO}, .more_types = 2},
    [PTX_VABSDIFF4] = {{video_bytes, VIDEO}, .more_types = 2},
    [PTX_VMIN4] = {{video_bytes, VIDEO}, .more_types = 2},
    [PTX_VMAX4] = {{video_bytes, VIDEO}, .more_types = 2},
    [PTX_VSET4] = {{video_bytes, FORM_COMPARES | FORM_SECONDARY}, .more_types = 1},
};

// Whether the types and modifiers make sense beyond what the row says.
static bool is_sensible(PtxOpcode opcode, const Form *form, uint32_t allows)
{
    uint32_t required = allows & (FORM_COMPARES | FORM_TESTS);
    if (form->flags & ~allows || (form->flags & required) != required)
        return false;
    if (form_has(form, FORM_CC) && form->type.bits < 32)
        return false;
    if (form->rounding == ROUND_NEAREST_AWAY && !is_tf32(form->type))
        return false;
    if (opcode == PTX_CVT)
        return form->type.bits >= 8 && form->source.bits >= 8 &&
               (form_has(form, FORM_PAIRS) ? form->source.class == PTX_FLOAT
                                           : !form_has(form, FORM_SOURCE_PAIRS));
    if (form->type.class == PTX_FLOAT && form->type.bits < 32 && form->rounding != ROUND_NEAREST)
        return false;
    if (opcode == PTX_MOV)
        return true;
    if (opcode == PTX_CVT_PACK)
        return form->type.bits <= 16;
    if (opcode == PTX_LOP3 && form->variant == PTX_MOD_XOR)
        return false;
    return !is_tf32(form->type) && (form->type.bits >= 16 || form->type.class == PTX_PREDICATE);
}

// NULL if the operands are lists other than one of two halves.
static LaneFunction *function_of_mov(const PtxInstruction *instruction)
{
    const PtxOperand *to = &instruction->operands[0], *from = &instruction->operands[1];
    bool unpacks = to->kind == PTX_OPERAND_LIST, packs = from->kind == PTX_OPERAND_LIST;
    if (packs)
        return !unpacks && from->count == 2 ? bits_pack : NULL;
    return !unpacks ? bits_mov : to->count == 2 ? bits_unpack : NULL;
}

bool meaning_of(const PtxInstruction *instruction, Meaning *meaning)
{
    const Row *row = &rows[instruction->opcode];
    Form form;
    bool packs_halves = instruction->opcode == PTX_CVT_PACK && instruction->type_count == 2;
    if ((instruction->type_count != row->more_types + 1 && !packs_halves) ||
        !form_read(instruction, row->integer.allows & FORM_COMPARES, &form))
        return false;
    const Variant *variant = form.type.class == PTX_FLOAT ? &row->floating : &row->integer;
    if (!variant->function || !is_sensible(instruction->opcode, &form, variant->allows))
        return false;

    *meaning = (Meaning){
        .form = form,
        .function = variant->function,
        .on_halves = form_has(&form, BOTH_PAIRS),
        .uses_carry = row->reads_carry || form_has(&form, FORM_CC),
        .ignores_type = row->is_typeless &&
                        !form_has(&form, ~(uint32_t)(FORM_SPELLING | FORM_CC)) &&
                        variant->function == row->integer.function,
    };
    if (instruction->opcode == PTX_CVT && meaning->on_halves) {
        meaning->function = convert_cvt_pair;
        meaning->on_halves = false;
    } else if (instruction->opcode == PTX_MOV) {
        meaning->function = function_of_mov(instruction);
        meaning->ignores_type = meaning->function == bits_mov;
        meaning->on_halves = false;
    }
    return meaning->function;
}
