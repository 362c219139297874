// Gathers the PTX of a link's inputs into an image of our own: a first line that marks it, then the
// units, each ended by a NUL, then an empty one.
#include "device/linker.h"

#include <stdio.h>
#include <string.h>

#include "base/list.h"
#include "base/reserve.h"
#include "base/settings.h"
#include "report/channel.h"

static const char marker[] = "// units of PTX, linked by warpsan\n";

struct Linker {
    Handle handle;
    char *image;
    size_t size; // without the final NUL
};

static void append(Linker *linker, const char *text, size_t length, bool ends_unit)
{
    linker->image = reallocate(linker->image, linker->size + length + 2);
    memcpy(linker->image + linker->size, text, length);
    memset(linker->image + linker->size + length, 0, 2);
    linker->size += length + ends_unit;
}

CUresult linker_create(Handle *handle)
{
    Linker *linker = NEW(Linker);
    append(linker, marker, strlen(marker), false);
    *handle = linker->handle = handle_open(HANDLE_LINKER, linker);
    return CUDA_SUCCESS;
}

CUresult linker_add(Linker *linker, CUjitInputType type, const void *bytes, size_t size)
{
    // This is how clients add NVIDIA's device runtime, whose functions the engine has or refuses.
    if (type == CU_JIT_INPUT_LIBRARY) {
        report_notice("the code in an archive given to %s is not read; a kernel that calls it will "
                      "be reported as unsupported",
                      caller()->name);
        return CUDA_SUCCESS;
    }
    if (type > CU_JIT_INPUT_FATBINARY)
        return unsupported_with("input other than PTX, a cubin or a fatbin");
    Image image = linker_read_image(bytes, size);
    CUresult error = CUDA_SUCCESS;
    size_t total = linker->size;
    for (size_t at = 0; at < image.unit_count; at++)
        total += image.units[at].size;
    if (!reserve_has_room(total))
        error = no_memory_to("link device code");
    else if (image.status == IMAGE_DAMAGED)
        error = mistake(CUDA_ERROR_INVALID_IMAGE, "pass the whole input, with its size in bytes",
                        "%s is given a damaged image: %s", caller()->name, image.message);
    else if (image.status == IMAGE_WITHOUT_PTX)
        error = unsupported_with("input that holds no PTX");
    else if (image.status == IMAGE_TOO_LARGE)
        error = unsupported_with("more than 1 GiB of PTX");
    for (size_t at = 0; error == CUDA_SUCCESS && at < image.unit_count; at++) {
        size_t length = strnlen(image.units[at].text, image.units[at].size);
        append(linker, image.units[at].text, length, length > 0);
    }
    image_release(&image);
    return error;
}

CUresult linker_complete(Linker *linker, void **image, size_t *size)
{
    if (image)
        *image = linker->image;
    if (size)
        *size = linker->size + 1;
    return CUDA_SUCCESS;
}

CUresult linker_destroy(Linker *linker)
{
    handle_close(linker->handle);
    free(linker->image);
    free(linker);
    return CUDA_SUCCESS;
}

Image linker_read_image(const void *bytes, size_t size)
{
    const char *text = bytes;
    size_t at = sizeof marker - 1, length;
    if (size <= at || strncmp(text, marker, at) != 0)
        return image_read(bytes, size, settings()->arch);
    Image image = {0};
    LIST(ImageUnit) units = {0};
    for (; at < size && (length = strnlen(text + at, size - at)) > 0 && reserve_has_room(length);
         at += length + 1)
        LIST_ADD(&units, (ImageUnit){arena_copy(&image.arena, text + at, length), length});
    image.unit_count = units.count;
    if (units.count) {
        image.units = arena_copy(&image.arena, units.items, units.count * sizeof(ImageUnit));
    } else {
        image.status = IMAGE_DAMAGED;
        snprintf(image.message, sizeof image.message, "the link had no input");
    }
    LIST_FREE(&units);
    return image;
}
