// Limits the registers of the rewritten kernels, and finds a way in which the driver compiles them.
#include "gpu/compile.h"

#include <stdio.h>
#include <string.h>

#include "gpu/engine.h"
#include "gpu/shadow/traits.h"
#include "report/channel.h"

enum { MOST_THREADS = 1024, REGISTERS_PER_BLOCK = 65536, REGISTER_GRAIN = 8, MOST_REGISTERS = 255 };
enum { FREE_REGISTERS = 32 }; // that a thread can have in a full multiprocessor
// For the calls of the other checks, which also double the kernel's own.
enum { SHADOW_REGISTERS = 24 };

typedef struct {
    LIST(RegisterLimit) kernels;
    unsigned callees; // of functions that another unit may call, or 0
} Limits;

// CU_JIT_SPLIT_COMPILE, which older headers lack and older drivers refuse.
enum { JIT_SPLIT_COMPILE = 34, ON_EVERY_CORE = 0, MOST_OPTIONS = 5 };

// What a module costs to compile, in probes. More than this takes one core many seconds.
enum { LARGE_MODULE = 4000, PROBES_PER_KERNEL = 100, PROBES_PER_SHADOWED_PROBE = 4 };
enum { HUGE_MODULE = 5 * LARGE_MODULE };

typedef struct {
    bool has_limits, is_linked, is_parallel;
    uintptr_t optimization;
    uintptr_t callee_registers; // or 0
} Way;

// A unit that is compiled alone gets the best code, but ptxas then compiles the checks anew for
// each kernel. In a very large kernel it can also run out of predicates, and manages if it compiles
// the functions apart. A linked function may need more registers than a limit allows.
static const Way ways[] = {
    {.has_limits = true, .optimization = 4},
    {.has_limits = true, .is_linked = true, .is_parallel = true, .optimization = 4},
    {.has_limits = true, .is_linked = true, .optimization = 4},
    {.is_linked = true, .optimization = 4},
    {.is_linked = true, .optimization = 0},
};

static const Way *first_way(const Program *program)
{
    size_t cost =
        program->rewritten.probes.count * (program->checks ? PROBES_PER_SHADOWED_PROBE : 1);
    for (uint32_t at = 0; at < program->ptx->function_count; at++)
        cost += program->ptx->functions[at]->is_kernel ? PROBES_PER_KERNEL : 0;
    if (cost > HUGE_MODULE)
        report_notice("a very large module is being compiled with checks, which can take minutes "
                      "the first time%s",
                      program->checks ? "; --checks memory compiles faster" : "");
    return ways + (program->rewritten.unit_count > 1 || cost > LARGE_MODULE);
}

static void *copy_of(const void *bytes, size_t size)
{
    return memcpy(allocate(size), bytes, size);
}

typedef struct {
    unsigned count;
    CUjit_option names[MOST_OPTIONS];
    void *values[MOST_OPTIONS];
} Options;

static void add_option(Options *options, CUjit_option name, uintptr_t value)
{
    options->names[options->count] = name;
    options->values[options->count++] = (void *)value;
}

static Options options_with_log(char *log)
{
    return (Options){
        2, {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES}, {log, (void *)LOG_BYTES}};
}

static CUresult link_units(void **image, const Rewritten *rewritten, Way way, char *log)
{
    Options options = options_with_log(log);
    add_option(&options, CU_JIT_OPTIMIZATION_LEVEL, way.optimization);
    if (way.is_parallel)
        add_option(&options, (CUjit_option)JIT_SPLIT_COMPILE, ON_EVERY_CORE);
    if (way.has_limits && way.callee_registers)
        add_option(&options, CU_JIT_MAX_REGISTERS, way.callee_registers);
    void *linked;
    CUlinkState linker;
    size_t size;
    TRY(DRIVER(cuLinkCreate)(options.count, options.names, options.values, &linker));
    CUresult error = CUDA_SUCCESS;
    for (size_t at = 0; at < rewritten->unit_count && error == CUDA_SUCCESS; at++)
        error = DRIVER(cuLinkAddData)(linker, CU_JIT_INPUT_PTX, rewritten->units[at],
                                      strlen(rewritten->units[at]) + 1, "unit", 0, NULL, NULL);
    if (error == CUDA_SUCCESS)
        error = DRIVER(cuLinkComplete)(linker, &linked, &size);
    if (error == CUDA_SUCCESS)
        *image = copy_of(linked, size);
    DRIVER(cuLinkDestroy)(linker);
    return error;
}

static CUresult try_out(void **image, const Rewritten *rewritten, Way way, char *log)
{
    if (way.is_linked)
        TRY(link_units(image, rewritten, way, log));
    else
        *image = copy_of(rewritten->units[0], strlen(rewritten->units[0]) + 1);
    Options options = options_with_log(log);
    CUmodule module;
    TRY(DRIVER(cuModuleLoadDataEx)(&module, *image, options.count, options.names, options.values));
    return DRIVER(cuModuleUnload)(module);
}

// 0 if the driver does not say.
static unsigned attribute_of(CUmodule module, const char *kernel, CUfunction_attribute attribute)
{
    CUfunction function;
    int value = 0;
    if (module && DRIVER(cuModuleGetFunction)(&function, module, kernel) == CUDA_SUCCESS)
        DRIVER(cuFuncGetAttribute)(&value, attribute, function);
    return (unsigned)value;
}

// The kernel must still fit the largest block that it used to. Beyond that, most of the registers
// that the checks ask for serve their rare paths, and are better spilled than taken from other
// warps.
static unsigned register_limit(const Program *program, CUmodule original, const char *kernel)
{
    unsigned threads = attribute_of(original, kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    unsigned own = attribute_of(original, kernel, CU_FUNC_ATTRIBUTE_NUM_REGS);
    unsigned fitting =
        REGISTERS_PER_BLOCK / (threads ?: MOST_THREADS) / REGISTER_GRAIN * REGISTER_GRAIN;
    unsigned modest = (unsigned)align_up(program->checks ? 2 * own + SHADOW_REGISTERS
                                                         : GREATER(own + own / 2, FREE_REGISTERS),
                                         REGISTER_GRAIN);
    return LESSER(own ? LESSER(fitting, modest) : fitting, MOST_REGISTERS);
}

// ptxas itself holds a kernel to the bounds that it declares, but not what it calls in other units.
// The original is loaded as a library, since only that call takes every form of image that the
// runtime passes.
static Limits find_limits(const Program *program, const void *image)
{
    Limits limits = {0};
    CUlibrary library = NULL;
    CUmodule original = NULL;
    for (uint32_t at = 0; at < program->ptx->function_count; at++) {
        const PtxFunction *kernel = program->ptx->functions[at];
        bool has_bounds = kernel->most_threads.x || kernel->required_threads.x;
        bool calls_afar = kernel->is_kernel && kernel->is_defined &&
                          program->rewritten.unit_count > 1 && traits_of(kernel).calls;
        if (!kernel->is_kernel || (has_bounds && !calls_afar))
            continue;
        if (!library && DRIVER(cuLibraryLoadData)(&library, image, NULL, NULL, 0, NULL, NULL, 0) ==
                            CUDA_SUCCESS)
            DRIVER(cuLibraryGetModule)(&original, library);
        unsigned limit =
            has_bounds ? GREATER(attribute_of(original, kernel->name, CU_FUNC_ATTRIBUTE_NUM_REGS),
                                 FREE_REGISTERS)
                       : register_limit(program, original, kernel->name);
        if (!has_bounds)
            LIST_ADD(&limits.kernels, (RegisterLimit){kernel, limit});
        if (calls_afar)
            limits.callees = LESSER(limit, limits.callees ?: limit);
    }
    if (library)
        DRIVER(cuLibraryUnload)(library);
    return limits;
}

void *compile_program(const Program *program, const void *original, char log[LOG_BYTES])
{
    Limits limits = find_limits(program, original);
    Rewritten limited =
        program_limit(program, *engine_region(), limits.kernels.items, limits.kernels.count);
    void *image = NULL;
    for (const Way *way = first_way(program); way < ways + COUNT_OF(ways); way++) {
        log[0] = '\0';
        Way chosen = *way;
        chosen.callee_registers = limits.callees;
        CUresult error =
            try_out(&image, way->has_limits ? &limited : &program->rewritten, chosen, log);
        if (error == CUDA_SUCCESS)
            break;
        free(image);
        image = NULL;
        if (!log[0])
            snprintf(log, LOG_BYTES, "%s", error_name((int)error, false) ?: "an unknown error");
    }
    rewritten_release(&limited);
    LIST_FREE(&limits.kernels);
    return image;
}
