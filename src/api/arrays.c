// Calls that create, describe and free CUDA arrays.
#include "api/arrays.h"

static struct cudaChannelFormatDesc *describe_channels(struct cudaChannelFormatDesc *result, int x,
                                                       int y, int z, int w,
                                                       enum cudaChannelFormatKind kind)
{
    *result = (struct cudaChannelFormatDesc){x, y, z, w, kind};
    return result;
}

CUresult channels_read(CUarray_format *format, unsigned *count, struct cudaChannelFormatDesc given)
{
    static const CUarray_format formats[][3] = {
        [cudaChannelFormatKindSigned] = {CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16,
                                         CU_AD_FORMAT_SIGNED_INT32},
        [cudaChannelFormatKindUnsigned] = {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT16,
                                           CU_AD_FORMAT_UNSIGNED_INT32},
        [cudaChannelFormatKindFloat] = {0, CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT},
        [cudaChannelFormatKindNone] = {0},
    };
    if ((unsigned)given.f >= COUNT_OF(formats))
        return unsupported_with("a normalized, compressed or planar format");
    int bits = given.x;
    *format = bits == 8 || bits == 16 || bits == 32 ? formats[given.f][bits / 16] : 0;
    *count = given.z ? 4 : given.y ? 2 : 1;
    if (*format && given.y == (*count > 1 ? bits : 0) && given.z == (*count > 2 ? bits : 0) &&
        given.w == given.z)
        return CUDA_SUCCESS;
    return mistake((CUresult)cudaErrorInvalidChannelDescriptor,
                   "an element has 1, 2 or 4 channels of 8, 16 or 32 bits each: use float4 for "
                   "float3, and int2 for double",
                   "%s is given channels of (%d,%d,%d,%d) bits", caller()->name, given.x, given.y,
                   given.z, given.w);
}

// The runtime numbers the flags as the driver does.
static CUresult read_descriptor(CUDA_ARRAY3D_DESCRIPTOR *descriptor,
                                const struct cudaChannelFormatDesc *channels,
                                struct cudaExtent extent, unsigned flags)
{
    *descriptor =
        (CUDA_ARRAY3D_DESCRIPTOR){extent.width, extent.height, extent.depth, .Flags = flags};
    return channels_read(&descriptor->Format, &descriptor->NumChannels, *channels);
}

static CUresult allocate_3d(Handle *handle, const struct cudaChannelFormatDesc *channels,
                            struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    TRY(read_descriptor(&descriptor, channels, extent, flags));
    return array_create(handle, &descriptor);
}

static CUresult allocate_2d(Handle *handle, const struct cudaChannelFormatDesc *channels,
                            size_t width, size_t height, unsigned flags)
{
    return allocate_3d(handle, channels, (struct cudaExtent){width, height, 0}, flags);
}

static CUresult allocate_mipmapped(Handle *handle, const struct cudaChannelFormatDesc *channels,
                                   struct cudaExtent extent, unsigned levels, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    TRY(read_descriptor(&descriptor, channels, extent, flags));
    return array_create_mipmapped(handle, &descriptor, levels);
}

static CUresult create_2d(Handle *handle, const CUDA_ARRAY_DESCRIPTOR *given)
{
    return array_create(handle, &(CUDA_ARRAY3D_DESCRIPTOR){given->Width, given->Height, 0,
                                                           given->Format, given->NumChannels});
}

static CUresult destroy_unless_null(HandleKind kind, Handle handle)
{
    void *array;
    if (!handle)
        return CUDA_SUCCESS;
    TRY(handle_resolve(kind, handle, &array));
    return array_destroy(array);
}

static CUresult free_array(Handle handle)
{
    return destroy_unless_null(HANDLE_ARRAY, handle);
}

static CUresult free_mipmapped(Handle handle)
{
    return destroy_unless_null(HANDLE_MIPMAPPED_ARRAY, handle);
}

static CUresult get_level(Handle *handle, const Array *array, unsigned level)
{
    if (level >= array->texels.levels)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = array->levels[level];
    return CUDA_SUCCESS;
}

static CUresult get_descriptor_3d(CUDA_ARRAY3D_DESCRIPTOR *result, const Array *array)
{
    *result = array->descriptor;
    return CUDA_SUCCESS;
}

static CUresult get_descriptor_2d(CUDA_ARRAY_DESCRIPTOR *result, const Array *array)
{
    const CUDA_ARRAY3D_DESCRIPTOR *own = &array->descriptor;
    *result = (CUDA_ARRAY_DESCRIPTOR){own->Width, own->Height, own->Format, own->NumChannels};
    return own->Depth ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

static CUresult get_channels(struct cudaChannelFormatDesc *result, const Array *array)
{
    static const enum cudaChannelFormatKind kinds[] = {
        [TEXELS_UNSIGNED] = cudaChannelFormatKindUnsigned,
        [TEXELS_SIGNED] = cudaChannelFormatKindSigned,
        [TEXELS_FLOAT] = cudaChannelFormatKindFloat,
    };
    TexelFormat format = array->texels.format;
    int bits = 8 * format.channel_size, last = format.channels > 2 ? bits : 0;
    describe_channels(result, bits, format.channels > 1 ? bits : 0, last, last,
                      kinds[format.class]);
    return CUDA_SUCCESS;
}

static CUresult get_info(struct cudaChannelFormatDesc *channels, struct cudaExtent *extent,
                         unsigned *flags, const Array *array)
{
    const CUDA_ARRAY3D_DESCRIPTOR *own = &array->descriptor;
    if (extent)
        *extent = (struct cudaExtent){own->Width, own->Height, own->Depth};
    if (flags)
        *flags = own->Flags;
    return channels ? get_channels(channels, array) : CUDA_SUCCESS;
}

const Call array_calls[] = {
    CALL("cudaCreateChannelDesc", "", describe_channels, NEEDS_NOTHING, GIVES_STRUCT),
    CALL("cuArrayCreate_v2", "oo", create_2d),
    CALL("cuArray3DCreate_v2", "oo", array_create),
    CALL("cuMipmappedArrayCreate", "oo", array_create_mipmapped),
    CALL("cudaMallocArray", "oo", allocate_2d),
    CALL("cudaMalloc3DArray", "oo", allocate_3d),
    CALL("cudaMallocMipmappedArray", "oo", allocate_mipmapped),
    CALL("cuArrayDestroy", "a", array_destroy, NEEDS_HEALTH),
    CALL("cuMipmappedArrayDestroy", "A", array_destroy, NEEDS_HEALTH),
    CALL("cudaFreeArray", "", free_array),
    CALL("cudaFreeMipmappedArray", "", free_mipmapped),
    CALL("cuMipmappedArrayGetLevel cudaGetMipmappedArrayLevel", "oA", get_level, NEEDS_HEALTH),
    CALL("cuArrayGetDescriptor_v2", "oa", get_descriptor_2d, NEEDS_HEALTH),
    CALL("cuArray3DGetDescriptor_v2", "oa", get_descriptor_3d, NEEDS_HEALTH),
    CALL("cudaGetChannelDesc", "oa", get_channels),
    CALL("cudaArrayGetInfo", "...a", get_info),
    {0},
};
