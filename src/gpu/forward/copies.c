// Holds copies and fills against the allocations that they touch. The driver sees whole mappings,
// which are larger. The shadows then follow them.
#include <string.h>

#include "check/host_mistakes.h"
#include "gpu/forward/forward.h"
#include "gpu/records.h"
#include "gpu/shadow/staging.h"
#include "gpu/shadow/turns.h"

// A copy's row says which of its sides the call takes as host memory.
enum { TO_HOST = 1, FROM_HOST = 2 };

static CUresult check_range(Request *request, uint64_t address, uint64_t length, bool is_written,
                            bool is_on_host)
{
    records_lock();
    const Allocation *found = allocation_near(address);
    Allocation allocation = found ? *found : (Allocation){0};
    records_unlock();
    if (!length || (found ? allocation.kind == ALLOCATION_HEAP : !region_holds(address)))
        return CUDA_SUCCESS;
    if (found && is_on_host && allocation.kind == ALLOCATION_DEVICE)
        explain_wrong_side(&allocation, address, is_written ? "destination" : "source");
    else if (allocation.kind == ALLOCATION_REGISTERED)
        return CUDA_SUCCESS; // the program's own memory may go on after it
    else if (allocation.is_freed || !allocation_contains(&allocation, address) ||
             length > allocation.address + allocation.size - address)
        explain_bad_range(found ? &allocation : NULL, address, length, is_written);
    else
        return CUDA_SUCCESS;
    request->is_explained = true;
    return CUDA_ERROR_INVALID_VALUE;
}

// One side of a copy or fill. An array has no address.
typedef struct {
    TransferSide box;
    bool is_on_host; // by the call's word
} End;

typedef struct {
    End to, from;
    uint64_t width, height, depth;
    unsigned stream_word; // of the asynchronous form
    bool is_node;         // of a graph, which the shadows do not follow
} Move;

static CUresult check_end(Request *request, const Move *move, const End *end)
{
    const TransferSide *box = &end->box;
    uint64_t extent =
        (move->depth - 1) * box->slice_pitch + (move->height - 1) * box->pitch + move->width;
    return check_range(request, box->start, extent, end == &move->to, end->is_on_host);
}

// Ordinary host memory has no type.
static CUmemorytype memory_type(const End *end)
{
    CUmemorytype type = 0;
    if (!end->box.start || region_holds(end->box.start))
        return CU_MEMORYTYPE_DEVICE;
    DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, end->box.start);
    return type;
}

static TransferSide in_region(const End *end)
{
    return region_holds(end->box.start) ? end->box : (TransferSide){0};
}

// A call returns only when its work is over if it has to read or fill host memory before then.
static CUresult forward_followed(Request *request, const Move *move)
{
    bool is_async = strstr(driver_name(request->entry), "Async");
    CUstream stream =
        is_async ? request_stream(request, move->stream_word) : request_default_stream(request);
    CUmemorytype to = memory_type(&move->to), from = memory_type(&move->from);
    Transfer transfer = {in_region(&move->to), in_region(&move->from),
                         move->width,          move->height,
                         move->depth,          .is_to_host = !to || to == CU_MEMORYTYPE_HOST};
    if (to == CU_MEMORYTYPE_HOST)
        staging_excuse(move->to.box.start);
    if (transfer.to.start || transfer.from.start)
        turns_follow_transfer(stream, transfer,
                              is_async && from == CU_MEMORYTYPE_HOST ? move->from.box.start : 0);
    else
        precedence_pass(stream);
    TRY(forward(request));
    if (is_async ? !to : to != CU_MEMORYTYPE_DEVICE || from != CU_MEMORYTYPE_DEVICE)
        precedence_note_stream_over(stream);
    return CUDA_SUCCESS;
}

static CUresult carry_out(Request *request, Move move)
{
    if (!move.width || !move.height || !move.depth)
        return forward(request);
    TRY(check_end(request, &move, &move.to));
    TRY(check_end(request, &move, &move.from));
    if (move.is_node)
        return forward(request);
    return shadow_checks() & (CHECKS_RACES | CHECKS_INIT) ? forward_followed(request, &move)
                                                          : forward(request);
}

// (to, from, length, stream)
static CUresult copy(Request *request)
{
    const uint64_t *words = request->words;
    return carry_out(request, (Move){{{words[0]}, request->detail & TO_HOST},
                                     {{words[1]}, request->detail & FROM_HOST},
                                     words[2],
                                     1,
                                     1,
                                     3});
}

// (to, its context, from, its context, length, stream)
static CUresult copy_between_contexts(Request *request)
{
    const uint64_t *words = request->words;
    return carry_out(request, (Move){{{words[0]}}, {{words[2]}}, words[4], 1, 1, 5});
}

// (to, array, offset, length, stream)
static CUresult copy_from_array(Request *request)
{
    const uint64_t *words = request->words;
    return carry_out(request,
                     (Move){{{words[0]}, request->detail & TO_HOST}, .width = words[3], 1, 1, 4});
}

// (array, offset, from, length, stream)
static CUresult copy_to_array(Request *request)
{
    const uint64_t *words = request->words;
    return carry_out(request,
                     (Move){.from = {{words[2]}, request->detail & FROM_HOST}, words[3], 1, 1, 4});
}

static CUresult copy_and_wait(Request *request)
{
    TRY(copy(request));
    program_note_wait(request_default_stream(request));
    return CUDA_SUCCESS;
}

// (to, value, count, stream); the detail is the size of an element.
static CUresult fill(Request *request)
{
    const uint64_t *words = request->words;
    return carry_out(request, (Move){{{words[0]}}, .width = words[2] * request->detail, 1, 1, 3});
}

// (to, pitch, value, width, rows, stream)
static CUresult fill_rows(Request *request)
{
    const uint64_t *words = request->words;
    return carry_out(
        request,
        (Move){{{words[0], words[1]}}, .width = words[3] * request->detail, words[4], 1, 5});
}

// Where a box starts within its memory.
typedef struct {
    uint64_t x, y, z, pitch, height;
} Corner;

static End end_of(CUmemorytype type, const void *host, CUdeviceptr device, Corner corner)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return (End){0};
    uint64_t base = type == CU_MEMORYTYPE_HOST ? (uint64_t)host : device;
    return (End){{base + (corner.z * corner.height + corner.y) * corner.pitch + corner.x,
                  corner.pitch, corner.pitch * corner.height},
                 type == CU_MEMORYTYPE_HOST};
}

static CUresult carry_out_box(Request *request, const CUDA_MEMCPY3D *box, bool is_node)
{
    if (!box)
        return forward(request);
    Corner to = {box->dstXInBytes, box->dstY, box->dstZ, box->dstPitch, box->dstHeight};
    Corner from = {box->srcXInBytes, box->srcY, box->srcZ, box->srcPitch, box->srcHeight};
    return carry_out(request, (Move){end_of(box->dstMemoryType, box->dstHost, box->dstDevice, to),
                                     end_of(box->srcMemoryType, box->srcHost, box->srcDevice, from),
                                     box->WidthInBytes, box->Height, box->Depth, 1, is_node});
}

CUresult copies_set_copy_node(Request *request, const CUDA_MEMCPY3D *box)
{
    return carry_out_box(request, box, true);
}

CUresult copies_set_fill_node(Request *request, const CUDA_MEMSET_NODE_PARAMS *rows)
{
    if (!rows)
        return forward(request);
    return carry_out(request, (Move){{{rows->dst, rows->pitch}},
                                     .width = rows->width * rows->elementSize,
                                     rows->height,
                                     1,
                                     .is_node = true});
}

_Static_assert(sizeof(CUDA_MEMCPY3D) == sizeof(CUDA_MEMCPY3D_PEER),
               "the contexts fill spare fields");

// (description, stream), here and in the next
static CUresult copy_box(Request *request)
{
    return carry_out_box(request, (const CUDA_MEMCPY3D *)request->words[0], false);
}

static CUresult copy_rows(Request *request)
{
    const CUDA_MEMCPY2D *rows = (const CUDA_MEMCPY2D *)request->words[0];
    if (!rows)
        return forward(request);
    Corner to = {rows->dstXInBytes, rows->dstY, 0, rows->dstPitch};
    Corner from = {rows->srcXInBytes, rows->srcY, 0, rows->srcPitch};
    return carry_out(request,
                     (Move){end_of(rows->dstMemoryType, rows->dstHost, rows->dstDevice, to),
                            end_of(rows->srcMemoryType, rows->srcHost, rows->srcDevice, from),
                            rows->WidthInBytes, rows->Height, 1, 1});
}

const Interception copy_interceptions[] = {
    {"cuMemcpy cuMemcpyAsync cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2", copy},
    {"cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2", copy, FROM_HOST},
    {"cuMemcpyDtoHAsync_v2", copy, TO_HOST},
    {"cuMemcpyDtoH_v2", copy_and_wait, TO_HOST},
    {"cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2 cuMemcpy2DAsync_v2", copy_rows},
    {"cuMemcpy3D_v2 cuMemcpy3DAsync_v2 cuMemcpy3DPeer cuMemcpy3DPeerAsync", copy_box},
    {"cuMemcpyPeer cuMemcpyPeerAsync", copy_between_contexts},
    {"cuMemcpyAtoD_v2", copy_from_array},
    {"cuMemcpyAtoH_v2 cuMemcpyAtoHAsync_v2", copy_from_array, TO_HOST},
    {"cuMemcpyDtoA_v2", copy_to_array},
    {"cuMemcpyHtoA_v2 cuMemcpyHtoAAsync_v2", copy_to_array, FROM_HOST},
    {"cuMemsetD8_v2 cuMemsetD8Async", fill, 1},
    {"cuMemsetD16_v2 cuMemsetD16Async", fill, 2},
    {"cuMemsetD32_v2 cuMemsetD32Async", fill, 4},
    {"cuMemsetD2D8_v2 cuMemsetD2D8Async", fill_rows, 1},
    {"cuMemsetD2D16_v2 cuMemsetD2D16Async", fill_rows, 2},
    {"cuMemsetD2D32_v2 cuMemsetD2D32Async", fill_rows, 4},
    {0},
};
