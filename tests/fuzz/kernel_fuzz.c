// Any bytes as PTX whose kernels are decoded and run, with every check, for a few rounds.
#include <string.h>

#include "base/settings.h"
#include "cpu/cpu.h"
#include "fuzz.h"
#include "memory/layout.h"
#include "report/channel.h"

enum { BUFFER_BYTES = 16 << 10, LARGEST_VARIABLE = 1 << 20, MOST_PARAMETER_BYTES = 4096 };

static uint64_t make_buffer(uint64_t choice)
{
    Allocation *buffer = allocation_create(ALLOCATION_DEVICE, BUFFER_BYTES, (Actor){0});
    for (size_t at = 0; at < BUFFER_BYTES; at += sizeof(uint32_t))
        buffer->bytes[at] = (uint8_t)(scramble(at) % 32);
    byte_set_add(&buffer->defined, 0, choice % 4 ? BUFFER_BYTES : 102);
    byte_set_settle(&buffer->defined);
    return buffer->address;
}

static void run(PtxFunction *kernel, uint64_t choice)
{
    uint8_t arguments[MOST_PARAMETER_BYTES] = {0};
    PtxError error;
    const PtxKernel *reach = ptx_kernel(kernel, &error);
    if (!reach || reach->dynamic_shared_offset > 48 << 10 ||
        kernel->parameter_size > sizeof arguments)
        return;
    for (uint32_t at = 0; at < kernel->parameter_count; at++) {
        const PtxVariable *parameter = kernel->parameters[at];
        uint64_t value = parameter->size < sizeof value ? 40 : make_buffer(choice >> (at % 16 + 8));
        memcpy(arguments + parameter->offset, &value, LESSER(parameter->size, sizeof value));
    }
    cpu_run(&(Launch){.kernel = kernel,
                      .grid = {2, 1, 1},
                      .block = {choice & 1 ? 64 : 40, 1, 1},
                      .cluster = {choice & 2 ? 2 : 1, 1, 1},
                      .dynamic_shared_size = 2048,
                      .arguments = arguments,
                      .is_cooperative = true,
                      .multiprocessors = 2,
                      .resident_blocks = 4,
                      .heap_limit = 1 << 16,
                      .most_rounds = 3});
}

static bool load_variables(PtxModule *module)
{
    for (uint32_t at = 0; at < module->variable_count; at++) {
        PtxVariable *variable = module->variables[at];
        if (variable->space != PTX_SPACE_GLOBAL && variable->space != PTX_SPACE_CONST)
            continue;
        if (variable->size > LARGEST_VARIABLE)
            return false;
        Allocation *allocation = allocation_create(ALLOCATION_VARIABLE, variable->size, (Actor){0});
        if (variable->initial_size)
            memcpy(allocation->bytes, variable->initial, variable->initial_size);
        variable->address = allocation->address;
    }
    return true;
}

static void free_allocation(Allocation *allocation, void *unused)
{
    (void)unused;
    allocation_free(allocation, (Actor){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PtxError error;
    PtxModule *module = ptx_module_parse(&(PtxText){(const char *)data, size}, 1, &error);
    if (!module)
        return 0;
    uint64_t choice = scramble(size);
    report_set_sink(finding_free);
    settings()->jobs = 1;
    settings()->keep_going = choice & 4;
    settings()->strict = choice & 8;
    settings()->seed = choice & 16 ? choice : 0;
    bool is_loaded = layout() && load_variables(module);
    for (uint32_t at = 0; is_loaded && at < module->function_count; at++)
        if (module->functions[at]->is_kernel && module->functions[at]->is_defined)
            run(module->functions[at], choice);
    allocation_visit(free_allocation, NULL);
    allocation_collect();
    allocation_forget_module(module);
    cpu_forget(module);
    ptx_module_free(module);
    return 0;
}
