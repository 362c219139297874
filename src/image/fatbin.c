// Fatbins: a header, then entries of PTX or machine code for several architectures.
#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/reserve.h"
#include "image/reader.h"

enum { FATBIN_HEADER_SIZE = 16, ENTRY_HEADER_SIZE = 64 };
enum { KIND_PTX = 1, KIND_CUBIN = 2 };
enum { PACKED_LZ4 = 0x2000, PACKED_ZSTD = 0x8000 };
enum { FOR_ARCHITECTURE = 0x100000, FOR_FAMILY = 0x200000 }; // as in sm_90a and sm_100f

typedef struct {
    size_t offset;
    uint32_t kind, architecture;
    uint64_t flags, packed_size, unpacked_size;
    Bytes payload;
} Entry;

static bool read_entry(ImageReader *reader, Bytes fatbin, size_t offset, Entry *entry)
{
    if (!bytes_hold(fatbin, offset, ENTRY_HEADER_SIZE))
        return image_damaged(reader, "the fatbin ends inside the entry at byte %zu", offset);
    uint64_t header_size = bytes_number(fatbin, offset + 4, 4);
    uint64_t size = bytes_number(fatbin, offset + 8, 8);
    if (header_size < ENTRY_HEADER_SIZE || !bytes_hold(fatbin, offset + header_size, size))
        return image_damaged(reader, "the entry at byte %zu does not fit in its fatbin", offset);
    *entry = (Entry){.offset = offset,
                     .kind = (uint32_t)bytes_number(fatbin, offset, 2),
                     .packed_size = bytes_number(fatbin, offset + 16, 4),
                     .architecture = (uint32_t)bytes_number(fatbin, offset + 28, 4),
                     .flags = bytes_number(fatbin, offset + 40, 8),
                     .unpacked_size = bytes_number(fatbin, offset + 56, 8),
                     .payload = {fatbin.start + offset + header_size, size}};
    return true;
}

static bool decompress(const Entry *entry, char *target)
{
    const char *source = (const char *)entry->payload.start;
    size_t size = entry->unpacked_size;
    if (!(entry->flags & PACKED_ZSTD))
        return LZ4_decompress_safe(source, target, (int)entry->packed_size, (int)size) == (int)size;
    size_t result = ZSTD_decompress(target, size, source, entry->packed_size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        reserve_note_shortage();
    return result == size;
}

static bool use_contents(ImageReader *reader, const Entry *entry, Bytes contents)
{
    size_t size;
    if (entry->kind == KIND_CUBIN)
        return image_read_cubin(reader, contents, &size);
    const char *text = (const char *)contents.start;
    size = strnlen(text, contents.size);
    if (!reserve_has_room(size))
        return image_too_large(reader, "the PTX");
    LIST_ADD(&reader->units, (ImageUnit){arena_string(&reader->image.arena, text, size), size});
    return true;
}

static bool use_entry(ImageReader *reader, const Entry *entry)
{
    if (!(entry->flags & (PACKED_LZ4 | PACKED_ZSTD)))
        return use_contents(reader, entry, entry->payload);
    if (entry->packed_size > LESSER(entry->payload.size, MOST_UNPACKED_BYTES))
        return image_damaged(reader, "the fatbin's entry at byte %zu is shorter than it says",
                             entry->offset);
    // The image chooses this size, so it may be more than the machine has.
    bool is_bounded = entry->unpacked_size <= MOST_UNPACKED_BYTES - reader->unpacked;
    char *unpacked = is_bounded ? try_allocate(entry->unpacked_size + 1) : NULL;
    if (!unpacked)
        return image_too_large(reader, "what the fatbin unpacks to");
    reader->unpacked += entry->unpacked_size;
    bool is_fine =
        decompress(entry, unpacked)
            ? use_contents(reader, entry, (Bytes){(uint8_t *)unpacked, entry->unpacked_size})
            : image_damaged(reader, "the fatbin's entry at byte %zu does not decompress",
                            entry->offset);
    free(unpacked);
    return is_fine;
}

static bool runs_on(const Entry *entry, uint32_t architecture)
{
    if (entry->flags & FOR_ARCHITECTURE)
        return entry->architecture == architecture;
    return entry->architecture <= architecture &&
           (!(entry->flags & FOR_FAMILY) || entry->architecture / 10 == architecture / 10);
}

static uint64_t specialization(const Entry *entry)
{
    int level = entry->flags & FOR_ARCHITECTURE ? 2 : entry->flags & FOR_FAMILY ? 1 : 0;
    return (uint64_t)entry->architecture * 3 + level;
}

// -arch=sm_90a embeds the PTX of compute_90 too, which may lack the code that a Hopper GPU runs.
static bool is_better(const Entry *entry, const Entry *best, uint32_t architecture)
{
    bool runs = runs_on(entry, architecture);
    if (!best->kind || runs != runs_on(best, architecture))
        return !best->kind || runs;
    return runs ? specialization(entry) > specialization(best)
                : specialization(entry) < specialization(best);
}

static const char *suffix_of(const Entry *entry)
{
    return entry->flags & FOR_ARCHITECTURE ? "a" : entry->flags & FOR_FAMILY ? "f" : "";
}

// A GPU prefers machine code to any PTX, but only that of its own major version. Only the first
// unit of a link speaks for it: the later ones include NVIDIA's device runtime.
static void compare_variants(ImageReader *reader, const Entry *ptx, const Entry *cubin)
{
    bool is_first = !reader->has_seen_ptx;
    reader->has_seen_ptx = true;
    if (!is_first || !cubin->kind || !runs_on(cubin, reader->architecture) ||
        cubin->architecture / 10 != reader->architecture / 10 ||
        specialization(cubin) == specialization(ptx))
        return;
    Arena *arena = &reader->image.arena;
    const char *wanted = arena_format(arena, "%u%s", cubin->architecture, suffix_of(cubin));
    reader->image.notice =
        arena_format(arena,
                     "the PTX for compute_%u%s runs in place of the machine code for sm_%s, so "
                     "code that depends "
                     "on __CUDA_ARCH__ may differ; add -gencode arch=compute_%s,code=compute_%s",
                     ptx->architecture, suffix_of(ptx), wanted, wanted, wanted);
}

bool image_read_fatbin(ImageReader *reader, Bytes bytes, size_t *size)
{
    if (bytes.size < FATBIN_HEADER_SIZE)
        return image_damaged(reader, "the fatbin ends inside its header, at byte %zu", bytes.size);
    size_t offset = bytes_number(bytes, 6, 2), contents_size = bytes_number(bytes, 8, 8);
    if (offset < FATBIN_HEADER_SIZE || !bytes_hold(bytes, offset, contents_size))
        return image_damaged(reader, "the sizes at bytes 6 and 8 of the fatbin do not fit it");
    *size = bytes.size = offset + contents_size;
    Entry ptx = {0}, cubin = {0}, entry = {0};
    while (offset < bytes.size) {
        if (!read_entry(reader, bytes, offset, &entry))
            return false;
        if (entry.kind == KIND_CUBIN)
            image_note_cubin(reader, entry.architecture);
        Entry *best = entry.kind == KIND_PTX ? &ptx : entry.kind == KIND_CUBIN ? &cubin : NULL;
        if (best && is_better(&entry, best, reader->architecture))
            *best = entry;
        offset = (size_t)(entry.payload.start - bytes.start) + entry.payload.size;
    }
    if (!ptx.kind)
        return !cubin.kind || use_entry(reader, &cubin);
    compare_variants(reader, &ptx, &cubin);
    return use_entry(reader, &ptx);
}
