// Allocates a module's variables and fills in their initializers.
#include "device/variables.h"

#include <inttypes.h>
#include <string.h>

#include "device/buffer.h"
#include "memory/layout.h"
#include "report/channel.h"

static bool needs_memory(const PtxVariable *variable)
{
    return !variable->is_undefined &&
           (variable->space == PTX_SPACE_GLOBAL || variable->space == PTX_SPACE_CONST);
}

// The address that another instance has for a managed variable, or 0.
static uint64_t shared_address(const Module *module, const PtxVariable *variable)
{
    for (int device = 0; variable->is_managed && device < MOST_DEVICES; device++)
        if (module->instances[device].context)
            return module->instances[device].ptx->variables[variable->index]->address;
    return 0;
}

static CUresult create(PtxVariable *variable)
{
    AllocationKind kind = variable->is_managed                 ? ALLOCATION_MANAGED
                          : variable->space == PTX_SPACE_CONST ? ALLOCATION_CONSTANT
                                                               : ALLOCATION_VARIABLE;
    Allocation *allocation = buffer_new(kind, GREATER(variable->size, 1), 0);
    if (!allocation) {
        report_unsupported("there is no room for the variables of a module: `%s` has %" PRIu64
                           " bytes",
                           variable->name, variable->size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    allocation->allocated = (Actor){0}; // the call that happened to load the module says nothing
    allocation->is_variable = true;
    allocation_set_name(allocation, variable->name);
    if (variable->initial_size)
        memcpy(allocation->bytes, variable->initial, variable->initial_size);
    variable->address = allocation->address;
    return CUDA_SUCCESS;
}

static void relocate(const PtxVariable *variable)
{
    uint8_t *bytes = allocation_near(variable->address)->bytes;
    for (uint32_t at = 0; at < variable->relocation_count; at++) {
        const PtxRelocation *relocation = &variable->relocations[at];
        const PtxFunction *function = relocation->function;
        uint64_t target = relocation->variable
                              ? relocation->variable->address
                              : layout_function_address(function->module->number, function->index);
        uint64_t value = (target + (uint64_t)relocation->addend) >> relocation->shift;
        memcpy(bytes + relocation->offset, &value, relocation->size);
    }
}

CUresult variables_create(Module *module, PtxModule *ptx)
{
    for (uint32_t at = 0; at < ptx->variable_count; at++) {
        PtxVariable *variable = ptx->variables[at];
        if (!variable->address)
            variable->address = shared_address(module, variable);
        if (needs_memory(variable) && !variable->address)
            TRY(create(variable));
    }
    for (uint32_t at = 0; at < ptx->variable_count; at++)
        if (needs_memory(ptx->variables[at]) && !shared_address(module, ptx->variables[at]))
            relocate(ptx->variables[at]);
    FOR_EACH_ITEM(managed, &module->managed_pointers) {
        const PtxVariable *variable = ptx_find_variable(ptx, managed->name);
        if (variable)
            *managed->pointer = (void *)variable->address;
    }
    return CUDA_SUCCESS;
}

void variables_free(const Module *module, const PtxModule *ptx)
{
    for (uint32_t at = 0; at < ptx->variable_count; at++) {
        const PtxVariable *variable = ptx->variables[at];
        if (needs_memory(variable) && variable->address && !shared_address(module, variable))
            buffer_finish_free(allocation_near(variable->address), caller_stack());
    }
}
