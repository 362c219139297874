// An array is ordinary device memory, so that every check applies to it.
#include "device/array.h"

#include <inttypes.h>

#include "device/buffer.h"

CUresult texel_format_of(TexelFormat *format, CUarray_format element, unsigned channels)
{
    static const TexelFormat formats[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = {TEXELS_UNSIGNED, 1, 1},
        [CU_AD_FORMAT_UNSIGNED_INT16] = {TEXELS_UNSIGNED, 1, 2},
        [CU_AD_FORMAT_UNSIGNED_INT32] = {TEXELS_UNSIGNED, 1, 4},
        [CU_AD_FORMAT_SIGNED_INT8] = {TEXELS_SIGNED, 1, 1},
        [CU_AD_FORMAT_SIGNED_INT16] = {TEXELS_SIGNED, 1, 2},
        [CU_AD_FORMAT_SIGNED_INT32] = {TEXELS_SIGNED, 1, 4},
        [CU_AD_FORMAT_HALF] = {TEXELS_FLOAT, 1, 2},
        [CU_AD_FORMAT_FLOAT] = {TEXELS_FLOAT, 1, 4},
    };
    if ((unsigned)element >= COUNT_OF(formats))
        return unsupported_with("a normalized, compressed or planar format");
    if (!formats[element].channels || (channels != 1 && channels != 2 && channels != 4))
        return mistake(CUDA_ERROR_INVALID_VALUE, "give a CUarray_format, and 1, 2 or 4 channels",
                       "%s is given format %d with %u channels", caller()->name, element, channels);
    *format = formats[element];
    format->channels = (uint8_t)channels;
    return CUDA_SUCCESS;
}

static bool is_valid_shape(const CUDA_ARRAY3D_DESCRIPTOR *given)
{
    size_t width = given->Width, height = given->Height, depth = given->Depth;
    bool is_layered = given->Flags & CUDA_ARRAY3D_LAYERED;
    if (given->Flags & CUDA_ARRAY3D_CUBEMAP &&
        (width != height || (is_layered ? depth % CUBE_FACES : depth != CUBE_FACES)))
        return false;
    if (is_layered)
        return depth && depth <= LIMIT(MAXIMUM_TEXTURE2D_LAYERED_LAYERS) * CUBE_FACES &&
               GREATER(width, height) <= LIMIT(MAXIMUM_TEXTURE2D_LAYERED_WIDTH);
    if (depth)
        return height &&
               GREATER(depth, GREATER(width, height)) <= LIMIT(MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE);
    return width <= LIMIT(MAXIMUM_TEXTURE2D_WIDTH) && height <= LIMIT(MAXIMUM_TEXTURE2D_HEIGHT);
}

static CUresult read_texels(Texels *texels, const CUDA_ARRAY3D_DESCRIPTOR *given)
{
    if (given->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return unsupported_with("an array whose memory is mapped later");
    TRY(check_flags(given->Flags, CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST |
                                      CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_TEXTURE_GATHER |
                                      CUDA_ARRAY3D_COLOR_ATTACHMENT));
    if (!given->Width || !is_valid_shape(given))
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "give sizes in elements, within the device's limits for textures; the depth "
                       "counts layers, and a cubemap has six square faces",
                       "%s cannot make this kind of array with %zu x %zu x %zu elements",
                       caller()->name, given->Width, given->Height, given->Depth);
    *texels =
        (Texels){.size = {(uint32_t)given->Width, (uint32_t)given->Height, (uint32_t)given->Depth},
                 .is_layered = given->Flags & CUDA_ARRAY3D_LAYERED,
                 .is_cube = given->Flags & CUDA_ARRAY3D_CUBEMAP,
                 .levels = 1};
    return texel_format_of(&texels->format, given->Format, given->NumChannels);
}

static CUresult allocate_texels(Texels *texels)
{
    Allocation *memory =
        buffer_new(ALLOCATION_DEVICE, texels_level(texels, texels->levels).address, 0);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memory->is_array = true;
    texels->address = memory->address;
    return CUDA_SUCCESS;
}

static Array *open_array(HandleKind kind, const CUDA_ARRAY3D_DESCRIPTOR *descriptor, Texels texels)
{
    Array *array = NEW(Array);
    *array = (Array){handle_open(kind, array), context_current(), *descriptor, texels};
    return array;
}

CUresult array_create(Handle *handle, const CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    Texels texels = {0};
    TRY(read_texels(&texels, descriptor));
    TRY(allocate_texels(&texels));
    *handle = open_array(HANDLE_ARRAY, descriptor, texels)->handle;
    return CUDA_SUCCESS;
}

static Handle open_level(const Array *whole, uint32_t number)
{
    Level level = texels_level(&whole->texels, number);
    Texels texels = whole->texels;
    texels.levels = 1;
    texels.address = level.address;
    for (unsigned axis = 0; axis < 3; axis++)
        texels.size[axis] = texels.size[axis] ? level.size[axis] : 0;
    Array *array = open_array(HANDLE_ARRAY, &whole->descriptor, texels);
    array->descriptor.Width = texels.size[0];
    array->descriptor.Height = texels.size[1];
    array->descriptor.Depth = texels.size[2];
    array->is_level = true;
    return array->handle;
}

CUresult array_create_mipmapped(Handle *handle, const CUDA_ARRAY3D_DESCRIPTOR *descriptor,
                                unsigned levels)
{
    Texels texels = {0};
    TRY(read_texels(&texels, descriptor));
    uint32_t sizes = texels.size[0] | texels.size[1];
    sizes |= texels.is_layered || texels.is_cube ? 0 : texels.size[2];
    while (texels.levels < levels && sizes >> texels.levels)
        texels.levels++;
    TRY(allocate_texels(&texels));
    Array *array = open_array(HANDLE_MIPMAPPED_ARRAY, descriptor, texels);
    for (uint32_t at = 0; at < texels.levels; at++)
        array->levels[at] = open_level(array, at);
    *handle = array->handle;
    return CUDA_SUCCESS;
}

static void close_array(Array *array)
{
    handle_close(array->handle);
    free(array);
}

CUresult array_destroy(Array *array)
{
    if (array->is_level)
        return mistake(CUDA_ERROR_INVALID_VALUE, "free the mipmapped array, which owns its levels",
                       "%s is given one level of a mipmapped array", caller()->name);
    uint64_t address = array->texels.address;
    for (size_t at = 0; at < MOST_LEVELS && array->levels[at]; at++)
        close_array(handle_object(HANDLE_ARRAY, array->levels[at]));
    close_array(array);
    return buffer_free(address);
}

static void close_if_in(void *array, void *context)
{
    if (((Array *)array)->context == context)
        close_array(array);
}

void arrays_destroy(Context *context)
{
    handle_visit(HANDLE_ARRAY, close_if_in, context);
    handle_visit(HANDLE_MIPMAPPED_ARRAY, close_if_in, context);
}

static bool fits(uint64_t start, uint64_t length, uint64_t room)
{
    return start <= room && length <= room - start;
}

static CUresult refuse_box(const Level *level, Extent corner, Extent box)
{
#define BOX "(%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")"
    return mistake(CUDA_ERROR_INVALID_VALUE,
                   "keep the copy inside the array; cudaMemcpy3D counts an array's width in "
                   "elements, and the other calls in bytes",
                   "%s is given " BOX " bytes, rows and slices at " BOX
                   ", but the array has (%" PRIu64 ",%u,%u)",
                   caller()->name, box.width, box.height, box.depth, corner.width, corner.height,
                   corner.depth, level->row_size, level->size[1], level->size[2]);
#undef BOX
}

CUresult array_place(Place *place, const Array *array, Extent corner, Extent box)
{
    Level level = texels_level(&array->texels, 0);
    if (!fits(corner.width, box.width, level.row_size) ||
        !fits(corner.height, box.height, level.size[1]) ||
        !fits(corner.depth, box.depth, level.size[2]))
        return refuse_box(&level, corner, box);
    uint64_t offset = corner.depth * level.slice_pitch + corner.height * level.pitch + corner.width;
    *place = (Place){level.address + offset, level.pitch, level.slice_pitch};
    return CUDA_SUCCESS;
}

CUresult array_span(Span *span, const Array *array, size_t x, size_t y, size_t size)
{
    Level level = texels_level(&array->texels, 0);
    *span = (Span){level.address, y * level.row_size + x, level.row_size, level.pitch};
    if (x > level.row_size || y >= level.size[1] ||
        !fits(span->offset, size, level.row_size * level.size[1]))
        return refuse_box(&level, (Extent){x, y, 0}, (Extent){size, 1, 1});
    return CUDA_SUCCESS;
}

uint64_t span_next(Span span, uint64_t done, uint64_t *size)
{
    uint64_t offset = span.offset + done;
    if (span.row_size == span.pitch)
        return span.address + offset;
    *size = LESSER(*size, span.row_size - offset % span.row_size);
    return span.address + offset / span.row_size * span.pitch + offset % span.row_size;
}
