// Any bytes as PTX, through the parser and every analysis.
#include "fuzz.h"
#include "ptx/kernel.h"
#include "ptx/origins.h"
#include "ptx/uses.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PtxError error;
    PtxModule *module = ptx_module_parse(&(PtxText){(const char *)data, size}, 1, &error);
    if (!module)
        return 0;
    Arena arena = {0};
    for (uint32_t at = 0; at < module->function_count; at++) {
        PtxFunction *function = module->functions[at];
        if (!function->is_defined || !ptx_function_parse(function, &error))
            continue;
        PtxFlow *flow = ptx_flow(&arena, function);
        ptx_assign_slots(&arena, flow);
        ptx_pointers(&arena, function);
        ptx_load_uses(&arena, flow);
        if (function->is_kernel)
            ptx_kernel(function, &error);
    }
    arena_release(&arena);
    ptx_module_free(module);
    return 0;
}
