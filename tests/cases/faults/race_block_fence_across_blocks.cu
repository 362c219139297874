// A running total goes from block to block behind a flag, but the fence before
// the flag reaches only the writer's own block.
// expect: race
#include "check.h"

constexpr int kBlocks = 6;
__managed__ int prefix[kBlocks];
__device__ volatile int done[kBlocks];

__global__ void chain() {
  int b = blockIdx.x, before = 0;
  if (b > 0) {
    while (!done[b - 1]) {
    }
    __threadfence();
    before = prefix[b - 1];  // <- here
  }
  prefix[b] = before + b + 1;  // <- here
#ifdef FIXED
  __threadfence();
#else
  __threadfence_block();
#endif
  done[b] = 1;
}

int main() {
  chain<<<kBlocks, 1>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(prefix[kBlocks - 1] == kBlocks * (kBlocks + 1) / 2);
}
