// Turns the ways in which CUDA describes a copy into ours, for calls and for graph nodes.
#pragma once

#include "api/call.h"
#include "device/array.h"
#include "device/copy.h"

typedef struct {
    Copy copy;
    Direction direction;
} CopyRequest;

CUresult request_linear(CopyRequest *request, uint64_t to, uint64_t from, size_t size,
                        enum cudaMemcpyKind kind);
CUresult request_to_symbol(CopyRequest *request, const void *symbol, uint64_t from, size_t size,
                           size_t offset, enum cudaMemcpyKind kind);
CUresult request_from_symbol(CopyRequest *request, uint64_t to, const void *symbol, size_t size,
                             size_t offset, enum cudaMemcpyKind kind);

// One side of a copy of rows.
typedef struct {
    void *pointer;
    size_t pitch;
    Array *array; // instead of those
    size_t x, y;  // in bytes and rows
} Rows;

CUresult request_rows(CopyRequest *request, Rows to, Rows from, size_t width, size_t height,
                      enum cudaMemcpyKind kind);
CUresult request_runtime_3d(CopyRequest *request, const struct cudaMemcpy3DParms *given);
CUresult request_driver_3d(CopyRequest *request, const CUDA_MEMCPY3D *given);
