// Readers of a reader-writer lock leave it with no fence, since they changed
// nothing. Their loads are then not ordered before the next writer's stores.
// expect: race
#include "check.h"

constexpr int kBlocks = 6, kWriter = -1000;
__device__ int holders, balance, readers_served;
__managed__ int observed[kBlocks];

__global__ void bank() {
  if (blockIdx.x + 1 < gridDim.x) {
    while (atomicAdd(&holders, 1) < 0) atomicSub(&holders, 1);
    __threadfence();
    observed[blockIdx.x] = balance + 1;  // <- here
#ifdef FIXED
    __threadfence();
#endif
    atomicSub(&holders, 1);
    atomicAdd(&readers_served, 1);
    return;
  }
  while (atomicAdd(&readers_served, 0) < kBlocks - 1) {
  }
  while (atomicCAS(&holders, 0, kWriter) != 0) {
  }
  __threadfence();
  balance = 50;  // <- here
  __threadfence();
  atomicSub(&holders, kWriter);
}

int main() {
  bank<<<kBlocks, 1>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int b = 0; b < kBlocks - 1; ++b) EXPECT(observed[b] == 1);
}
