// The tables of properties that the .def files describe.
#include "ptx/table.h"

const PtxRow *ptx_row(PtxOpcode opcode)
{
    static const PtxRow rows[] = {
#define PTX_INSTRUCTION(constant, ...) {__VA_ARGS__},
#include "ptx/instructions.def"
#undef PTX_INSTRUCTION
    };
    return &rows[opcode];
}

const PtxTypeRow *ptx_type(PtxType type)
{
    static const PtxTypeRow rows[] = {
        {.name = ""},
#define PTX_TYPE(constant, ...) {__VA_ARGS__},
#include "ptx/types.def"
#undef PTX_TYPE
    };
    return &rows[type];
}

const char *ptx_modifier_name(PtxModifier modifier)
{
    static const char *const names[] = {
#define PTX_MODIFIER(constant, name) name,
#include "ptx/modifiers.def"
#undef PTX_MODIFIER
    };
    return names[modifier];
}

const char *ptx_special_name(PtxSpecial special)
{
    static const char *const names[] = {
#define PTX_SPECIAL(constant, name) name,
#include "ptx/specials.def"
#undef PTX_SPECIAL
    };
    return names[special];
}
