// Calls that copy and fill. Each function serves a call and its asynchronous form, which has a
// stream as one more argument.
#include <string.h>

#include "api/copy_requests.h"

// NULL for the form that has no stream, where `handle` is whatever was in its place.
static CUresult stream_of_call(Handle handle, Stream **stream)
{
    *stream = NULL;
    return strstr(caller()->name, "Async") ? stream_resolve(handle, stream) : context_require();
}

static CUresult submit(const CopyRequest *request, Handle handle)
{
    Stream *stream;
    TRY(stream_of_call(handle, &stream));
    return copy_submit(request->copy, request->direction, stream);
}

static CUresult copy(uint64_t to, uint64_t from, size_t size, enum cudaMemcpyKind kind,
                     Handle stream)
{
    CopyRequest request;
    TRY(request_linear(&request, to, from, size, kind));
    return submit(&request, stream);
}

static CUresult copy_any(uint64_t to, uint64_t from, size_t size, Handle stream)
{
    return copy(to, from, size, cudaMemcpyDefault, stream);
}

static CUresult copy_to_device(uint64_t to, uint64_t from, size_t size, Handle stream)
{
    return copy(to, from, size, cudaMemcpyHostToDevice, stream);
}

static CUresult copy_to_host(uint64_t to, uint64_t from, size_t size, Handle stream)
{
    return copy(to, from, size, cudaMemcpyDeviceToHost, stream);
}

static CUresult copy_on_device(uint64_t to, uint64_t from, size_t size, Handle stream)
{
    return copy(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

// The form without a stream is ordered with all work on both devices, and on the current one.
static CUresult submit_between(const CopyRequest *request, Context *to, Context *from,
                               Handle handle)
{
    Stream *stream;
    TRY(stream_of_call(handle, &stream));
    if (stream)
        return submit(request, handle);
    TRY(context_synchronize(to));
    TRY(context_synchronize(from));
    TRY(context_synchronize(context_current()));
    TRY(submit(request, handle));
    return context_synchronize(context_current());
}

static CUresult copy_peer(uint64_t to, Context *to_context, uint64_t from, Context *from_context,
                          size_t size, Handle stream)
{
    CopyRequest request;
    TRY(request_linear(&request, to, from, size, cudaMemcpyDeviceToDevice));
    return submit_between(&request, to_context, from_context, stream);
}

static CUresult copy_peer_devices(uint64_t to, int to_device, uint64_t from, int from_device,
                                  size_t size, Handle stream)
{
    return copy_peer(to, context_primary(to_device), from, context_primary(from_device), size,
                     stream);
}

static CUresult copy_to_symbol(const void *symbol, uint64_t from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind, Handle stream)
{
    CopyRequest request;
    TRY(request_to_symbol(&request, symbol, from, size, offset, kind));
    return submit(&request, stream);
}

static CUresult copy_from_symbol(uint64_t to, const void *symbol, size_t size, size_t offset,
                                 enum cudaMemcpyKind kind, Handle stream)
{
    CopyRequest request;
    TRY(request_from_symbol(&request, to, symbol, size, offset, kind));
    return submit(&request, stream);
}

static CUresult copy_3d(const struct cudaMemcpy3DParms *parameters, Handle stream)
{
    CopyRequest request;
    TRY(request_runtime_3d(&request, parameters));
    return submit(&request, stream);
}

static CUresult copy_rows(Rows to, Rows from, size_t width, size_t height, enum cudaMemcpyKind kind,
                          Handle stream)
{
    CopyRequest request;
    TRY(request_rows(&request, to, from, width, height, kind));
    return submit(&request, stream);
}

static CUresult copy_2d(void *to, size_t to_pitch, void *from, size_t from_pitch, size_t width,
                        size_t height, enum cudaMemcpyKind kind, Handle stream)
{
    return copy_rows((Rows){to, to_pitch}, (Rows){from, from_pitch}, width, height, kind, stream);
}

static CUresult copy_2d_to_array(Array *to, size_t x, size_t y, void *from, size_t pitch,
                                 size_t width, size_t height, enum cudaMemcpyKind kind,
                                 Handle stream)
{
    return copy_rows((Rows){.array = to, x, y}, (Rows){from, pitch}, width, height, kind, stream);
}

static CUresult copy_2d_from_array(void *to, size_t pitch, Array *from, size_t x, size_t y,
                                   size_t width, size_t height, enum cudaMemcpyKind kind,
                                   Handle stream)
{
    return copy_rows((Rows){to, pitch}, (Rows){.array = from, x, y}, width, height, kind, stream);
}

static CUresult copy_2d_between_arrays(Array *to, size_t to_x, size_t to_y, Array *from,
                                       size_t from_x, size_t from_y, size_t width, size_t height,
                                       enum cudaMemcpyKind kind)
{
    return copy_rows((Rows){.array = to, to_x, to_y}, (Rows){.array = from, from_x, from_y}, width,
                     height, kind, 0);
}

static CUresult copy_spans(Span to, Span from, size_t size, enum cudaMemcpyKind kind, Handle stream)
{
    for (uint64_t done = 0, piece; done < size; done += piece) {
        piece = size - done;
        uint64_t target = span_next(to, done, &piece), source = span_next(from, done, &piece);
        TRY(copy(target, source, piece, kind, stream));
    }
    return CUDA_SUCCESS;
}

static CUresult copy_to_array(const Array *to, size_t x, size_t y, uint64_t from, size_t size,
                              enum cudaMemcpyKind kind, Handle stream)
{
    Span span;
    TRY(array_span(&span, to, x, y, size));
    return copy_spans(span, (Span){from}, size, kind, stream);
}

static CUresult copy_from_array(uint64_t to, const Array *from, size_t x, size_t y, size_t size,
                                enum cudaMemcpyKind kind, Handle stream)
{
    Span span;
    TRY(array_span(&span, from, x, y, size));
    return copy_spans((Span){to}, span, size, kind, stream);
}

static CUresult copy_between_arrays(const Array *to, size_t to_x, size_t to_y, const Array *from,
                                    size_t from_x, size_t from_y, size_t size)
{
    Span target, source;
    TRY(array_span(&target, to, to_x, to_y, size));
    TRY(array_span(&source, from, from_x, from_y, size));
    return copy_spans(target, source, size, cudaMemcpyDeviceToDevice, 0);
}

static CUresult copy_to_row(const Array *to, size_t x, uint64_t from, size_t size, Handle stream)
{
    return copy_to_array(to, x, 0, from, size, cudaMemcpyDefault, stream);
}

static CUresult copy_from_row(uint64_t to, const Array *from, size_t x, size_t size, Handle stream)
{
    return copy_from_array(to, from, x, 0, size, cudaMemcpyDefault, stream);
}

static CUresult copy_between_rows(const Array *to, size_t to_x, const Array *from, size_t from_x,
                                  size_t size)
{
    return copy_between_arrays(to, to_x, 0, from, from_x, 0, size);
}

static CUresult copy_3d_peer(const struct cudaMemcpy3DPeerParms *given, Handle stream)
{
    struct cudaMemcpy3DParms parameters = {given->srcArray, given->srcPos,           given->srcPtr,
                                           given->dstArray, given->dstPos,           given->dstPtr,
                                           given->extent,   cudaMemcpyDeviceToDevice};
    CopyRequest request;
    TRY(check_device(given->dstDevice));
    TRY(check_device(given->srcDevice));
    TRY(request_runtime_3d(&request, &parameters));
    return submit_between(&request, context_primary(given->dstDevice),
                          context_primary(given->srcDevice), stream);
}

// The parameters of a peer copy have contexts where these have reserved fields.
static CUresult copy_driver_3d(const CUDA_MEMCPY3D *parameters, Handle stream)
{
    CopyRequest request;
    TRY(request_driver_3d(&request, parameters));
    return submit(&request, stream);
}

static CUresult copy_driver_2d(const CUDA_MEMCPY2D *given, Handle stream)
{
#define SAME(field) .field = given->field
    CUDA_MEMCPY3D parameters = {SAME(srcXInBytes),   SAME(srcY),        SAME(srcMemoryType),
                                SAME(srcHost),       SAME(srcDevice),   SAME(srcArray),
                                SAME(srcPitch),      SAME(dstXInBytes), SAME(dstY),
                                SAME(dstMemoryType), SAME(dstHost),     SAME(dstDevice),
                                SAME(dstArray),      SAME(dstPitch),    SAME(WidthInBytes),
                                SAME(Height),        .Depth = 1};
#undef SAME
    return copy_driver_3d(&parameters, stream);
}

// The attributes are hints. The copies of a batch have no order, but are given one here.
static CUresult copy_batch(const uint64_t *to, const uint64_t *from, const size_t *sizes,
                           size_t count, const void *attributes, const size_t *indices,
                           size_t attribute_count, Handle stream)
{
    (void)attributes;
    (void)indices;
    (void)attribute_count;
    for (size_t at = 0; at < count; at++)
        TRY(copy_any(to[at], from[at], sizes[at], stream));
    return CUDA_SUCCESS;
}

static CUresult submit_fill(Fill fill, Handle handle)
{
    Stream *stream;
    TRY(stream_of_call(handle, &stream));
    if (__builtin_mul_overflow(fill.extent.width, fill.element_size, &fill.extent.width))
        fill.extent.width = UINT64_MAX;
    return fill_submit(fill, stream);
}

// The driver's calls have the element's bits in their names: cuMemsetD16, cuMemsetD2D32Async.
static unsigned element_size(void)
{
    return strstr(caller()->name, "D32") ? 4 : strstr(caller()->name, "D16") ? 2 : 1;
}

static CUresult fill_2d(uint64_t to, size_t pitch, uint32_t value, size_t width, size_t height,
                        Handle stream)
{
    return submit_fill((Fill){{to, pitch}, {width, height, 1}, value, element_size()}, stream);
}

static CUresult fill(uint64_t to, uint32_t value, size_t count, Handle stream)
{
    return fill_2d(to, 0, value, count, 1, stream);
}

static CUresult fill_3d(struct cudaPitchedPtr to, uint32_t value, struct cudaExtent extent,
                        Handle stream)
{
    Place place = {(uint64_t)to.ptr, to.pitch, to.pitch * to.ysize};
    return submit_fill((Fill){place, {extent.width, extent.height, extent.depth}, value, 1},
                       stream);
}

const Call copy_calls[] = {
    CALL("cudaMemcpy cudaMemcpyAsync", "", copy),
    CALL("cuMemcpy cuMemcpyAsync", "", copy_any, NEEDS_HEALTH),
    CALL("cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2", "", copy_to_device, NEEDS_HEALTH),
    CALL("cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2", "", copy_to_host, NEEDS_HEALTH),
    CALL("cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2", "", copy_on_device, NEEDS_HEALTH),
    CALL("cuMemcpyPeer cuMemcpyPeerAsync", ".C.C", copy_peer, NEEDS_HEALTH),
    CALL("cudaMemcpyPeer cudaMemcpyPeerAsync", ".d.d", copy_peer_devices),
    CALL("cudaMemcpyToSymbol cudaMemcpyToSymbolAsync", "", copy_to_symbol),
    CALL("cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync", "", copy_from_symbol),
    CALL("cudaMemcpy2D cudaMemcpy2DAsync", "", copy_2d),
    CALL("cudaMemcpy2DToArray cudaMemcpy2DToArrayAsync", "a", copy_2d_to_array),
    CALL("cudaMemcpy2DFromArray cudaMemcpy2DFromArrayAsync", "..a", copy_2d_from_array),
    CALL("cudaMemcpy2DArrayToArray", "a..a", copy_2d_between_arrays),
    CALL("cudaMemcpyToArray cudaMemcpyToArrayAsync", "a", copy_to_array),
    CALL("cudaMemcpyFromArray cudaMemcpyFromArrayAsync", ".a", copy_from_array),
    CALL("cudaMemcpyArrayToArray", "a..a", copy_between_arrays),
    CALL("cuMemcpyHtoA_v2 cuMemcpyHtoAAsync_v2 cuMemcpyDtoA_v2", "a", copy_to_row),
    CALL("cuMemcpyAtoH_v2 cuMemcpyAtoHAsync_v2 cuMemcpyAtoD_v2", ".a", copy_from_row),
    CALL("cuMemcpyAtoA_v2", "a.a", copy_between_rows),
    CALL("cudaMemcpy3D cudaMemcpy3DAsync", "o", copy_3d),
    CALL("cudaMemcpy3DPeer cudaMemcpy3DPeerAsync", "o", copy_3d_peer),
    CALL("cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2 cuMemcpy2DAsync_v2", "o", copy_driver_2d,
         NEEDS_HEALTH),
    CALL("cuMemcpy3D_v2 cuMemcpy3DAsync_v2 cuMemcpy3DPeer cuMemcpy3DPeerAsync", "o", copy_driver_3d,
         NEEDS_HEALTH),
    CALL("cudaMemset cudaMemsetAsync cuMemsetD8_v2 cuMemsetD8Async cuMemsetD16_v2 cuMemsetD16Async "
         "cuMemsetD32_v2 cuMemsetD32Async",
         "", fill, NEEDS_HEALTH),
    CALL("cudaMemset2D cudaMemset2DAsync cuMemsetD2D8_v2 cuMemsetD2D8Async cuMemsetD2D16_v2 "
         "cuMemsetD2D16Async cuMemsetD2D32_v2 cuMemsetD2D32Async",
         "", fill_2d, NEEDS_HEALTH),
    CALL("cudaMemset3D cudaMemset3DAsync", "", fill_3d),
    CALL("cuMemcpyBatchAsync_v2 cudaMemcpyBatchAsync@13", "ooo", copy_batch, NEEDS_HEALTH),
    {0},
};
