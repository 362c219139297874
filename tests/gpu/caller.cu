// The largest blocks, calling a function of another file: callee.cu.
#include "check.h"

extern __device__ int element(const int *data, int index);

__global__ void add_neighbor(int *out, const int *in)
{
    out[threadIdx.x] = element(in, threadIdx.x) + 1;
}

__global__ void __launch_bounds__(1024, 2) add_within_bounds(int *out, const int *in)
{
    out[threadIdx.x] += element(in, threadIdx.x) + 1;
}

int main()
{
    int *data, last;
    CUDA_OK(cudaMalloc(&data, 2048 * sizeof last));
    CUDA_OK(cudaMemset(data, 0, 2048 * sizeof last));
    add_neighbor<<<1, 1024>>>(data + 1024, data);
    add_within_bounds<<<1, 1024>>>(data + 1024, data);
    CUDA_OK(cudaMemcpy(&last, data + 2047, sizeof last, cudaMemcpyDeviceToHost));
    EXPECT(last == 2);
}
