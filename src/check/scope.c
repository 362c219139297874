// Reads the modifiers of PTX ISA 8.5.
#include "check/scope.h"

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
