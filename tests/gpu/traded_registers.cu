// One warpgroup gives its registers to two others, as the producer of a matrix product does.
#include "check.h"

constexpr int GROUP = 128, VALUES = 150;

__global__ void __launch_bounds__(3 * GROUP, 1) trade(const float *in, float *out, int rounds)
{
    __shared__ float staged[GROUP];
    if (threadIdx.x < GROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        staged[threadIdx.x] = in[threadIdx.x];
        asm volatile("barrier.sync 1;" ::: "memory");
        return;
    }
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    float values[VALUES], sum = 0;
#pragma unroll
    for (int k = 0; k < VALUES; k++)
        values[k] = k;
    asm volatile("barrier.sync 1;" ::: "memory");
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int k = 0; k < VALUES; k++)
            values[k] = values[k] * staged[round] + 1;
#pragma unroll
    for (int k = 0; k < VALUES; k++)
        sum += values[k];
    out[threadIdx.x - GROUP] = sum;
}

// Managed memory takes the checks' longest paths.
int main()
{
    float *in, *out;
    CUDA_OK(cudaMallocManaged(&in, GROUP * sizeof(float)));
    CUDA_OK(cudaMallocManaged(&out, 2 * GROUP * sizeof(float)));
    for (int i = 0; i < GROUP; i++)
        in[i] = 1;
    trade<<<1, 3 * GROUP>>>(in, out, 3);
    CUDA_OK(cudaDeviceSynchronize());
    for (int i = 0; i < 2 * GROUP; i++)
        EXPECT(out[i] == VALUES * (VALUES - 1) / 2 + 3 * VALUES);
    puts("ok");
}
