// Reads the parameters of copies.
#include "api/parameters.h"

#include "device/registry.h"

static CUresult direction_of(Direction *direction, enum cudaMemcpyKind kind)
{
    static const Direction directions[] = {
        [cudaMemcpyHostToHost] = {ON_HOST, ON_HOST},
        [cudaMemcpyHostToDevice] = {ON_DEVICE, ON_HOST},
        [cudaMemcpyDeviceToHost] = {ON_HOST, ON_DEVICE},
        [cudaMemcpyDeviceToDevice] = {ON_DEVICE, ON_DEVICE},
        [cudaMemcpyDefault] = {ANYWHERE, ANYWHERE},
    };
    if ((unsigned)kind >= COUNT_OF(directions))
        return mistake((CUresult)RUNTIME_INVALID_DIRECTION,
                       "the size comes before the direction, which is a cudaMemcpyKind",
                       "%s is given %d as its direction", caller()->name, kind);
    *direction = directions[kind];
    return CUDA_SUCCESS;
}

CUresult request_linear(CopyRequest *request, uint64_t to, uint64_t from, size_t size,
                        enum cudaMemcpyKind kind)
{
    request->copy = linear_copy(to, from, size);
    return direction_of(&request->direction, kind);
}

static CUresult place_symbol(Place *place, Residence residence, const void *symbol, size_t offset)
{
    if (residence == ON_HOST)
        return mistake((CUresult)RUNTIME_INVALID_DIRECTION, "the variable is on the device",
                       "%s is given a direction that has the variable on the host", caller()->name);
    Allocation *variable;
    TRY(registry_find_variable(symbol, &variable));
    place->address = variable->address + offset;
    if (allocation_near(place->address) == variable)
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "the offset counts bytes from the variable's start",
                   "%s is given the offset %zu, far outside `%s`", caller()->name, offset,
                   variable->name);
}

CUresult request_to_symbol(CopyRequest *request, const void *symbol, uint64_t from, size_t size,
                           size_t offset, enum cudaMemcpyKind kind)
{
    TRY(request_linear(request, 0, from, size, kind));
    return place_symbol(&request->copy.to, request->direction.to, symbol, offset);
}

CUresult request_from_symbol(CopyRequest *request, uint64_t to, const void *symbol, size_t size,
                             size_t offset, enum cudaMemcpyKind kind)
{
    TRY(request_linear(request, to, 0, size, kind));
    return place_symbol(&request->copy.from, request->direction.from, symbol, offset);
}

static Place place_in(struct cudaPitchedPtr memory, struct cudaPos position)
{
    uint64_t slice_pitch = memory.pitch * memory.ysize;
    uint64_t offset = position.z * slice_pitch + position.y * memory.pitch + position.x;
    return (Place){(uint64_t)memory.ptr + offset, memory.pitch, slice_pitch};
}

CUresult request_runtime_3d(CopyRequest *request, const struct cudaMemcpy3DParms *parameters)
{
    if (parameters->srcArray || parameters->dstArray)
        return unsupported_with("a CUDA array");
    struct cudaExtent extent = parameters->extent;
    request->copy = (Copy){place_in(parameters->dstPtr, parameters->dstPos),
                           place_in(parameters->srcPtr, parameters->srcPos),
                           {extent.width, extent.height, extent.depth}};
    return direction_of(&request->direction, parameters->kind);
}

static CUresult read_side(void **pointer, Residence *residence, CUmemorytype type, const void *host,
                          CUdeviceptr device)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return unsupported_with("a CUDA array");
    if (type < CU_MEMORYTYPE_HOST || type > CU_MEMORYTYPE_UNIFIED)
        return mistake(CUDA_ERROR_INVALID_VALUE, "set srcMemoryType and dstMemoryType",
                       "%s is given the memory type %d", caller()->name, type);
    *pointer = type == CU_MEMORYTYPE_HOST ? (void *)host : (void *)device;
    *residence = type == CU_MEMORYTYPE_HOST     ? ON_HOST
                 : type == CU_MEMORYTYPE_DEVICE ? ON_DEVICE
                                                : ANYWHERE;
    return CUDA_SUCCESS;
}

CUresult request_driver_3d(CopyRequest *request, const CUDA_MEMCPY3D *parameters)
{
    const CUDA_MEMCPY3D *given = parameters;
    struct cudaPitchedPtr to = {.pitch = given->dstPitch, .ysize = given->dstHeight};
    struct cudaPitchedPtr from = {.pitch = given->srcPitch, .ysize = given->srcHeight};
    TRY(read_side(&to.ptr, &request->direction.to, given->dstMemoryType, given->dstHost,
                  given->dstDevice));
    TRY(read_side(&from.ptr, &request->direction.from, given->srcMemoryType, given->srcHost,
                  given->srcDevice));
    request->copy =
        (Copy){place_in(to, (struct cudaPos){given->dstXInBytes, given->dstY, given->dstZ}),
               place_in(from, (struct cudaPos){given->srcXInBytes, given->srcY, given->srcZ}),
               {given->WidthInBytes, given->Height, given->Depth}};
    return CUDA_SUCCESS;
}
