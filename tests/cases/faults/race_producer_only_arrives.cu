// A producer warp announces each buffer on a named barrier of its own, but never
// waits until the consumer has finished with the one buffer that they share.
// expect: race
#include "check.h"

__managed__ int sums[32];

__device__ void arrive(int id) { asm volatile("bar.arrive %0, 64;" ::"r"(id) : "memory"); }
__device__ void wait(int id) { asm volatile("bar.sync %0, 64;" ::"r"(id) : "memory"); }

__global__ void pipeline(int rounds) {
  __shared__ int buffer[32];
  int lane = threadIdx.x % 32, sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    if (threadIdx.x < 32) {
      buffer[lane] = round * lane + round;  // <- here
      arrive(1 + round);
#ifdef FIXED
      wait(15);
#endif
    } else {
      wait(1 + round);
      sum += buffer[lane];  // <- here
#ifdef FIXED
      arrive(15);
#endif
    }
  }
  if (threadIdx.x >= 32) sums[lane] = sum;
}

int main() {
  pipeline<<<1, 64>>>(4);
  CUDA_OK(cudaDeviceSynchronize());
  for (int lane = 0; lane < 32; ++lane) EXPECT(sums[lane] == 6 * (lane + 1));
}
