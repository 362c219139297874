// Reads the parameters of copies.
#include "api/copy_requests.h"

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
    return direction_of(&request->direction, size ? kind : cudaMemcpyDefault);
}

static CUresult check_on_device(Residence residence, const char *noun)
{
    if (residence != ON_HOST)
        return CUDA_SUCCESS;
    return mistake((CUresult)RUNTIME_INVALID_DIRECTION,
                   "variables and arrays are on the device, and the destination comes first",
                   "%s is given a direction that has the %s on the host", caller()->name, noun);
}

static CUresult place_symbol(Place *place, Residence residence, const void *symbol, size_t offset)
{
    TRY(check_on_device(residence, "variable"));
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

// One side of a copy of a box. Its corner is in bytes, rows and slices.
typedef struct {
    Array *array; // or:
    struct cudaPitchedPtr memory;
    Extent corner;
} Side;

static CUresult place_side(Place *place, Residence residence, const Side *side, Extent box)
{
    if (side->array) {
        TRY(check_on_device(residence, "array"));
        return array_place(place, side->array, side->corner, box);
    }
    uint64_t pitch = side->memory.pitch, slice_pitch = pitch * side->memory.ysize;
    uint64_t offset =
        side->corner.depth * slice_pitch + side->corner.height * pitch + side->corner.width;
    *place = (Place){(uint64_t)side->memory.ptr + offset, pitch, slice_pitch};
    return CUDA_SUCCESS;
}

static CUresult place_sides(CopyRequest *request, const Side *to, const Side *from, Extent box)
{
    request->copy.extent = box;
    TRY(place_side(&request->copy.to, request->direction.to, to, box));
    return place_side(&request->copy.from, request->direction.from, from, box);
}

// With an array, the runtime counts elements: it sets `unit` to their size.
static CUresult read_runtime_side(Side *side, size_t *unit, cudaArray_t array,
                                  struct cudaPitchedPtr memory, struct cudaPos corner)
{
    *side = (Side){NULL, memory, {corner.x, corner.y, corner.z}};
    if (!array)
        return CUDA_SUCCESS;
    TRY(handle_resolve(HANDLE_ARRAY, (Handle)array, (void **)&side->array));
    *unit = texel_size(side->array->texels.format);
    side->corner.width *= *unit;
    return CUDA_SUCCESS;
}

CUresult request_runtime_3d(CopyRequest *request, const struct cudaMemcpy3DParms *given)
{
    Side to, from;
    size_t unit = 1;
    TRY(direction_of(&request->direction, given->kind));
    TRY(read_runtime_side(&to, &unit, given->dstArray, given->dstPtr, given->dstPos));
    TRY(read_runtime_side(&from, &unit, given->srcArray, given->srcPtr, given->srcPos));
    Extent box = {given->extent.width * unit, given->extent.height, given->extent.depth};
    return place_sides(request, &to, &from, box);
}

CUresult request_rows(CopyRequest *request, Rows to, Rows from, size_t width, size_t height,
                      enum cudaMemcpyKind kind)
{
    TRY(direction_of(&request->direction, kind));
    return place_sides(request, &(Side){to.array, {to.pointer, to.pitch}, {to.x, to.y}},
                       &(Side){from.array, {from.pointer, from.pitch}, {from.x, from.y}},
                       (Extent){width, height, 1});
}

static CUresult read_driver_side(Side *side, Residence *residence, CUmemorytype type,
                                 const void *host, CUdeviceptr device, CUarray array)
{
    if (type < CU_MEMORYTYPE_HOST || type > CU_MEMORYTYPE_UNIFIED)
        return mistake(CUDA_ERROR_INVALID_VALUE, "set srcMemoryType and dstMemoryType",
                       "%s is given the memory type %d", caller()->name, type);
    side->memory.ptr = type == CU_MEMORYTYPE_HOST ? (void *)host : (void *)device;
    *residence = type == CU_MEMORYTYPE_HOST     ? ON_HOST
                 : type == CU_MEMORYTYPE_DEVICE ? ON_DEVICE
                                                : ANYWHERE;
    if (type == CU_MEMORYTYPE_ARRAY)
        return handle_resolve(HANDLE_ARRAY, (Handle)array, (void **)&side->array);
    return CUDA_SUCCESS;
}

CUresult request_driver_3d(CopyRequest *request, const CUDA_MEMCPY3D *given)
{
    Side to = {.memory = {.pitch = given->dstPitch, .ysize = given->dstHeight},
               .corner = {given->dstXInBytes, given->dstY, given->dstZ}};
    Side from = {.memory = {.pitch = given->srcPitch, .ysize = given->srcHeight},
                 .corner = {given->srcXInBytes, given->srcY, given->srcZ}};
    TRY(read_driver_side(&to, &request->direction.to, given->dstMemoryType, given->dstHost,
                         given->dstDevice, given->dstArray));
    TRY(read_driver_side(&from, &request->direction.from, given->srcMemoryType, given->srcHost,
                         given->srcDevice, given->srcArray));
    return place_sides(request, &to, &from,
                       (Extent){given->WidthInBytes, given->Height, given->Depth});
}
