// Writes a capture file: the magic, the version, and one zstd frame of records.
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "report/channel.h"
#include "reproducer/records.h"

typedef struct {
    FILE *file;
    ZSTD_CCtx *compressor;
    Fields fields;
    int error; // the first errno
} Writer;

static void put_plain(Writer *writer, const void *bytes, size_t size)
{
    if (!writer->error && fwrite(bytes, 1, size, writer->file) != size)
        writer->error = errno;
}

static void put_compressed(Writer *writer, const void *bytes, size_t size, ZSTD_EndDirective end)
{
    uint8_t room[16 << 10];
    ZSTD_inBuffer input = {bytes, size, 0};
    for (bool is_done = false; !is_done && !writer->error;) {
        ZSTD_outBuffer output = {room, sizeof room, 0};
        size_t left = ZSTD_compressStream2(writer->compressor, &output, &input, end);
        if (ZSTD_isError(left))
            writer->error = ENOMEM;
        put_plain(writer, room, output.pos);
        is_done = end == ZSTD_e_end ? left == 0 : input.pos == size;
    }
}

// Of the fields that have been passed since the last one.
static void put_record(Writer *writer, const char *tag)
{
    uint64_t size = htole64(writer->fields.output.count);
    put_compressed(writer, tag, TAG_BYTES, ZSTD_e_continue);
    put_compressed(writer, &size, sizeof size, ZSTD_e_continue);
    put_compressed(writer, writer->fields.output.items, writer->fields.output.count,
                   ZSTD_e_continue);
    writer->fields.output.count = 0;
}

#define PUT(writer, tag, pass, item) (pass(&(writer)->fields, item), put_record(writer, tag))

static void put_object(Writer *writer, SavedObject *object)
{
    PUT(writer, TAG_OBJECT, pass_object, object);
    FOR_EACH_ITEM(chunk, &object->chunks)
        PUT(writer, TAG_CHUNK, pass_chunk, chunk);
    FOR_EACH_ITEM(pool, &object->pools) {
        PUT(writer, TAG_POOL, pass_pool, pool);
        FOR_EACH_ITEM(piece, &pool->pieces)
            PUT(writer, TAG_PIECE, pass_piece, piece);
    }
}

static void put_records(Writer *writer, Reproducer *reproducer)
{
    PUT(writer, TAG_LAUNCH, pass_launch, reproducer);
    FOR_EACH_ITEM(unit, &reproducer->units)
        PUT(writer, TAG_UNIT, pass_unit, unit);
    FOR_EACH_ITEM(variable, &reproducer->variables)
        PUT(writer, TAG_VARIABLE, pass_variable, variable);
    FOR_EACH_ITEM(object, &reproducer->objects)
        put_object(writer, object);
    FOR_EACH_ITEM(range, &reproducer->host_ranges)
        PUT(writer, TAG_HOST_RANGE, pass_host_range, range);
    FOR_EACH_ITEM(cluster, &reproducer->only)
        PUT(writer, TAG_ONLY, pass_cluster, cluster);
    put_record(writer, TAG_END);
    put_compressed(writer, NULL, 0, ZSTD_e_end);
}

// Closes the file, and returns 0 or an errno.
static int write_file(FILE *file, Reproducer *reproducer)
{
    Writer writer = {file, ZSTD_createCCtx(), {.is_writing = true}};
    if (writer.compressor)
        ZSTD_CCtx_setParameter(writer.compressor, ZSTD_c_checksumFlag, 1);
    else
        writer.error = ENOMEM;
    uint64_t version = htole64(CAPTURE_VERSION);
    put_plain(&writer, CAPTURE_MAGIC, strlen(CAPTURE_MAGIC));
    put_plain(&writer, &version, sizeof version);
    put_records(&writer, reproducer);
    ZSTD_freeCCtx(writer.compressor);
    LIST_FREE(&writer.fields.output);
    return fclose(file) != 0 && !writer.error ? errno : writer.error;
}

const char *reproducer_save(Reproducer *reproducer, const char *folder)
{
    const char *stem = reproducer_file_stem(&reproducer->arena, reproducer->kernel), *path;
    FILE *file;
    unsigned number = 0;
    do {
        path = arena_format(&reproducer->arena, "%s/%s-%u.capture", folder, stem, ++number);
        file = fopen(path, "wxe");
    } while (!file && errno == EEXIST);
    int error = file ? write_file(file, reproducer) : errno;
    if (!error)
        return path;
    if (file)
        unlink(path);
    report_unsupported("cannot write %s: %s", path, strerror(error));
    return NULL;
}
