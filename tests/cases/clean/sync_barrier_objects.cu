// A producer warp feeds two consumer warps through two buffers, each with a "filled"
// and a "free" cuda::barrier. Then all blocks meet at a barrier of device scope.
#include <cuda/barrier>
#include "check.h"

constexpr int kBlocks = 3, kRounds = 9;
using BlockBarrier = cuda::barrier<cuda::thread_scope_block>;
using GridBarrier = cuda::barrier<cuda::thread_scope_device>;
__device__ int sums[kBlocks][64];
__managed__ int totals[kBlocks][64];

__global__ void prepare(GridBarrier* all) { init(all, kBlocks * 64); }

__global__ void stream_rows(GridBarrier* all) {
  __shared__ BlockBarrier filled[2], free[2];
  __shared__ int buffers[2][32];
  int t = threadIdx.x, sum = 0;
  if (t < 2) init(&filled[t], blockDim.x), init(&free[t], blockDim.x);
  __syncthreads();
  if (t >= 64) {
    for (int round = 0; round < kRounds; ++round) {
      free[round % 2].arrive_and_wait();
      buffers[round % 2][t - 64] = round + blockIdx.x;
      (void)filled[round % 2].arrive();
    }
    return;
  }
  (void)free[0].arrive();
  (void)free[1].arrive();
  for (int round = 0; round < kRounds; ++round) {
    filled[round % 2].arrive_and_wait();
    sum += buffers[round % 2][(t + round) % 32];
    (void)free[round % 2].arrive();
  }
  sums[blockIdx.x][t] = sum;
  all->arrive_and_wait();
  totals[blockIdx.x][t] = sums[(blockIdx.x + 1) % kBlocks][63 - t];
}

int main() {
  GridBarrier* all;
  CUDA_OK(cudaMalloc(&all, sizeof *all));
  prepare<<<1, 1>>>(all);
  stream_rows<<<kBlocks, 96>>>(all);
  CUDA_OK(cudaDeviceSynchronize());
  for (int b = 0; b < kBlocks; ++b)
    for (int t = 0; t < 64; ++t) EXPECT(totals[b][t] == 36 + kRounds * ((b + 1) % kBlocks));
  CUDA_OK(cudaFree(all));
}
