// Holds copies and fills against the allocations that they touch. The driver sees whole mappings,
// which are larger.
#include "check/host_mistakes.h"
#include "gpu/forward/forward.h"
#include "gpu/program.h"
#include "gpu/records.h"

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

// (to, from, length, ...)
static CUresult copy(Request *request)
{
    const uint64_t *words = request->words;
    TRY(check_range(request, words[0], words[2], true, request->detail & TO_HOST));
    TRY(check_range(request, words[1], words[2], false, request->detail & FROM_HOST));
    return forward(request);
}

static CUresult copy_and_wait(Request *request)
{
    TRY(copy(request));
    program_note_idle_device();
    return CUDA_SUCCESS;
}

// (to, value, count, ...); the detail is the size of an element.
static CUresult fill(Request *request)
{
    TRY(check_range(request, request->words[0], request->words[2] * request->detail, true, false));
    return forward(request);
}

static uint64_t extent_of(uint64_t width, uint64_t rows, uint64_t pitch)
{
    return width && rows ? (rows - 1) * pitch + width : 0;
}

// (to, pitch, value, width, rows, ...)
static CUresult fill_rows(Request *request)
{
    const uint64_t *words = request->words;
    uint64_t extent = extent_of(words[3] * request->detail, words[4], words[1]);
    TRY(check_range(request, words[0], extent, true, false));
    return forward(request);
}

static CUresult check_box(Request *request, const CUDA_MEMCPY3D *box)
{
    if (!box->Depth)
        return CUDA_SUCCESS;
    if (box->dstMemoryType == CU_MEMORYTYPE_DEVICE || box->dstMemoryType == CU_MEMORYTYPE_UNIFIED)
        TRY(check_range(request,
                        box->dstDevice + (box->dstZ * box->dstHeight + box->dstY) * box->dstPitch +
                            box->dstXInBytes,
                        extent_of(box->WidthInBytes,
                                  (box->Depth - 1) * box->dstHeight + box->Height, box->dstPitch),
                        true, false));
    if (box->srcMemoryType == CU_MEMORYTYPE_DEVICE || box->srcMemoryType == CU_MEMORYTYPE_UNIFIED)
        TRY(check_range(request,
                        box->srcDevice + (box->srcZ * box->srcHeight + box->srcY) * box->srcPitch +
                            box->srcXInBytes,
                        extent_of(box->WidthInBytes,
                                  (box->Depth - 1) * box->srcHeight + box->Height, box->srcPitch),
                        false, false));
    return CUDA_SUCCESS;
}

static CUresult copy_box(Request *request)
{
    if (request->words[0])
        TRY(check_box(request, (const CUDA_MEMCPY3D *)request->words[0]));
    return forward(request);
}

static CUresult copy_rows(Request *request)
{
    const CUDA_MEMCPY2D *rows = (const CUDA_MEMCPY2D *)request->words[0];
    if (rows)
        TRY(check_box(request, &(CUDA_MEMCPY3D){.srcXInBytes = rows->srcXInBytes,
                                                .srcY = rows->srcY,
                                                .srcMemoryType = rows->srcMemoryType,
                                                .srcDevice = rows->srcDevice,
                                                .srcPitch = rows->srcPitch,
                                                .dstXInBytes = rows->dstXInBytes,
                                                .dstY = rows->dstY,
                                                .dstMemoryType = rows->dstMemoryType,
                                                .dstDevice = rows->dstDevice,
                                                .dstPitch = rows->dstPitch,
                                                .WidthInBytes = rows->WidthInBytes,
                                                .Height = rows->Height,
                                                .Depth = 1}));
    return forward(request);
}

const Interception copy_interceptions[] = {
    {"cuMemcpy cuMemcpyAsync cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2", copy},
    {"cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2", copy, FROM_HOST},
    {"cuMemcpyDtoHAsync_v2", copy, TO_HOST},
    {"cuMemcpyDtoH_v2", copy_and_wait, TO_HOST},
    {"cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2 cuMemcpy2DAsync_v2", copy_rows},
    {"cuMemcpy3D_v2 cuMemcpy3DAsync_v2", copy_box},
    {"cuMemsetD8_v2 cuMemsetD8Async", fill, 1},
    {"cuMemsetD16_v2 cuMemsetD16Async", fill, 2},
    {"cuMemsetD32_v2 cuMemsetD32Async", fill, 4},
    {"cuMemsetD2D8_v2 cuMemsetD2D8Async", fill_rows, 1},
    {"cuMemsetD2D16_v2 cuMemsetD2D16Async", fill_rows, 2},
    {"cuMemsetD2D32_v2 cuMemsetD2D32Async", fill_rows, 4},
    {0},
};
