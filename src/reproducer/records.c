// The fields of each record, in the order of the file.
#include "reproducer/records.h"

#include <endian.h>
#include <string.h>

static void put_bytes(Fields *fields, const void *bytes, size_t size)
{
    if (fields->output.count + size > fields->output.capacity) {
        fields->output.capacity = 2 * fields->output.count + size;
        fields->output.items = reallocate(fields->output.items, fields->output.capacity);
    }
    if (bytes && size)
        memcpy(fields->output.items + fields->output.count, bytes, size);
    fields->output.count += size;
}

static Blob take_bytes(Fields *fields, uint64_t size)
{
    fields->is_damaged |= size > fields->input.size;
    if (fields->is_damaged || !size)
        return (Blob){0};
    Blob taken = {fields->input.bytes, size};
    fields->input = (Blob){taken.bytes + size, fields->input.size - size};
    return taken;
}

// Writes `value` and returns it, or returns the value that is read. The fields that an older
// release did not write read as zero.
static uint64_t pass_number(Fields *fields, uint64_t value, uint64_t most)
{
    uint64_t stored = fields->is_writing ? htole64(value) : 0;
    Blob taken = take_bytes(fields, fields->input.size ? sizeof stored : 0);
    if (fields->is_writing)
        put_bytes(fields, &stored, sizeof stored);
    else if (taken.size)
        memcpy(&stored, taken.bytes, sizeof stored);
    fields->is_damaged |= le64toh(stored) > most;
    return fields->is_damaged ? 0 : le64toh(stored);
}

#define PASS(fields, field) ((field) = (typeof(field))pass_number(fields, field, (typeof(field))-1))

static void pass_blob(Fields *fields, Blob *blob)
{
    uint64_t size = pass_number(fields, blob->size, UINT64_MAX);
    if (fields->is_writing)
        put_bytes(fields, blob->bytes, size);
    else
        *blob = take_bytes(fields, size);
}

// An empty text is NULL.
static void pass_text(Fields *fields, const char **text)
{
    enum { LONGEST_TEXT = 1 << 20 };
    Blob blob = {(const uint8_t *)*text, *text ? strlen(*text) : 0};
    pass_blob(fields, &blob);
    fields->is_damaged |= blob.size > LONGEST_TEXT;
    if (!fields->is_writing && !fields->is_damaged && blob.size)
        *text = arena_string(fields->arena, (const char *)blob.bytes, blob.size);
}

static void pass_dimensions(Fields *fields, Dim3 *size)
{
    PASS(fields, size->x);
    PASS(fields, size->y);
    PASS(fields, size->z);
}

void pass_launch(Fields *fields, Reproducer *reproducer)
{
    Configuration *configuration = &reproducer->configuration;
    pass_text(fields, &reproducer->kernel);
    pass_text(fields, &reproducer->finding);
    pass_blob(fields, &reproducer->arguments);
    pass_dimensions(fields, &configuration->grid);
    pass_dimensions(fields, &configuration->block);
    pass_dimensions(fields, &configuration->cluster);
    PASS(fields, configuration->dynamic_shared_size);
    PASS(fields, configuration->is_cooperative);
    PASS(fields, configuration->multiprocessors);
    PASS(fields, configuration->resident_blocks);
    PASS(fields, configuration->heap_limit);
    PASS(fields, configuration->heap_in_use);
    PASS(fields, reproducer->strict);
    PASS(fields, reproducer->keep_going);
    PASS(fields, reproducer->seed);
    PASS(fields, reproducer->timeout);
    PASS(fields, reproducer->module_number);
}

void pass_unit(Fields *fields, PtxText *unit)
{
    Blob blob = {(const uint8_t *)unit->text, unit->size};
    pass_blob(fields, &blob);
    *unit = (PtxText){(const char *)blob.bytes, blob.size};
}

void pass_variable(Fields *fields, SavedVariable *variable)
{
    pass_text(fields, &variable->name);
    PASS(fields, variable->index);
    PASS(fields, variable->address);
}

static void pass_kind(Fields *fields, AllocationKind *kind)
{
    static const AllocationKind by_number[] = {
        ALLOCATION_DEVICE,   ALLOCATION_MANAGED,  ALLOCATION_PINNED, ALLOCATION_REGISTERED,
        ALLOCATION_VARIABLE, ALLOCATION_CONSTANT, ALLOCATION_HEAP};
    size_t number = COUNT_OF(by_number) - 1;
    while (number && by_number[number] != *kind)
        number--;
    *kind = by_number[pass_number(fields, number, COUNT_OF(by_number) - 1)];
}

void pass_object(Fields *fields, SavedObject *object)
{
    pass_kind(fields, &object->kind);
    PASS(fields, object->address);
    PASS(fields, object->size);
    PASS(fields, object->reach_start);
    PASS(fields, object->reach_end);
    PASS(fields, object->is_freed);
    pass_text(fields, &object->name);
}

void pass_chunk(Fields *fields, Chunk *chunk)
{
    PASS(fields, chunk->offset);
    PASS(fields, chunk->length);
    pass_blob(fields, &chunk->bytes);
    pass_blob(fields, &chunk->defined);
}

void pass_pool(Fields *fields, MemoryPool *pool)
{
    PASS(fields, pool->address);
    PASS(fields, pool->size);
}

void pass_piece(Fields *fields, PoolPiece *piece)
{
    PASS(fields, piece->address);
    PASS(fields, piece->size);
    PASS(fields, piece->is_freed);
}

void pass_host_range(Fields *fields, HostRange *range)
{
    PASS(fields, range->start);
    PASS(fields, range->end);
    pass_text(fields, &range->description);
}

void pass_cluster(Fields *fields, uint32_t *cluster)
{
    PASS(fields, *cluster);
}
