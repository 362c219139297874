// Reads a capture file. It may come from anyone, so nothing in it is trusted.
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zstd.h>

#include "reproducer/records.h"

#define DAMAGED(why) "it is damaged: " why

enum { MOST_THREADS = 1024, MOST_RESIDENT_BLOCKS = 1 << 16, MOST_CLUSTER_SIZE = 16 };

typedef struct {
    Reproducer *reproducer;
    FILE *file;
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer input;
    uint8_t room[16 << 10];
    bool has_frame_ended;
    uint64_t object_bytes; // of all that are live
} Reader;

// False if the frame is corrupt, or it or the file ends first.
static bool take(Reader *reader, void *bytes, size_t size)
{
    ZSTD_outBuffer output = {bytes, size, 0};
    while (output.pos < size && !reader->has_frame_ended) {
        if (reader->input.pos == reader->input.size)
            reader->input = (ZSTD_inBuffer){
                reader->room, fread(reader->room, 1, sizeof reader->room, reader->file), 0};
        size_t before = output.pos;
        size_t left = ZSTD_decompressStream(reader->decompressor, &output, &reader->input);
        reader->has_frame_ended = left == 0;
        if (ZSTD_isError(left) || (!reader->input.size && output.pos == before))
            return false;
    }
    return output.pos == size;
}

static bool lies_within(uint64_t start, uint64_t size, uint64_t outer_start, uint64_t outer_size)
{
    return start - outer_start <= outer_size && size <= outer_size - (start - outer_start);
}

#define LAST(list) ((list)->count ? &(list)->items[(list)->count - 1] : NULL)

// Each of these takes one record, and says whether it makes sense.

static bool take_launch(Reader *reader, Fields *fields)
{
    if (reader->reproducer->kernel)
        return false;
    pass_launch(fields, reader->reproducer);
    return reader->reproducer->kernel && reader->reproducer->finding;
}

static bool take_unit(Reader *reader, Fields *fields)
{
    PtxText unit = {0};
    pass_unit(fields, &unit);
    LIST_ADD(&reader->reproducer->units, unit);
    return unit.size;
}

static bool take_variable(Reader *reader, Fields *fields)
{
    SavedVariable variable = {0};
    pass_variable(fields, &variable);
    LIST_ADD(&reader->reproducer->variables, variable);
    return variable.name;
}

static bool take_object(Reader *reader, Fields *fields)
{
    const uint64_t most_bytes = UINT64_C(1) << 40, address_space = UINT64_C(1) << 57;
    SavedObject object = {0};
    pass_object(fields, &object);
    LIST_ADD(&reader->reproducer->objects, object);
    reader->object_bytes += object.is_freed ? 0 : object.size;
    return lies_within(object.address, object.size, 0, address_space) &&
           reader->object_bytes <= most_bytes;
}

static bool take_chunk(Reader *reader, Fields *fields)
{
    SavedObject *object = LAST(&reader->reproducer->objects);
    Chunk chunk = {0};
    pass_chunk(fields, &chunk);
    if (!object || object->is_freed)
        return false;
    LIST_ADD(&object->chunks, chunk);
    return chunk.length <= CHUNK_BYTES &&
           lies_within(chunk.offset, chunk.length, 0, object->size) &&
           (!chunk.bytes.size || chunk.bytes.size == chunk.length) &&
           (!chunk.defined.size || chunk.defined.size == (chunk.length + 7) / 8);
}

static bool take_pool(Reader *reader, Fields *fields)
{
    SavedObject *object = LAST(&reader->reproducer->objects);
    MemoryPool pool = {0};
    pass_pool(fields, &pool);
    if (object)
        LIST_ADD(&object->pools, pool);
    return object && lies_within(pool.address, pool.size, object->address, object->size);
}

static bool take_piece(Reader *reader, Fields *fields)
{
    SavedObject *object = LAST(&reader->reproducer->objects);
    MemoryPool *pool = object ? LAST(&object->pools) : NULL;
    PoolPiece piece = {0};
    pass_piece(fields, &piece);
    if (!pool)
        return false;
    PoolPiece before =
        pool->pieces.count ? pool->pieces.items[pool->pieces.count - 1] : (PoolPiece){0};
    bool is_in_order = before.address + before.size <= piece.address;
    LIST_ADD(&pool->pieces, piece);
    return is_in_order && lies_within(piece.address, piece.size, pool->address, pool->size);
}

static bool take_host_range(Reader *reader, Fields *fields)
{
    HostRange range = {0};
    pass_host_range(fields, &range);
    LIST_ADD(&reader->reproducer->host_ranges, range);
    return range.description;
}

static bool take_cluster(Reader *reader, Fields *fields)
{
    uint32_t cluster = 0;
    pass_cluster(fields, &cluster);
    ClusterList *only = &reader->reproducer->only;
    bool is_in_order = !only->count || only->items[only->count - 1] < cluster;
    LIST_ADD(only, cluster);
    return is_in_order;
}

static const struct {
    const char *tag;
    bool (*take)(Reader *reader, Fields *fields);
} records[] = {
    {TAG_LAUNCH, take_launch},         {TAG_UNIT, take_unit},    {TAG_VARIABLE, take_variable},
    {TAG_OBJECT, take_object},         {TAG_CHUNK, take_chunk},  {TAG_POOL, take_pool},
    {TAG_HOST_RANGE, take_host_range}, {TAG_ONLY, take_cluster}, {TAG_PIECE, take_piece},
};

static const char *take_record(Reader *reader, const char *tag, Blob payload)
{
    Fields fields = {.input = payload, .arena = &reader->reproducer->arena};
    for (size_t at = 0; at < COUNT_OF(records); at++)
        if (strcmp(tag, records[at].tag) == 0)
            return records[at].take(reader, &fields) && !fields.is_damaged
                       ? NULL
                       : arena_format(fields.arena, DAMAGED("a record %s is not valid"), tag);
    return (tag[0] >= 'a' && tag[0] <= 'z') || strcmp(tag, TAG_END) == 0
               ? NULL
               : "it has a record that this warpsan does not know; try a newer one";
}

static const char *take_records(Reader *reader)
{
    const char *cut_short = DAMAGED("it is cut short, or its bytes have changed");
    for (char tag[TAG_BYTES + 1] = ""; strcmp(tag, TAG_END) != 0;) {
        uint64_t size;
        if (!take(reader, tag, TAG_BYTES) || !take(reader, &size, sizeof size))
            return cut_short;
        uint8_t *payload = reproducer_buffer(reader->reproducer, le64toh(size));
        if (!payload)
            return "it is damaged, or holds more than 4 GiB or than there is memory for";
        if (!take(reader, payload, le64toh(size)))
            return cut_short;
        const char *objection = take_record(reader, tag, (Blob){payload, le64toh(size)});
        if (objection)
            return objection;
    }
    // Asking for more makes zstd verify the frame's checksum.
    return take(reader, &(char){0}, 1) || !reader->has_frame_ended ? cut_short : NULL;
}

static bool is_within(Dim3 size, Dim3 most)
{
    return size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z;
}

static bool is_possible(const Reproducer *reproducer)
{
    const Configuration *launch = &reproducer->configuration;
    Dim3 grid = launch->grid, cluster = launch->cluster;
    const uint32_t *last = LAST(&reproducer->only);
    return is_within(grid, (Dim3){INT32_MAX, UINT16_MAX, UINT16_MAX}) &&
           is_within(launch->block, (Dim3){MOST_THREADS, MOST_THREADS, MOST_THREADS}) &&
           dim3_volume(launch->block) <= MOST_THREADS && is_within(cluster, grid) &&
           dim3_volume(cluster) <= MOST_CLUSTER_SIZE && grid.x % cluster.x == 0 &&
           grid.y % cluster.y == 0 && grid.z % cluster.z == 0 && launch->multiprocessors &&
           launch->resident_blocks <= MOST_RESIDENT_BLOCKS &&
           (!last || *last < dim3_volume(grid) / dim3_volume(cluster));
}

static const char *take_file(Reader *reader)
{
    Reproducer *reproducer = reader->reproducer;
    struct {
        char magic[sizeof CAPTURE_MAGIC - 1];
        uint64_t version;
    } head;
    if (fread(&head, sizeof head, 1, reader->file) != 1 ||
        memcmp(head.magic, CAPTURE_MAGIC, sizeof head.magic) != 0)
        return "it is no file that --capture wrote";
    if (le64toh(head.version) > CAPTURE_VERSION)
        return arena_format(&reproducer->arena,
                            "a newer warpsan wrote it, in version %" PRIu64 " of the format",
                            le64toh(head.version));
    const char *objection = take_records(reader);
    if (objection)
        return objection;
    if (!reproducer->kernel || !reproducer->units.count)
        return DAMAGED("it lacks the launch or its PTX");
    return is_possible(reproducer) ? NULL : DAMAGED("no device could run its launch");
}

const char *reproducer_load(Reproducer *reproducer, const char *path)
{
    Reader reader = {reproducer, fopen(path, "re")};
    if (!reader.file)
        return strerror(errno);
    reader.decompressor = ZSTD_createDCtx();
    const char *objection = reader.decompressor ? take_file(&reader) : strerror(ENOMEM);
    if (ferror(reader.file))
        objection = strerror(errno);
    ZSTD_freeDCtx(reader.decompressor);
    fclose(reader.file);
    return objection;
}
