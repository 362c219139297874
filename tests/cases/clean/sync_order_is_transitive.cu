// A value reaches its reader through a warp barrier, a block barrier, a flag of
// block scope, a flag of device scope, and the same steps backwards. No two
// neighbors in that chain are the writer and the reader.
#include "check.h"

__device__ int value, across;
__managed__ int result;

__device__ void await(volatile int* flag) {
  while (*flag == 0) {
  }
}

__global__ void pass_along() {
  __shared__ int inside;
  int t = threadIdx.x;
  if (t == 0) inside = 0;
  __syncthreads();
  if (blockIdx.x == 0) {
    if (t == 5) value = 99;
    if (t == 5 || t == 9) __syncwarp(1u << 5 | 1u << 9);
    if (t == 9) {
      __threadfence_block();
      atomicExch_block(&inside, 1);
    }
    if (t == 40) {
      await(&inside);
      __threadfence_block();
    }
    __syncwarp();
    if (t >= 32) asm volatile("bar.sync 1, 64;" ::: "memory");
    if (t == 70) {
      __threadfence();
      atomicExch(&across, 1);
    }
  } else {
    if (t == 33) {
      await(&across);
      __threadfence();
    }
    __syncwarp();
    if (t == 34) {
      __threadfence_block();
      atomicExch_block(&inside, 1);
    }
    if (t == 64) {
      await(&inside);
      __threadfence_block();
    }
    __syncwarp();
    if (t == 95) result = value++;
  }
}

int main() {
  pass_along<<<2, 96>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(result == 99);
}
