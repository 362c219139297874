// Puts a reproducer's module and memory back as they were, and hands the launch to the engine.
#include "device/replay.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "base/reserve.h"
#include "base/settings.h"
#include "device/shrink.h"
#include "memory/layout.h"
#include "report/channel.h"
#include "reproducer/snapshot.h"

enum { MOST_SHARED_BYTES = 227 << 10 };

static Heap heap;

static void restore_chunk(Allocation *allocation, const Chunk *chunk)
{
    if (chunk->bytes.size)
        memcpy(allocation->bytes + chunk->offset, chunk->bytes.bytes, chunk->length);
    if (!chunk->defined.size)
        byte_set_add(&allocation->defined, chunk->offset, chunk->length);
    for (uint64_t at = 0; chunk->defined.size && at < chunk->length; at++)
        if (chunk->defined.bytes[at / 8] >> at % 8 & 1)
            byte_set_add(&allocation->defined, chunk->offset + at, 1);
}

static bool restore_object(const SavedObject *object)
{
    Allocation *allocation = allocation_restore(&(Allocation){.kind = object->kind,
                                                              .address = object->address,
                                                              .size = object->size,
                                                              .is_freed = object->is_freed},
                                                object->reach_start, object->reach_end);
    if (!allocation)
        return false;
    allocation->heap = object->kind == ALLOCATION_HEAP ? &heap : NULL;
    if (object->name)
        allocation_set_name(allocation, object->name);
    FOR_EACH_ITEM(chunk, &object->chunks)
        restore_chunk(allocation, chunk);
    byte_set_settle(&allocation->defined);
    FOR_EACH_ITEM(pool, &object->pools) {
        uint64_t handle = pools_add(allocation, pool->address, pool->size);
        FOR_EACH_ITEM(piece, &pool->pieces)
            pools_add_piece(handle, *piece);
    }
    return true;
}

// Of two at one address, the live one comes last and is the one that is found.
static int compare_objects(const void *left, const void *right)
{
    const SavedObject *one = left, *other = right;
    if (one->address != other->address)
        return one->address < other->address ? -1 : 1;
    return other->is_freed - one->is_freed;
}

static bool restore_memory(Reproducer *reproducer)
{
    if (reproducer->objects.count)
        qsort(reproducer->objects.items, reproducer->objects.count, sizeof(SavedObject),
              compare_objects);
    FOR_EACH_ITEM(object, &reproducer->objects)
        if (!restore_object(object))
            return false;
    describe_assume_host(&reproducer->host_ranges);
    heap.in_use = reproducer->configuration.heap_in_use;
    return true;
}

static bool restore_variable(const PtxModule *module, const SavedVariable *saved)
{
    PtxVariable *variable =
        saved->index < module->variable_count ? module->variables[saved->index] : NULL;
    if (!variable || strcmp(variable->name, saved->name) != 0)
        variable = ptx_find_variable(module, saved->name);
    if (variable)
        variable->address = saved->address;
    return variable;
}

// Returns what is wrong, or NULL.
static const char *restore_kernel(Reproducer *reproducer, PtxModule **module, PtxFunction **kernel)
{
    PtxError error;
    *module = ptx_module_parse(reproducer->units.items, reproducer->units.count, &error);
    *kernel = *module ? ptx_find_function(*module, reproducer->kernel) : NULL;
    if (*module && (!*kernel || !(*kernel)->is_kernel || !(*kernel)->is_defined))
        return "it is damaged: its PTX lacks its kernel";
    const PtxKernel *reach = *module ? ptx_kernel(*kernel, &error) : NULL;
    if (!reach)
        return arena_format(&reproducer->arena, "its PTX cannot be read: %s", error.message);
    (*module)->number = reproducer->module_number;
    if (reproducer->arguments.size != (*kernel)->parameter_size ||
        (uint64_t)reach->static_shared_size + reproducer->configuration.dynamic_shared_size >
            MOST_SHARED_BYTES)
        return "it is damaged: its launch does not suit its kernel";
    FOR_EACH_ITEM(variable, &reproducer->variables)
        if (!restore_variable(*module, variable))
            return "it is damaged: its PTX lacks one of its variables";
    return NULL;
}

// What the command line asks for goes first.
static void adopt_settings(const Reproducer *reproducer)
{
    Settings *chosen = settings();
    chosen->strict |= reproducer->strict;
    chosen->keep_going |= reproducer->keep_going;
    chosen->seed = chosen->seed ? chosen->seed : reproducer->seed;
    chosen->timeout = chosen->timeout ? chosen->timeout : reproducer->timeout;
}

// No host will ever write what a kernel polls.
static bool host_is_waiting(void)
{
    return true;
}

static Launch launch_of(Reproducer *reproducer, PtxFunction *kernel)
{
    const Configuration *saved = &reproducer->configuration;
    const uint8_t *arguments =
        arena_copy(&reproducer->arena, reproducer->arguments.bytes, kernel->parameter_size);
    return (Launch){.kernel = kernel,
                    .grid = saved->grid,
                    .block = saved->block,
                    .cluster = saved->cluster,
                    .dynamic_shared_size = saved->dynamic_shared_size,
                    .arguments = arguments,
                    .is_cooperative = saved->is_cooperative,
                    .multiprocessors = saved->multiprocessors,
                    .resident_blocks = saved->resident_blocks,
                    .heap = &heap,
                    .heap_limit = saved->heap_limit,
                    .host_is_waiting = host_is_waiting};
}

static void save_shrunk(Reproducer *reproducer, const char *original)
{
    const char *folder = settings()->capture_folder;
    if (!folder)
        folder = dirname(arena_format(&reproducer->arena, "%s", original));
    const char *path = reproducer_save(reproducer, folder);
    if (path)
        report_notice("the smaller launch is saved in %s", path);
}

static void run(Reproducer *reproducer, Launch launch)
{
    launch.only_clusters = reproducer->only.items;
    launch.only_cluster_count = (uint32_t)reproducer->only.count;
    if (reproducer->only.count)
        report_notice("running %" PRIu64 " of the %" PRIu64 " blocks of `%s`",
                      reproducer->only.count * dim3_volume(launch.cluster),
                      dim3_volume(launch.grid), reproducer->kernel);
    dump_ptx(launch.kernel);
    cpu_run(&launch);
    cpu_flush_output();
    if (!report_has_found(reproducer->finding))
        report_notice("the launch was captured for a finding (%s) that this replay does not show; "
                      "one that depends on the schedule may need --jobs 1 or another --seed",
                      reproducer->finding);
}

void replay_file(const char *path, bool shrinks)
{
    Reproducer reproducer = {0};
    PtxModule *module = NULL;
    PtxFunction *kernel = NULL;
    report_cuda_used();
    const char *objection = reproducer_load(&reproducer, path);
    if (!objection)
        objection = restore_kernel(&reproducer, &module, &kernel);
    if (!objection &&
        (!layout() || !restore_memory(&reproducer) || !reserve_start(settings()->jobs)))
        objection = "there is no room for its memory";
    if (objection) {
        report_unsupported("cannot replay %s: %s", path, objection);
    } else if (kernel) {
        adopt_settings(&reproducer);
        Launch launch = launch_of(&reproducer, kernel);
        if (shrinks && shrink_launch(&launch, reproducer.finding, &reproducer.only))
            save_shrunk(&reproducer, path);
        run(&reproducer, launch);
    }
    if (module) {
        cpu_forget(module);
        ptx_module_free(module);
    }
    reproducer_release(&reproducer);
}
