// Makes programs, and finds them again by their key.
#include "gpu/program.h"

#include <stdatomic.h>
#include <stdio.h>

#include "gpu/shadow/layout.h"
#include "gpu/shadow/traits.h"
#include "gpu/unfinished.h"

static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock =
    PTHREAD_MUTEX_INITIALIZER; // over all below, and the kernels' launches
static Map programs;           // by key
static uint64_t last_launch;
static _Atomic uint64_t period = 1;

static Program *find(uint32_t key)
{
    pthread_mutex_lock(&lock);
    Program *program = map_get(&programs, key);
    pthread_mutex_unlock(&lock);
    return program;
}

static const char *caveat_on(const PtxFunction *kernel, const Traits *traits, unsigned checks)
{
    if (checks && traits->is_unshadowed)
        return "is CuPy's and races by design, so it has only the memory check";
    if (checks & (CHECKS_RACES | CHECKS_INIT) && counts_on_lockstep(kernel))
        return "seems to pass data through volatile shared memory without __syncwarp(); the race "
               "and init checks can part the lanes of a warp, so if its results change, add "
               "__syncwarp() or use --checks memory";
    return NULL;
}

static bool rewrite(Program *program, const Image *image, Region region, PtxError *error)
{
    PtxModule *ptx = program->ptx =
        ptx_module_parse((const PtxText *)image->units, image->unit_count, error);
    RewriteOptions options = {region, program->key, program->checks};
    if (!ptx || !rewrite_module(&program->rewritten, ptx, image->unit_count, &options, error))
        return false;
    if (!places_init(&program->places,
                     &(PtxKernel){.functions = ptx->functions, ptx->function_count})) {
        snprintf(error->message, sizeof error->message, "it has more than %u instructions",
                 1U << PLACE_BITS);
        return false;
    }
    program->kernels = NEW_ARRAY(GpuKernel, ptx->function_count + 1);
    for (uint32_t at = 0; at < ptx->function_count; at++) {
        PtxFunction *function = ptx->functions[at];
        bool is_kernel = function->is_kernel && function->is_defined;
        Traits traits = is_kernel ? traits_of(function) : (Traits){0};
        program->kernels[at] =
            (GpuKernel){function->name,
                        program,
                        .function = function,
                        .caveat = is_kernel ? caveat_on(function, &traits, program->checks) : NULL,
                        .defines_unseen = !program->checks || traits.defines_global_unseen,
                        .has_open_depth = traits.has_open_depth,
                        .uses_heap = traits.uses_heap};
    }
    return true;
}

static Program *make(const Image *image, Region region, Program identity, PtxError *error)
{
    Program *program = NEW(Program);
    *program = identity;
    if (!rewrite(program, image, region, error)) {
        places_release(&program->places);
        rewritten_release(&program->rewritten);
        ptx_module_free(program->ptx);
        free(program);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    map_put(&programs, program->key, program);
    pthread_mutex_unlock(&lock);
    return program;
}

// The key comes from the text, so that the rewritten text is the same in every run.
Program *program_for(const Image *image, Region region, unsigned checks, PtxError *error)
{
    uint64_t hash = checks;
    for (size_t at = 0; at < image->unit_count; at++)
        hash = hash_bytes(image->units[at].text, image->units[at].size, hash);
    pthread_mutex_lock(&making);
    uint32_t key = (uint32_t)hash | 1;
    Program *program;
    while ((program = find(key)) && program->hash != hash)
        key += 2;
    if (!program)
        program = make(image, region, (Program){.hash = hash, .key = key, .checks = checks}, error);
    pthread_mutex_unlock(&making);
    return program;
}

Rewritten program_limit(const Program *program, Region region, const RegisterLimit *limits,
                        size_t count)
{
    Rewritten rewritten;
    PtxError error;
    rewrite_module(&rewritten, program->ptx, program->rewritten.unit_count,
                   &(RewriteOptions){region, program->key, program->checks, limits, count}, &error);
    return rewritten;
}

const Probe *program_probe(const Program *program, uint64_t index)
{
    return index < program->rewritten.probes.count ? &program->rewritten.probes.items[index] : NULL;
}

const Probe *program_find_probe(uint64_t number, Program **program)
{
    *program = find((uint32_t)(number >> 32));
    return *program ? program_probe(*program, (uint32_t)number) : NULL;
}

Place program_place(const Program *program, const PtxInstruction *instruction)
{
    const PtxFunction *function = instruction->function;
    return program->places.paths.items[function->index]->first_place +
           (Place)(instruction - function->instructions);
}

void program_note_launch(GpuKernel *kernel, const HostStack *stack)
{
    pthread_mutex_lock(&lock);
    kernel->launched = kernel->period != period || kernel->launched == stack ? stack : NULL;
    kernel->period = period;
    kernel->launch_number = ++last_launch;
    pthread_mutex_unlock(&lock);
}

void program_note_wait(CUstream stream)
{
    period++;
    if (stream)
        unfinished_settle_stream(stream);
    else
        unfinished_settle();
}

bool program_reaches(PtxFunction *kernel, const PtxFunction *function)
{
    PtxError error;
    const PtxKernel *reach = ptx_kernel(kernel, &error);
    for (uint32_t at = 0; reach && at < reach->function_count; at++)
        if (reach->functions[at] == function)
            return true;
    return false;
}

GpuKernel program_running_kernel(const Program *program, const PtxFunction *function)
{
    pthread_mutex_lock(&lock);
    GpuKernel best = program->kernels[function->index];
    for (uint32_t at = 0; at < program->ptx->function_count && !function->is_kernel; at++) {
        const GpuKernel *kernel = &program->kernels[at];
        if (kernel->launch_number > best.launch_number &&
            program_reaches(kernel->function, function))
            best = *kernel;
    }
    pthread_mutex_unlock(&lock);
    return best;
}
