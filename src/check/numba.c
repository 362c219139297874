// An index outside its axis may well stay inside the allocation. The check then reads from an
// address that cannot exist, so that both engines treat it as any other memory error. The address
// holds the axis's size and the index, and the name of the register that is loaded holds the rest:
// %warpsan_ACTION_AXIS_ARRAY.
#include "check/numba.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    char action[sizeof "write"], axis[sizeof "99"];
    const char *array; // empty if it has no name
} Subscript;

static bool read_subscript(const PtxInstruction *load, Subscript *subscript)
{
    if (load->opcode != PTX_LD || load->operands[0].kind != PTX_OPERAND_REGISTER)
        return false;
    const char *name = load->function->registers[load->operands[0].index].name;
    int length = 0;
    if (sscanf(name, "%%warpsan_%5[a-z]_%2[0-9]_%n", subscript->action, subscript->axis, &length) !=
        2)
        return false;
    subscript->array = name + length;
    return length > 0;
}

bool numba_report_bad_index(Witness *witness, const BadAccess *bad)
{
    Subscript subscript;
    if (!read_subscript(places_instruction(witness->inquiry->places, bad->place), &subscript))
        return false;
    Finding *finding = witness_notice(witness, FINDING_OUT_OF_BOUNDS, bad->place, 0, bad->lanes);
    if (!finding)
        return true;
    witness_site(witness, finding, subscript.action[0] == 'r' ? "read" : "write", bad->place,
                 bad->thread);
    const char *array =
        *subscript.array ? finding_text(finding, "`%s`", subscript.array) : "an array";
    int32_t size = (int32_t)(bad->address >> 32 & INT32_MAX), index = (int32_t)bad->address;
    // Both are zero if one of them does not fit.
    finding->message =
        size || index
            ? finding_text(finding,
                           "%s at index %" PRId32 " of axis %s of %s, whose size is %" PRId32,
                           subscript.action, index, subscript.axis, array, size)
            : finding_text(finding, "%s outside axis %s of %s", subscript.action, subscript.axis,
                           array);
    finding_add_note(finding, "a GPU does not check indices: it reaches another row, or what lies "
                              "beside the slice");
    finding->help = finding_text(finding, "compare the index with %s.shape[%s] before the access",
                                 *subscript.array ? subscript.array : "array", subscript.axis);
    witness_submit(witness, finding);
    return true;
}
