// Warps that pass data through volatile shared memory, and count on their lanes to stay together.
#include <algorithm>
#include <numeric>
#include <vector>

#include "check.h"

constexpr int THREADS = 256, BLOCKS = 64, COUNT = THREADS * BLOCKS;

__global__ void sum_blocks(const int *in, int *out)
{
    __shared__ volatile int cells[THREADS];
    int t = threadIdx.x;
    cells[t] = in[blockIdx.x * THREADS + t];
    for (int half = THREADS / 2; half >= 32; half /= 2) {
        __syncthreads();
        if (t < half)
            cells[t] += cells[t + half];
    }
    for (int half = 16; half && t < 32; half /= 2)
        cells[t] += cells[t + half];
    if (t == 0)
        out[blockIdx.x] = cells[0];
}

__global__ void scan_warps(const int *in, int *out)
{
    __shared__ volatile int cells[THREADS];
    int t = threadIdx.x, at = blockIdx.x * THREADS + t;
    cells[t] = in[at];
    for (int step = 1; step < 32; step *= 2)
        if (t % 32 >= step)
            cells[t] += cells[t - step];
    out[at] = cells[t];
}

__global__ void sort_warps(const int *in, int *out, int rounds)
{
    __shared__ volatile int cells[THREADS];
    int t = threadIdx.x, at = blockIdx.x * THREADS + t;
    cells[t] = in[at];
    for (int round = 0; round < rounds; round++) {
        if ((t + round) % 2 || t % 32 == 31)
            continue;
        int left = cells[t], right = cells[t + 1];
        if (left > right) {
            cells[t] = right;
            cells[t + 1] = left;
        }
    }
    out[at] = cells[t];
}

// No barrier stands between the plain store and the volatile load of another warp.
__global__ void read_too_early(const int *in, int *out)
{
    __shared__ int cells[THREADS];
    cells[threadIdx.x] = in[threadIdx.x];
    out[threadIdx.x] = ((volatile int *)cells)[threadIdx.x ^ 32]; // <- here
}

// With an argument, it has a race.
int main(int count, char **)
{
    std::vector<int> given(COUNT), got(COUNT), wanted(COUNT);
    for (int &value : given)
        value = rand() % 1000;
    int *in, *out;
    CUDA_OK(cudaMalloc(&in, COUNT * sizeof(int)));
    CUDA_OK(cudaMalloc(&out, COUNT * sizeof(int)));
    CUDA_OK(cudaMemcpy(in, given.data(), COUNT * sizeof(int), cudaMemcpyDefault));
    if (count > 1)
        read_too_early<<<1, THREADS>>>(in, out);
    int wrong = 0;
    auto compare = [&](const char *name, int count) {
        CUDA_OK(cudaMemcpy(got.data(), out, count * sizeof(int), cudaMemcpyDefault));
        if (!std::equal(&got[0], &got[0] + count, &wanted[0]))
            wrong += printf("%s is wrong\n", name);
    };

    sum_blocks<<<BLOCKS, THREADS>>>(in, out);
    for (int at = 0; at < COUNT; at++)
        wanted[at / THREADS] += given[at];
    compare("the sum", BLOCKS);

    scan_warps<<<BLOCKS, THREADS>>>(in, out);
    for (int at = 0; at < COUNT; at += 32)
        std::partial_sum(&given[at], &given[at] + 32, &wanted[at]);
    compare("the scan", COUNT);

    sort_warps<<<BLOCKS, THREADS>>>(in, out, 32);
    wanted = given;
    for (int at = 0; at < COUNT; at += 32)
        std::sort(&wanted[at], &wanted[at] + 32);
    compare("the sort", COUNT);
    return wrong != 0;
}
