// Calls that create, describe and destroy texture and surface objects. The runtime numbers resource
// types, address modes and filters as the driver does.
#include <inttypes.h>
#include <string.h>

#include "api/arrays.h"

// What the program passed, in the form of its API.
typedef struct {
    bool is_of_runtime;
    union {
        CUDA_RESOURCE_DESC driver;
        struct cudaResourceDesc runtime;
    } resource;
    union {
        CUDA_TEXTURE_DESC driver;
        struct cudaTextureDesc runtime;
    } sampling;
} Description;

// The runtime's structs have grown at their ends.
static size_t resource_size(void)
{
    return caller()->runtime
               ? offsetof(struct cudaResourceDesc, res.pitch2D.pitchInBytes) + sizeof(size_t)
               : sizeof(CUDA_RESOURCE_DESC);
}

static size_t sampling_size(void)
{
    return !caller()->runtime        ? sizeof(CUDA_TEXTURE_DESC)
           : caller()->runtime == 11 ? offsetof(struct cudaTextureDesc, seamlessCubemap)
                                     : sizeof(struct cudaTextureDesc);
}

// A buffer's size is where a pitched resource has its width.
static CUresult convert_resource(CUDA_RESOURCE_DESC *resource, const struct cudaResourceDesc *given)
{
    *resource = (CUDA_RESOURCE_DESC){(CUresourcetype)given->resType};
    typeof(resource->res.pitch2D) *memory = &resource->res.pitch2D;
    memory->devPtr = (CUdeviceptr)given->res.pitch2D.devPtr;
    if (given->resType != cudaResourceTypeLinear && given->resType != cudaResourceTypePitch2D)
        return CUDA_SUCCESS;
    memory->width = given->res.pitch2D.width;
    memory->height = given->res.pitch2D.height;
    memory->pitchInBytes = given->res.pitch2D.pitchInBytes;
    return channels_read(&memory->format, &memory->numChannels, given->res.pitch2D.desc);
}

static CUresult read_buffer(Texels *texels, size_t size)
{
    size_t count = size / texel_size(texels->format);
    if (count > LIMIT(MAXIMUM_TEXTURE1D_LINEAR_WIDTH))
        return mistake(CUDA_ERROR_INVALID_VALUE, "split the memory among several textures",
                       "%s is given %zu elements, which is too many", caller()->name, count);
    texels->is_buffer = true;
    texels->size[0] = (uint32_t)count;
    return CUDA_SUCCESS;
}

static CUresult read_rows(Texels *texels, size_t width, size_t height, size_t pitch)
{
    if (!width || !height || !pitch || pitch % LIMIT(TEXTURE_PITCH_ALIGNMENT) ||
        width > LIMIT(MAXIMUM_TEXTURE2D_LINEAR_WIDTH) ||
        height > LIMIT(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) ||
        pitch > LIMIT(MAXIMUM_TEXTURE2D_LINEAR_PITCH))
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "use cudaMallocPitch: the pitch is in bytes and a multiple of 32, the width "
                       "is in elements",
                       "%s is given %zu x %zu elements with a pitch of %zu", caller()->name, width,
                       height, pitch);
    texels->size[0] = (uint32_t)width;
    texels->size[1] = (uint32_t)height;
    texels->pitch = pitch;
    return CUDA_SUCCESS;
}

static CUresult read_memory(Texels *texels, const CUDA_RESOURCE_DESC *given)
{
    const typeof(given->res.pitch2D) *memory = &given->res.pitch2D;
    *texels = (Texels){.levels = 1, .address = memory->devPtr};
    TRY(texel_format_of(&texels->format, memory->format, memory->numChannels));
    if (!allocation_near(memory->devPtr) || memory->devPtr % LIMIT(TEXTURE_ALIGNMENT))
        return mistake(CUDA_ERROR_INVALID_VALUE,
                       "pass the start of an allocation, and add any offset to the coordinates",
                       "%s is given %#llx, which is no device address that is aligned to %u bytes",
                       caller()->name, memory->devPtr, LIMIT(TEXTURE_ALIGNMENT));
    if (given->resType == CU_RESOURCE_TYPE_LINEAR)
        return read_buffer(texels, given->res.linear.sizeInBytes);
    return read_rows(texels, memory->width, memory->height, memory->pitchInBytes);
}

static CUresult read_resource(Texture *texture, const Description *description)
{
    CUDA_RESOURCE_DESC given = description->resource.driver;
    if (description->is_of_runtime)
        TRY(convert_resource(&given, &description->resource.runtime));
    CUresourcetype type = given.resType;
    if ((unsigned)type > (texture->is_surface ? CU_RESOURCE_TYPE_ARRAY : CU_RESOURCE_TYPE_PITCH2D))
        return mistake(CUDA_ERROR_INVALID_VALUE, "set resType; a surface needs a CUDA array",
                       "%s is given the resource type %d", caller()->name, type);
    if (type == CU_RESOURCE_TYPE_LINEAR || type == CU_RESOURCE_TYPE_PITCH2D)
        return read_memory(&texture->texels, &given);
    Array *array;
    TRY(handle_resolve(type == CU_RESOURCE_TYPE_ARRAY ? HANDLE_ARRAY : HANDLE_MIPMAPPED_ARRAY,
                       (Handle)given.res.array.hArray, (void **)&array));
    texture->texels = array->texels;
    return CUDA_SUCCESS;
}

static CUDA_TEXTURE_DESC convert_sampling(const struct cudaTextureDesc *given)
{
    CUDA_TEXTURE_DESC sampling = {
        .filterMode = (CUfilter_mode)given->filterMode,
        .flags = (given->readMode == cudaReadModeElementType ? CU_TRSF_READ_AS_INTEGER : 0) |
                 (given->normalizedCoords ? CU_TRSF_NORMALIZED_COORDINATES : 0) |
                 (given->sRGB ? CU_TRSF_SRGB : 0) |
                 (given->seamlessCubemap ? CU_TRSF_SEAMLESS_CUBEMAP : 0),
        .mipmapFilterMode = (CUfilter_mode)given->mipmapFilterMode,
        .mipmapLevelBias = given->mipmapLevelBias,
        .minMipmapLevelClamp = given->minMipmapLevelClamp,
        .maxMipmapLevelClamp = given->maxMipmapLevelClamp};
    memcpy(sampling.addressMode, given->addressMode, sizeof sampling.addressMode);
    memcpy(sampling.borderColor, given->borderColor, sizeof sampling.borderColor);
    return sampling;
}

static CUresult check_runtime_sampling(const Texture *texture, const struct cudaTextureDesc *given)
{
    bool scales = texture->sampling.scales_integers;
    if (given->readMode != cudaReadModeElementType && !scales)
        return mistake((CUresult)cudaErrorInvalidNormSetting, "use cudaReadModeElementType",
                       "%s is asked to normalize elements that are no integers of 8 or 16 bits",
                       caller()->name);
    if (texture->sampling.filters && !scales && texture->texels.format.class != TEXELS_FLOAT)
        return mistake((CUresult)cudaErrorInvalidFilterSetting,
                       "use cudaFilterModePoint, or cudaReadModeNormalizedFloat",
                       "%s is asked to filter integers", caller()->name);
    return CUDA_SUCCESS;
}

static CUresult read_sampling(Texture *texture, const Description *description)
{
    const struct cudaTextureDesc *of_runtime = &description->sampling.runtime;
    CUDA_TEXTURE_DESC given =
        description->is_of_runtime ? convert_sampling(of_runtime) : description->sampling.driver;
    TexelFormat format = texture->texels.format;
    Sampling *sampling = &texture->sampling;
    *sampling =
        (Sampling){.filters = given.filterMode == CU_TR_FILTER_MODE_LINEAR,
                   .blends_levels = given.mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR,
                   .has_normalized_coordinates = given.flags & CU_TRSF_NORMALIZED_COORDINATES,
                   .scales_integers = !(given.flags & CU_TRSF_READ_AS_INTEGER) &&
                                      format.class != TEXELS_FLOAT && format.channel_size < 4,
                   .is_srgb = given.flags & CU_TRSF_SRGB,
                   .is_seamless = given.flags & CU_TRSF_SEAMLESS_CUBEMAP,
                   .bias = given.mipmapLevelBias,
                   .lowest_level = given.minMipmapLevelClamp,
                   .highest_level = given.maxMipmapLevelClamp};
    memcpy(sampling->border, given.borderColor, sizeof sampling->border);
    for (unsigned axis = 0; axis < 3; axis++) {
        if ((unsigned)given.addressMode[axis] > ADDRESS_BORDER)
            return mistake(CUDA_ERROR_INVALID_VALUE, "zero the descriptor before you fill it in",
                           "%s is given the address mode %d", caller()->name,
                           given.addressMode[axis]);
        sampling->modes[axis] = (AddressMode)given.addressMode[axis];
    }
    return description->is_of_runtime ? check_runtime_sampling(texture, of_runtime) : CUDA_SUCCESS;
}

// Without `sampling` it is a surface.
static CUresult create(uint64_t *handle, const void *resource, const void *sampling,
                       const void *view)
{
    if (view)
        return unsupported_with("a resource view");
    Description description = {.is_of_runtime = caller()->runtime};
    Texture texture = {.is_surface = !sampling, .created = caller_stack()};
    memcpy(&description.resource, resource, resource_size());
    TRY(read_resource(&texture, &description));
    if (sampling) {
        memcpy(&description.sampling, sampling, sampling_size());
        TRY(read_sampling(&texture, &description));
    }
    Texture *added = texture_add(texture);
    if (!added)
        return CUDA_ERROR_OUT_OF_MEMORY;
    added->description = memcpy(NEW(Description), &description, sizeof description);
    *handle = added->handle;
    return CUDA_SUCCESS;
}

static CUresult create_surface(uint64_t *handle, const void *resource)
{
    return create(handle, resource, NULL, NULL);
}

static CUresult resolve(Texture **texture, uint64_t handle)
{
    bool is_surface = strstr(caller()->name, "Surf");
    *texture = texture_find(handle);
    if (*texture && !(*texture)->destroyed && (*texture)->is_surface == is_surface)
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "create it first, and destroy it only once",
                   "%s is given %#" PRIx64 ", which is no live %s object", caller()->name, handle,
                   is_surface ? "surface" : "texture");
}

// Kernels that have been launched may still use it.
static CUresult destroy(uint64_t handle)
{
    if (!handle)
        return CUDA_SUCCESS;
    queue_drain();
    Texture *texture;
    TRY(resolve(&texture, handle));
    texture->destroyed = caller_stack();
    free(texture->description);
    texture->description = NULL;
    return CUDA_SUCCESS;
}

static CUresult describe(void *result, uint64_t handle)
{
    Texture *texture;
    TRY(resolve(&texture, handle));
    const Description *description = texture->description;
    if (description->is_of_runtime != (caller()->runtime != 0))
        return unsupported_with("an object that the other API created");
    if (strstr(caller()->name, "Resource"))
        memcpy(result, &description->resource, resource_size());
    else
        memcpy(result, &description->sampling, sampling_size());
    return CUDA_SUCCESS;
}

static CUresult get_widest_buffer(size_t *width)
{
    *width = LIMIT(MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
    return CUDA_SUCCESS;
}

const Call texture_calls[] = {
    CALL("cuTexObjectCreate cudaCreateTextureObject+", "ooo", create),
    CALL("cuSurfObjectCreate cudaCreateSurfaceObject", "oo", create_surface),
    CALL("cuTexObjectDestroy cudaDestroyTextureObject cuSurfObjectDestroy cudaDestroySurfaceObject",
         "", destroy),
    CALL("cuTexObjectGetResourceDesc cudaGetTextureObjectResourceDesc cuSurfObjectGetResourceDesc "
         "cudaGetSurfaceObjectResourceDesc cuTexObjectGetTextureDesc "
         "cudaGetTextureObjectTextureDesc+",
         "o", describe),
    CALL("cuDeviceGetTexture1DLinearMaxWidth cudaDeviceGetTexture1DLinearMaxWidth", "o",
         get_widest_buffer, NEEDS_INITIALIZATION),
    {0},
};
