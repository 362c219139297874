// Two grid barriers as people write them, used round after round: one with a
// generation and a counter that the last arrival clears, and one with a flag for
// each block that block 0 gathers.
#include "check.h"

constexpr int kBlocks = 8, kThreads = 64, kCount = kBlocks * kThreads, kRounds = 20;
__managed__ int ring[kCount];
__device__ unsigned arrived;
__device__ volatile unsigned generation, came[kBlocks], may_go[kBlocks];

__device__ void counting_barrier() {
  __syncthreads();
  if (threadIdx.x == 0) {
    unsigned mine = generation;
    __threadfence();
    if (atomicAdd(&arrived, 1) == gridDim.x - 1) {
      arrived = 0;
      __threadfence();
      generation = mine + 1;
    }
    while (generation == mine) {
    }
    __threadfence();
  }
  __syncthreads();
}

__device__ void gathering_barrier(unsigned goal) {
  int t = threadIdx.x;
  __threadfence();
  __syncthreads();
  if (t == 0) {
    __threadfence();
    came[blockIdx.x] = goal;
  }
  if (blockIdx.x == 0) {
    while (t < gridDim.x && came[t] != goal) {
    }
    __threadfence();
    __syncthreads();
    __threadfence();
    if (t < gridDim.x) may_go[t] = goal;
  }
  while (t == 0 && may_go[blockIdx.x] != goal) {
  }
  __threadfence();
  __syncthreads();
}

__global__ void rotate() {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 1; round <= kRounds; ++round) {
    int next = ring[(i + 77) % kCount];
    counting_barrier();
    ring[i] = next;
    gathering_barrier(round);
  }
}

int main() {
  for (int i = 0; i < kCount; ++i) ring[i] = i;
  rotate<<<kBlocks, kThreads>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int i = 0; i < kCount; ++i) EXPECT(ring[i] == (i + 77 * kRounds) % kCount);
}
