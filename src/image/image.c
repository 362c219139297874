// Tells the kinds of image apart, and reads the two simple ones: text and wrappers.
#include <elf.h>
#include <stdio.h>

#include "base/reserve.h"
#include "image/reader.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"

// As in CUDA's fatbinary_section.h.
typedef struct {
    int32_t magic, version;
    const void *fatbin;
    const void *const *prelinked; // in version 2: the fatbins that were linked, then NULL
} Wrapper;

bool image_damaged(ImageReader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->image.message, sizeof reader->image.message, format, arguments);
    va_end(arguments);
    reader->image.status = IMAGE_DAMAGED;
    return false;
}

bool image_too_large(ImageReader *reader, const char *what)
{
    image_damaged(reader, "%s is larger than 1 GiB, or than there is memory for", what);
    reader->image.status = IMAGE_TOO_LARGE;
    return false;
}

void image_note_cubin(ImageReader *reader, uint32_t architecture)
{
    FOR_EACH_ITEM(known, &reader->cubin_architectures)
        if (*known == architecture)
            return;
    if (reader->cubin_architectures.count < 32) // more than a message can name
        LIST_ADD(&reader->cubin_architectures, architecture);
}

// It reads no further than a NUL, which may end a very short text.
static bool starts_with(Bytes bytes, const char *magic)
{
    return bytes.size >= 4 && !strncmp((const char *)bytes.start, magic, 4);
}

static bool read_wrapped(ImageReader *reader, const void *fatbin, size_t *size)
{
    Bytes bytes = {fatbin, MOST_IMAGE_BYTES};
    if (!fatbin || !starts_with(bytes, FATBIN_MAGIC))
        return image_damaged(reader, "the fatbin wrapper points to no fatbin");
    return image_read_fatbin(reader, bytes, size);
}

static bool read_wrapper(ImageReader *reader, const void *bytes)
{
    Wrapper wrapper;
    memcpy(&wrapper, bytes, sizeof wrapper);
    if (wrapper.version != 1 && wrapper.version != 2)
        return image_damaged(reader, "the fatbin wrapper has version %d", wrapper.version);
    if (!read_wrapped(reader, wrapper.fatbin, &reader->image.size))
        return false;
    if (wrapper.version == 1 || !wrapper.prelinked)
        return true;
    // The units' own PTX is better than what a linked cubin keeps of it: it has source lines.
    size_t linked = reader->units.count, size;
    for (size_t at = 0; wrapper.prelinked[at]; at++) {
        if (at == MOST_UNITS)
            return image_damaged(reader, "the wrapper's list of fatbins does not end");
        if (!read_wrapped(reader, wrapper.prelinked[at], &size))
            return false;
    }
    if (reader->units.count > linked) {
        reader->units.count -= linked;
        memmove(reader->units.items, reader->units.items + linked,
                reader->units.count * sizeof(ImageUnit));
    }
    return true;
}

static bool read_text(ImageReader *reader, Bytes bytes)
{
    const char *text = (const char *)bytes.start;
    size_t size = strnlen(text, LESSER(bytes.size, MOST_UNPACKED_BYTES + 1));
    if (size > MOST_UNPACKED_BYTES || !reserve_has_room(size))
        return image_too_large(reader, "the PTX");
    if (!memmem(text, size, ".version", strlen(".version")))
        return image_damaged(reader,
                             "the image is no fatbin, no cubin, and no PTX with a .version");
    reader->image.size = size + (size < bytes.size);
    LIST_ADD(&reader->units, (ImageUnit){arena_string(&reader->image.arena, text, size), size});
    return true;
}

static bool read_any(ImageReader *reader, const void *start, size_t size)
{
    Bytes bytes = {start, LESSER(size, MOST_IMAGE_BYTES)};
    if (!start || !size)
        return image_damaged(reader, "the image is empty");
    if (starts_with(bytes, FATBIN_MAGIC))
        return image_read_fatbin(reader, bytes, &reader->image.size);
    if (starts_with(bytes, ELFMAG))
        return image_read_cubin(reader, bytes, &reader->image.size);
    if (size == IMAGE_UNKNOWN_SIZE && starts_with(bytes, WRAPPER_MAGIC))
        return read_wrapper(reader, start);
    return read_text(reader, bytes);
}

static void explain_absence(ImageReader *reader)
{
    const char *list = "";
    FOR_EACH_ITEM(architecture, &reader->cubin_architectures)
        list = arena_format(&reader->image.arena, "%s%s sm_%u", list,
                            *list ? "," : ", only machine code for", *architecture);
    snprintf(reader->image.message, sizeof reader->image.message, "the image holds no PTX%s", list);
    reader->image.status = IMAGE_WITHOUT_PTX;
}

Image image_read(const void *bytes, size_t size, uint32_t architecture)
{
    ImageReader reader = {.architecture = architecture};
    Image *image = &reader.image;
    bool is_whole = read_any(&reader, bytes, size);
    if (is_whole && reader.units.count) {
        image->unit_count = reader.units.count;
        image->units =
            arena_copy(&image->arena, reader.units.items, image->unit_count * sizeof(ImageUnit));
    } else if (is_whole) {
        explain_absence(&reader);
        image->symbol_count = reader.symbols.count;
        image->symbols = arena_copy(&image->arena, reader.symbols.items,
                                    image->symbol_count * sizeof(ImageSymbol));
    }
    LIST_FREE(&reader.units);
    LIST_FREE(&reader.symbols);
    LIST_FREE(&reader.cubin_architectures);
    return *image;
}

void image_release(Image *image)
{
    arena_release(&image->arena);
    *image = (Image){0};
}
