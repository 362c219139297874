// Two of three warps meet at a named barrier that counts the whole block. The
// third waits for them at the block barrier.
// expect: deadlock
#include "check.h"

#ifdef FIXED
constexpr int kWorkers = 64;
#else
constexpr int kWorkers = 96;
#endif
__managed__ int out[96];

__global__ void work() {
  __shared__ int first[64], second[64];
  int t = threadIdx.x;
  if (t < 64) {
    first[t] = t;
    asm volatile("bar.sync 1, %0;" ::"n"(kWorkers) : "memory");  // <- here
    second[t] = first[63 - t];
  }
  __syncthreads();
  out[t] = second[t % 64];
}

int main() {
  work<<<1, 96>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < 96; ++t) EXPECT(out[t] == 63 - t % 64);
}
