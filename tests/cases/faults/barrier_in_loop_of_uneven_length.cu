// A block-stride loop holds a barrier, and the count is no multiple of the block's
// size. Threads with one round less wait at the barrier after the loop.
// expect: barrier-divergence
#include "check.h"

__managed__ int total;

__global__ void count_up(int n) {
  __shared__ int sum;
  if (threadIdx.x == 0) sum = 0;
#ifdef FIXED
  int end = (n + blockDim.x - 1) / blockDim.x * blockDim.x;
#else
  int end = n;
#endif
  for (int i = threadIdx.x; i < end; i += blockDim.x) {
    __syncthreads();  // <- here
    if (i < n) atomicAdd(&sum, i);
  }
  __syncthreads();  // <- here
  if (threadIdx.x == 0) total = sum;
}

int main() {
  count_up<<<1, 64>>>(150);
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(total == 149 * 150 / 2);
}
