// The operations of atom and red (PTX ISA 9.7.13.5).
#include "cpu/compute/compute.h"
#include "cpu/compute/floating.h"
#include "cpu/compute/integer.h"

// Memory compares floating-point values as min and max do.
static LaneFunction *arithmetic_of(PtxModifier operation, bool is_float)
{
    if (operation == PTX_MOD_MIN)
        return is_float ? floating_min : integer_min;
    if (operation == PTX_MOD_MAX)
        return is_float ? floating_max : integer_max;
    return is_float ? floating_add : integer_add;
}

// Of two NaNs shared memory keeps its own; global memory takes the new one, and quiets neither.
static uint64_t sum_of_doubles(bool in_shared, uint64_t old, uint64_t operand)
{
    uint64_t sum = floating_add(&(Form){F64}, &(Lane){operand, old});
    return in_shared ? sum : nan_or(operand, nan_or(old, sum));
}

static uint64_t arithmetic(PtxModifier operation, PtxType type, bool in_shared, Lane *lane)
{
    // The usual cases, with their forms known to the compiler.
    if (operation == PTX_MOD_ADD && type == PTX_F32)
        return floating_add(&(Form){F32, .flags = in_shared ? 0 : FORM_FTZ}, lane);
    if (operation == PTX_MOD_ADD && (type == PTX_U32 || type == PTX_S32 || type == PTX_U64))
        return integer_add(&(Form){B64}, lane);
    if (operation == PTX_MOD_ADD && type == PTX_F64)
        return sum_of_doubles(in_shared, lane->a, lane->b);
    Form form = {0};
    form_read_number(type, &form.type);
    LaneFunction *function = arithmetic_of(operation, form.type.class == PTX_FLOAT);
    return ptx_type(type)->elements == 2 ? on_both_halves(function, &form, lane)
                                         : function(&form, lane);
}

bool compute_find_reduction(const PtxInstruction *instruction, PtxModifier *operation)
{
    static const PtxModifier reductions[] = {PTX_MOD_ADD, PTX_MOD_AND, PTX_MOD_OR,  PTX_MOD_XOR,
                                             PTX_MOD_INC, PTX_MOD_DEC, PTX_MOD_MIN, PTX_MOD_MAX};
    for (size_t at = 0; at < COUNT_OF(reductions); at++) {
        if (ptx_has(instruction, reductions[at])) {
            *operation = reductions[at];
            return true;
        }
    }
    return false;
}

uint64_t compute_atomic(PtxModifier operation, PtxType type, bool in_shared, uint64_t old,
                        uint64_t operand, uint64_t swap)
{
    uint64_t mask = low_bits(ptx_type(type)->bits);
    old &= mask;
    operand &= mask;
    switch (operation) {
    case PTX_MOD_AND:
        return old & operand;
    case PTX_MOD_OR:
        return old | operand;
    case PTX_MOD_XOR:
        return old ^ operand;
    case PTX_MOD_EXCH:
        return operand;
    case PTX_MOD_CAS:
        return old == operand ? swap & mask : old;
    case PTX_MOD_INC:
        return old >= operand ? 0 : old + 1;
    case PTX_MOD_DEC:
        return old == 0 || old > operand ? operand : old - 1;
    default:
        return arithmetic(operation, type, in_shared, &(Lane){old, operand}) & mask;
    }
}
