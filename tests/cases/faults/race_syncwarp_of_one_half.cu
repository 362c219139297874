// Each half of a warp synchronizes with itself, and then reads what the other half wrote.
// expect: race
#include "check.h"

__managed__ int swapped[64];

__global__ void swap_halves() {
  __shared__ int slots[64];
  int t = threadIdx.x;
  slots[t] = t * t;  // <- here
#ifdef FIXED
  __syncwarp();
#else
  __syncwarp(t & 16 ? 0xffff0000u : 0x0000ffffu);
#endif
  swapped[t] = slots[t ^ 16];  // <- here
}

int main() {
  swap_halves<<<1, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < 64; ++t) EXPECT(swapped[t] == (t ^ 16) * (t ^ 16));
}
