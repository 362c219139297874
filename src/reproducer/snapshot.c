// Follows pointers as a conservative collector does: any word that could be one counts.
#include "reproducer/snapshot.h"

#include <pthread.h>
#include <string.h>

#include "base/map.h"
#include "base/settings.h"
#include "report/channel.h"

struct Snapshot {
    Reproducer reproducer;
    const MemoryView *memory;
    pthread_mutex_t lock;
    Map known;     // objects and variables; the values mean nothing
    size_t copied; // the objects before this one have their contents
    bool is_too_large, uses_textures;
    uint8_t bytes[CHUNK_BYTES], defined[CHUNK_BYTES / 8];
};

static bool is_new(Snapshot *snapshot, uint64_t key)
{
    bool was_known = map_get(&snapshot->known, key);
    if (!was_known)
        map_put(&snapshot->known, key, snapshot);
    return !was_known;
}

static void follow(Snapshot *snapshot, uint64_t address)
{
    enum { LOWEST_BITS = 16, HIGHEST_BITS = 48 };
    SavedObject object = {0};
    if (!(address >> LOWEST_BITS) || address >> HIGHEST_BITS ||
        !snapshot->memory->find(address, &object) ||
        !is_new(snapshot, scramble(object.address) + object.is_freed))
        return;
    if (object.name)
        object.name = arena_string(&snapshot->reproducer.arena, object.name, strlen(object.name));
    if (!object.is_freed && snapshot->memory->list_pools)
        snapshot->memory->list_pools(&object);
    LIST_ADD(&snapshot->reproducer.objects, object);
}

static void follow_words(Snapshot *snapshot, const uint8_t *bytes, uint64_t size, unsigned step)
{
    for (uint64_t at = 0, word; at + sizeof word <= size; at += step) {
        memcpy(&word, bytes + at, sizeof word);
        follow(snapshot, word);
    }
}

// Empty if every byte is `usual`.
static Blob keep(Snapshot *snapshot, const uint8_t *bytes, uint64_t size, uint8_t usual)
{
    if (bytes[0] == usual && memcmp(bytes, bytes + 1, size - 1) == 0)
        return (Blob){0};
    uint8_t *copy = reproducer_buffer(&snapshot->reproducer, size);
    snapshot->is_too_large |= !copy;
    return copy ? (Blob){memcpy(copy, bytes, size), size} : (Blob){0};
}

// The list of objects grows meanwhile, so this one is known by its index.
static void copy_chunk(Snapshot *snapshot, size_t index, uint64_t offset)
{
    SavedObject *object = &snapshot->reproducer.objects.items[index];
    uint64_t length = LESSER(object->size - offset, CHUNK_BYTES), mask_size = (length + 7) / 8;
    memset(snapshot->defined, UINT8_MAX, mask_size);
    if (!snapshot->memory->read(object, offset, length, snapshot->bytes, snapshot->defined))
        return;
    Chunk chunk = {offset, length, keep(snapshot, snapshot->bytes, length, 0),
                   keep(snapshot, snapshot->defined, mask_size, UINT8_MAX)};
    LIST_ADD(&object->chunks, chunk);
    follow_words(snapshot, chunk.bytes.bytes, chunk.bytes.size, sizeof(uint64_t));
}

static void copy_objects(Snapshot *snapshot)
{
    if (!snapshot->reproducer.objects.items)
        return;
    for (; snapshot->copied < snapshot->reproducer.objects.count; snapshot->copied++) {
        const SavedObject *object = &snapshot->reproducer.objects.items[snapshot->copied];
        uint64_t size = object->is_freed ? 0 : object->size;
        for (uint64_t offset = 0; offset < size && !snapshot->is_too_large; offset += CHUNK_BYTES)
            copy_chunk(snapshot, snapshot->copied, offset);
    }
}

static void follow_variables(Snapshot *snapshot, const PtxFunction *function)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        snapshot->uses_textures |=
            ptx_row(function->instructions[at].opcode)->family == PTX_SAMPLES;
        for (uint32_t leaf = ptx_leaves(&function->instructions[at], leaves); leaf-- > 0;) {
            const PtxVariable *variable = leaves[leaf]->variable;
            if (leaves[leaf]->kind != PTX_OPERAND_VARIABLE || !variable->address ||
                !is_new(snapshot, (uintptr_t)variable))
                continue;
            LIST_ADD(&snapshot->reproducer.variables,
                     (SavedVariable){variable->name, variable->index, variable->address});
            follow(snapshot, variable->address);
        }
    }
}

Snapshot *snapshot_take(PtxFunction *kernel, Configuration configuration, const uint8_t *arguments,
                        const MemoryView *memory)
{
    const Settings *chosen = settings();
    PtxError error;
    const PtxKernel *reach = chosen->capture_folder ? ptx_kernel(kernel, &error) : NULL;
    if (!reach)
        return NULL;
    Snapshot *snapshot = NEW(Snapshot);
    snapshot->memory = memory;
    pthread_mutex_init(&snapshot->lock, NULL);
    Reproducer *reproducer = &snapshot->reproducer;
    *reproducer = (Reproducer){.kernel = kernel->name,
                               .configuration = configuration,
                               .module_number = kernel->module->number,
                               .strict = chosen->strict,
                               .keep_going = chosen->keep_going,
                               .seed = chosen->seed,
                               .timeout = chosen->timeout};
    uint32_t size = kernel->parameter_size;
    if (size)
        reproducer->arguments = (Blob){arena_copy(&reproducer->arena, arguments, size), size};
    for (size_t unit = 0; unit < ptx_unit_count(kernel->module); unit++)
        LIST_ADD(&reproducer->units, ptx_unit_text(kernel->module, unit));

    follow_words(snapshot, arguments, size, 1);
    for (uint32_t at = 0; at < reach->function_count; at++)
        follow_variables(snapshot, reach->functions[at]);
    copy_objects(snapshot);
    report_take_novelty();
    return snapshot;
}

void snapshot_extend(Snapshot *snapshot, uint64_t address)
{
    pthread_mutex_lock(&snapshot->lock);
    follow(snapshot, address);
    copy_objects(snapshot);
    pthread_mutex_unlock(&snapshot->lock);
}

static void save(Snapshot *snapshot)
{
    Reproducer *reproducer = &snapshot->reproducer;
    if (snapshot->is_too_large) {
        report_unsupported("cannot capture the launch of `%s`: it can reach more than 4 GiB of "
                           "data, or than there is memory for; try a smaller input",
                           reproducer->kernel);
        return;
    }
    if (snapshot->uses_textures) {
        report_unsupported(
            "cannot capture the launch of `%s`: a capture holds no textures or surfaces",
            reproducer->kernel);
        return;
    }
    reproducer->host_ranges = describe_host_ranges();
    const char *path = reproducer_save(reproducer, settings()->capture_folder);
    if (path)
        report_notice("`warpsan replay` can run this launch of `%s` again from %s",
                      reproducer->kernel, path);
}

void snapshot_conclude(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    snapshot->reproducer.finding = report_take_novelty();
    if (snapshot->reproducer.finding)
        save(snapshot);
    reproducer_release(&snapshot->reproducer);
    map_release(&snapshot->known);
    free(snapshot);
}
