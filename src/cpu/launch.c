// Sets a launch up, runs it on the pool, and clears up after it.
#include <fenv.h>
#include <inttypes.h>
#include <string.h>

#include "base/reserve.h"
#include "base/settings.h"
#include "check/caller.h"
#include "check/dialect.h"
#include "cpu/cluster.h"
#include "cpu/frame.h"
#include "cpu/heap.h"
#include "cpu/pace.h"
#include "cpu/pool.h"
#include "cpu/print.h"
#include "cpu/schedule.h"
#include "cpu/specials.h"
#include "cpu/stall.h"
#include "cpu/trace.h"
#include "cpu/warp.h"
#include "report/channel.h"

typedef struct {
    Grid grid;
    Stall stall;
    Garbage garbage;
    Pace pace;
    Tracer tracer;
    bool is_traced;
    Worker **workers; // NULL for those that came too late
} Running;

static uint64_t device_time;

// It becomes one more array, after the others (PTX ISA 10.29).
static void reserve_shared_memory(Grid *grid)
{
    static const PtxVariable reserved = {
        .name = "reserved by CUDA", .space = PTX_SPACE_SHARED, .size = 1024};
    unsigned number = 1;
    while (number < MOST_SHARED_ARRAYS && grid->arrays[number].variable)
        number++;
    if (grid->arrays[number].variable)
        return;
    uint32_t offset = (uint32_t)align_up(grid->shared_size, LINE_BYTES);
    grid->arrays[number] = (SharedArray){&reserved, offset, (uint32_t)reserved.size};
    grid->reserved_shared = shared_address(number, offset);
    grid->shared_size = offset + (uint32_t)reserved.size;
}

static void list_shared_arrays(Grid *grid)
{
    const PtxKernel *kernel = grid->program->kernel;
    for (uint32_t at = 0; at < kernel->shared_count; at++) {
        const PtxSharedVariable *shared = &kernel->shared[at];
        SharedArray *array = &grid->arrays[shared_array_number(kernel, at)];
        uint32_t size = shared->variable->is_dynamic ? grid->launch->dynamic_shared_size
                                                     : (uint32_t)shared->variable->size;
        if (!array->variable)
            *array = (SharedArray){shared->variable, shared->offset};
        array->size = shared->offset + size - array->offset;
    }
    grid->shared_size = kernel->dynamic_shared_offset + grid->launch->dynamic_shared_size;
    if (specials_include(grid->program, PTX_SPECIAL_RESERVED_SMEM_OFFSET_1))
        reserve_shared_memory(grid);
}

// An argument that is no pointer may be an offset from a pointer that the analysis missed.
static void list_writable_allocations(Grid *grid)
{
    const Launch *launch = grid->launch;
    grid->writes_anywhere = grid->program->writes_anywhere;
    FOR_EACH_ITEM(base, &grid->program->written) {
        uint64_t address = base->variable->address,
                 offset = (uint64_t)base->variable->offset + base->offset;
        if (base->variable->space == PTX_SPACE_PARAM &&
            offset + sizeof address <= launch->kernel->parameter_size)
            memcpy(&address, launch->arguments + offset, sizeof address);
        const Allocation *allocation = allocation_near(address);
        if (allocation)
            LIST_ADD(&grid->writable, allocation);
    }
    grid->writes_anywhere |= grid->program->written.count && !grid->writable.count;
}

static void prepare(Grid *grid, const Launch *launch, Program *program)
{
    static uint32_t launches;
    const Settings *chosen = settings();
    grid->launch = launch;
    grid->program = program;
    grid->layout = layout();
    grid->checks_races = chosen->check_races && !launch->is_unselected;
    grid->checks_sync = chosen->check_sync && !launch->is_unselected;
    grid->checks_init = chosen->check_init && !launch->is_unselected;
    grid->keeps_going = chosen->keep_going;
    grid->seed = chosen->seed;
    grid->generation = launches++ % ((1U << GENERATION_BITS) - 1) + 1;
    grid->thread_count = (uint32_t)dim3_volume(launch->block);
    grid->warp_count = (grid->thread_count + WARP_SIZE - 1) / WARP_SIZE;
    grid->cluster_size = (uint32_t)dim3_volume(launch->cluster);
    grid->cluster_count = (uint32_t)(dim3_volume(launch->grid) / grid->cluster_size);
    if (launch->only_cluster_count)
        grid->cluster_count = launch->only_cluster_count;
    grid->inquiry = (Inquiry){.kernel = launch->kernel,
                              .grid = launch->grid,
                              .block = launch->block,
                              .cluster = launch->cluster,
                              .arguments = launch->arguments,
                              .launched = launch->launched,
                              .places = &program->places,
                              .races_by_design = dialect_races_by_design(launch->kernel),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    grid->order.strict = chosen->strict;
    grid->order.has_signals = program->synchronizes;
    grid->order.has_narrow_scopes = program->has_narrow_scopes;
    grid->order.cluster_size = grid->cluster_size;
    list_shared_arrays(grid);
    list_writable_allocations(grid);
    if (launch->is_cooperative) {
        enum { WORKSPACE_BYTES = 64 };
        grid->workspace =
            allocation_create(ALLOCATION_VARIABLE, WORKSPACE_BYTES, (Actor){launch->launched});
        LIST_ADD(&grid->writable, grid->workspace);
    }
    if (reserve_is_short() || (launch->is_cooperative && !grid->workspace))
        grid->outcome = LAUNCH_OUT_OF_MEMORY;
    else
        specials_fill_launch(grid);
}

static void release_frames(Worker *worker)
{
    for (uint32_t at = 0; at < worker->grid->program->kernel->function_count; at++) {
        for (Frame *frame = worker->free_frames[at], *next; frame; frame = next) {
            next = frame->caller;
            frame_free(frame);
        }
    }
    free(worker->free_frames);
}

// The running op is the worker's last, so the reserve has to last only until its end.
static void stop_for_memory(void *worker)
{
    worker_fail(worker, LAUNCH_OUT_OF_MEMORY);
}

static void work(unsigned index, void *argument)
{
    Running *running = argument;
    Grid *grid = &running->grid;
    Worker *worker = running->workers[index] = allocate_aligned(sizeof *worker);
    worker->grid = grid;
    worker->tracer = running->is_traced ? &running->tracer : NULL;
    worker->registers.banks[BANK_CONSTANT] = grid->program->constants - BANK_CONSTANT;
    worker->random = scramble(scramble(grid->seed) + index);
    worker->time = device_time;
    worker->counts_instructions = settings()->counts_instructions;
    worker->witness.inquiry = &grid->inquiry;
    worker->free_frames = NEW_ARRAY(Frame *, grid->program->kernel->function_count);

    // Threads inherit the program's rounding mode, and any flushing of subnormals.
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    heap_join(worker);
    reserve_set_alarm(stop_for_memory, worker);
    if (!reserve_renew())
        stop_for_memory(worker);
    schedule_run(worker);
    reserve_set_alarm(NULL, NULL);
    fesetenv(&environment);

    FOR_EACH_ITEM(cluster, &worker->spare)
        cluster_free(worker, *cluster);
    LIST_FREE(&worker->spare);
    LIST_FREE(&worker->resident);
    release_frames(worker);
    map_release(&worker->paths);
    sources_release(&worker->sources);
    witness_leave(&worker->witness);
    heap_leave(worker);
}

// What has to wait until no worker runs.
static void dismiss(Worker *worker)
{
    FOR_EACH_ENTRY(entry, &worker->written) {
        byte_set_settle(&((Allocation *)entry->value)->defined);
        allocation_trim_shadow(entry->value);
    }
    device_time = GREATER(device_time, worker->time);
    worker->grid->instructions += worker->instructions;
    map_release(&worker->written);
    arena_release(&worker->log_arena);
    free(worker);
}

static void conclude(Grid *grid)
{
    inquiry_close(&grid->inquiry);
    for (unsigned shard = 0; grid->program->synchronizes && shard < RELEASE_SHARDS; shard++)
        releases_clear(&grid->order.global[shard]);
    if (grid->workspace)
        allocation_free(grid->workspace, grid->workspace->allocated);
    if (grid->order.out_of_time)
        report_dropped_check("race", "a block synchronized more than four billion times");
    if (settings()->counts_instructions)
        report_notice("launch %u, of `%s`, ran %" PRIu64 " thread-instructions", grid->generation,
                      grid->launch->kernel->name, grid->instructions);
    LIST_FREE(&grid->writable);
}

static LaunchOutcome run(const Launch *launch)
{
    Program *program = program_of(launch->kernel);
    if (!program)
        return reserve_is_short() ? LAUNCH_OUT_OF_MEMORY : LAUNCH_UNSUPPORTED;
    if (dim3_volume(launch->grid) > 1U << BLOCK_BITS ||
        dim3_volume(launch->cluster) > MOST_CLUSTER_BLOCKS) {
        report_unsupported("the CPU engine runs at most %u blocks in a launch and %d in a cluster; "
                           "launch `%s` with fewer",
                           1U << BLOCK_BITS, MOST_CLUSTER_BLOCKS, launch->kernel->name);
        return LAUNCH_UNSUPPORTED;
    }
    Running running = {.stall.lock = PTHREAD_MUTEX_INITIALIZER, .garbage = NO_GARBAGE};
    running.grid.garbage = &running.garbage;
    running.grid.stall = &running.stall;
    running.grid.pace = pace_begin(&running.pace, launch->is_child) ? &running.pace : NULL;
    running.is_traced = trace_begin(&running.tracer, launch);
    prepare(&running.grid, launch, program);
    unsigned count = LESSER(settings()->jobs, running.grid.cluster_count);
    running.workers = NEW_ARRAY(Worker *, count);
    pool_run(count, work, &running);
    for (unsigned index = 0; index < count; index++)
        if (running.workers[index])
            dismiss(running.workers[index]);
    free(running.workers);
    LIST_FREE(&running.garbage.workers);
    pace_end(&running.pace);
    if (running.is_traced)
        report_flush_trace();
    conclude(&running.grid);
    return running.grid.outcome;
}

LaunchOutcome cpu_run(const Launch *launch)
{
    LaunchOutcome outcome = reserve_renew() ? run(launch) : LAUNCH_OUT_OF_MEMORY;
    if (outcome == LAUNCH_OUT_OF_MEMORY)
        no_memory_to("check a launch of `%s`", launch->kernel->name);
    if (outcome == LAUNCH_UNSUPPORTED || outcome == LAUNCH_OUT_OF_MEMORY || launch->is_unselected)
        report_unchecked_launch(launch->kernel->name);
    else
        report_checked_launch();
    return outcome;
}

void cpu_forget(PtxModule *module)
{
    for (uint32_t at = 0; at < module->function_count; at++) {
        if (module->functions[at]->engine_state)
            program_free(module->functions[at]->engine_state);
        module->functions[at]->engine_state = NULL;
    }
}

void cpu_after_fork(void)
{
    pool_after_fork();
    print_after_fork();
}
