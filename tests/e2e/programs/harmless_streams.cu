// Kernels in two streams, of which one reads more than it uses. The first argument names a pair,
// and a second one makes the read matter.
#include <cstring>

#include "check.h"

struct alignas(16) Point {
    float parts[4];
};

__device__ int flag, best;

template <int FIRST, int SECOND, int THIRD> __global__ void sum(const Point *points, float *out)
{
    const Point &point = points[threadIdx.x];
    out[threadIdx.x] = point.parts[FIRST] + point.parts[SECOND] + point.parts[THIRD];
}

__global__ void set_part(Point *points, int part) { points[threadIdx.x].parts[part] = 2; }

__global__ void test_flag(float *out, int reader)
{
    if (threadIdx.x == reader && flag > 0)
        *out = 1;
}

__global__ void set_flag() { flag = 1; }

__global__ void raise_best(int value)
{
    for (int old = best, guess; guess = old, old = atomicCAS(&best, guess, max(value, guess)), old != guess;) {
    }
}

__global__ void clear_best() { best = 0; }

int main(int count, char **arguments)
{
    auto is = [&](const char *name) { return strcmp(arguments[1], name) == 0; };
    bool races = count > 2;
    Point *points;
    float *out;
    cudaStream_t one, other;
    CUDA_OK(cudaStreamCreate(&one));
    CUDA_OK(cudaStreamCreate(&other));
    CUDA_OK(cudaMalloc(&points, 32 * sizeof *points));
    CUDA_OK(cudaMalloc(&out, 32 * sizeof *out));
    CUDA_OK(cudaMemset(points, 0, 32 * sizeof *points));
    if (is("gap")) {
        sum<0, 2, 3><<<1, 32, 0, one>>>(points, out);
        set_part<<<1, 32, 0, other>>>(points, races ? 2 : 1);
    } else if (is("tail")) {
        set_part<<<1, 32, 0, other>>>(points, races ? 2 : 3);
        sum<0, 1, 2><<<1, 32, 0, one>>>(points, out);
    } else if (is("condition")) {
        test_flag<<<1, 32, 0, one>>>(out, races ? 3 : 99);
        set_flag<<<1, 1, 0, other>>>();
    } else {
        raise_best<<<1, 32, 0, one>>>(1);
        races ? clear_best<<<1, 1, 0, other>>>() : raise_best<<<1, 32, 0, other>>>(2);
    }
    CUDA_OK(cudaDeviceSynchronize());
}
