// Producers claim a slot by advancing the tail, and the consumer takes the tail
// for the number of filled slots. Fences are all there, but before the data.
// expect: race
#include "check.h"

constexpr int kItems = 64;
__device__ int slots[kItems], tail, filled;
__managed__ int total;

__global__ void produce_and_consume() {
  if (blockIdx.x < 2) {
    __threadfence();
    int slot = atomicAdd(&tail, 1);
    slots[slot] = blockIdx.x * 32 + threadIdx.x + 1;  // <- here
    __threadfence();
    atomicAdd(&filled, 1);
    return;
  }
#ifdef FIXED
  volatile int* count = &filled;
#else
  volatile int* count = &tail;
#endif
  while (*count < kItems) {
  }
  __threadfence();
  atomicAdd(&total, slots[threadIdx.x] + slots[threadIdx.x + 32]);  // <- here
}

int main() {
  produce_and_consume<<<3, 32>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(total == kItems * (kItems + 1) / 2);
}
