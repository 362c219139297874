// Reads both forms in which the driver takes arguments.
#include "gpu/arguments.h"

#include <string.h>

#include "gpu/records.h"
#include "gpu/shadow/layout.h"

bool arguments_pack(uint8_t *bytes, const PtxFunction *kernel, const GpuLaunch *launch)
{
    const uint8_t *buffer = NULL;
    const size_t *size = NULL;
    for (void **entry = launch->extra; entry && entry[0] != CU_LAUNCH_PARAM_END; entry += 2) {
        buffer = entry[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ? entry[1] : buffer;
        size = entry[0] == CU_LAUNCH_PARAM_BUFFER_SIZE ? entry[1] : size;
    }
    for (uint32_t at = 0; at < kernel->parameter_count; at++) {
        const PtxVariable *parameter = kernel->parameters[at];
        bool is_packed = buffer && size && parameter->offset + parameter->size <= *size;
        const void *value = launch->arguments ? launch->arguments[at]
                            : is_packed       ? buffer + parameter->offset
                                              : NULL;
        if (!value)
            return false;
        memcpy(bytes + parameter->offset, value, parameter->size);
    }
    return true;
}

static const Record *target_of(const uint8_t *bytes, const PointerArgument *pointer)
{
    uint64_t address;
    memcpy(&address, bytes + pointer->offset, sizeof address);
    return record_near(address);
}

uint32_t arguments_find_quiet(const GpuKernel *kernel, const GpuLaunch *launch)
{
    PointerArguments pointers = kernel->program->rewritten.pointers[kernel->function->index];
    uint8_t *bytes = allocate(kernel->function->parameter_size + 1);
    uint32_t quiet = 0;
    if (!arguments_pack(bytes, kernel->function, launch))
        pointers.count = 0;
    records_lock();
    for (unsigned at = 0; at < LESSER(pointers.count, MOST_QUIET_ARGUMENTS); at++) {
        const Record *target = target_of(bytes, &pointers.items[at]);
        bool is_quiet = target;
        for (unsigned other = 0; other < pointers.count; other++)
            is_quiet &= !pointers.items[other].is_written ||
                        target_of(bytes, &pointers.items[other]) != target;
        quiet |= (uint32_t)is_quiet << at;
    }
    records_unlock();
    free(bytes);
    return quiet;
}
