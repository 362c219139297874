// Reverses an array through shared memory. `by_clang race` leaves out the barrier, and
// `by_clang overrun` makes the array too short.
#ifndef __CUDACC__ // built with -nocudainc
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __host__ __attribute__((host))
#include <__clang_cuda_builtin_vars.h>
#include <cuda_runtime_api.h>
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
#endif
#include <string.h>

enum { COUNT = 64 };

__device__ int bias = 100;

__global__ void reverse(int *values, bool waits)
{
    __shared__ int staged[COUNT];
    staged[threadIdx.x] = threadIdx.x + bias;
    if (waits)
        __syncthreads();
    values[threadIdx.x] = staged[COUNT - 1 - threadIdx.x];
}

int main(int count, char **arguments)
{
    const char *fault = count > 1 ? arguments[1] : "";
    int *values, results[COUNT] = {}, new_bias = 1000;
    cudaMalloc((void **)&values, sizeof results - (strcmp(fault, "overrun") ? 0 : sizeof(int)));
    cudaMemcpyToSymbol((const void *)&bias, &new_bias, sizeof new_bias, 0, cudaMemcpyHostToDevice);
    reverse<<<1, COUNT>>>(values, strcmp(fault, "race") != 0);
    if (cudaDeviceSynchronize() != cudaSuccess || *fault)
        return 1;
    cudaMemcpy(results, values, sizeof results, cudaMemcpyDeviceToHost);
    for (int at = 0; at < COUNT; at++)
        if (results[at] != new_bias + COUNT - 1 - at)
            return 1;
    return 0;
}
