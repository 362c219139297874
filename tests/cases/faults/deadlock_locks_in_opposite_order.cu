// Two transfers lock their source and then their target. The barrier makes sure
// that both hold one lock; the twin takes the lower lock first.
// expect: deadlock
#include "check.h"

__device__ int locks[2];
__managed__ int balances[2];

__device__ void lock(int account) {
  while (atomicCAS(&locks[account], 0, 1) != 0) __nanosleep(20);  // <- here
  __threadfence();
}

__device__ void unlock(int account) {
  __threadfence();
  atomicExch(&locks[account], 0);
}

__global__ void transfer() {
  int from = threadIdx.x / 32, to = 1 - from;
  bool acts = threadIdx.x % 32 == 0;
#ifdef FIXED
  if (acts) lock(0), lock(1);
#else
  if (acts) lock(from);
  __syncthreads();
  if (acts) lock(to);
#endif
  if (!acts) return;
  balances[from] -= 10 + from;
  balances[to] += 10 + from;
  unlock(to);
  unlock(from);
}

int main() {
  transfer<<<1, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(balances[0] == 1 && balances[1] == -1);
}
