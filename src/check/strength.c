// Reads the modifiers of PTX ISA 8.4 and 8.5.
#include "check/strength.h"

Scope scope_of(const PtxInstruction *instruction, Scope fallback)
{
    if (ptx_has(instruction, PTX_MOD_CTA))
        return SCOPE_BLOCK;
    if (ptx_has(instruction, PTX_MOD_CLUSTER))
        return SCOPE_CLUSTER;
    bool is_wide = ptx_has(instruction, PTX_MOD_GPU) || ptx_has(instruction, PTX_MOD_SYS) ||
                   ptx_has(instruction, PTX_MOD_GL);
    return is_wide ? SCOPE_DEVICE : fallback;
}

bool acquires_or_releases(const PtxInstruction *instruction)
{
    return ptx_has(instruction, PTX_MOD_ACQUIRE) || ptx_has(instruction, PTX_MOD_RELEASE) ||
           ptx_has(instruction, PTX_MOD_ACQ_REL);
}

bool is_strong(const PtxInstruction *instruction)
{
    PtxOpcode opcode = instruction->opcode;
    if (opcode != PTX_LD && opcode != PTX_ST)
        return opcode == PTX_ATOM || opcode == PTX_RED;
    return ptx_has(instruction, PTX_MOD_VOLATILE) || ptx_has(instruction, PTX_MOD_RELAXED) ||
           acquires_or_releases(instruction);
}
