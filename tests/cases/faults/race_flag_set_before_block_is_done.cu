// Every thread writes and fences, and thread 0 raises the block's flag. With no
// barrier in between, the flag speaks for thread 0 alone.
// expect: race
#include "check.h"

constexpr int kThreads = 96;
__device__ int row[kThreads], ready;
__managed__ int copy[kThreads];

__global__ void hand_over() {
  if (blockIdx.x == 0) {
    row[threadIdx.x] = 3 * threadIdx.x + 1;  // <- here
    __threadfence();
#ifdef FIXED
    __syncthreads();
#endif
    if (threadIdx.x == 0) atomicExch(&ready, 1);
    return;
  }
  if (threadIdx.x == 0) {
    while (atomicAdd(&ready, 0) == 0) {
    }
    __threadfence();
  }
  __syncthreads();
  copy[threadIdx.x] = row[threadIdx.x];  // <- here
}

int main() {
  hand_over<<<2, kThreads>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int i = 0; i < kThreads; ++i) EXPECT(copy[i] == 3 * i + 1);
}
