// Eight lanes reduce among themselves under the full mask, while the other 24
// lanes that it names wait for them at the block barrier.
// expect: warp-sync
#include "check.h"

__managed__ int totals[64];

__global__ void share_sum() {
  __shared__ int total;
#ifdef FIXED
  const unsigned members = 0xffu;
#else
  const unsigned members = 0xffffffffu;
#endif
  if (threadIdx.x < 8) {
    int sum = threadIdx.x + 1;
    for (int step = 4; step > 0; step /= 2)
      sum += __shfl_xor_sync(members, sum, step);  // <- here
    if (threadIdx.x == 0) total = sum;
  }
  __syncthreads();
  totals[threadIdx.x] = total;
}

int main() {
  share_sum<<<1, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < 64; ++t) EXPECT(totals[t] == 36);
}
