// A message is published with a fence of cluster scope. That serves the other
// block of the cluster, but not the reader in the next cluster.
// expect: race
#include "check.h"

__device__ int message, posted;
__managed__ int heard[4];

__global__ void __cluster_dims__(2) broadcast() {
  if (blockIdx.x == 0) {
    message = 7;  // <- here
#ifdef FIXED
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
    asm volatile("fence.acq_rel.cluster;" ::: "memory");
#endif
    atomicExch(&posted, 1);
    return;
  }
  while (atomicOr(&posted, 0) == 0) {
  }
  __threadfence();
  heard[blockIdx.x] = message;  // <- here
}

int main() {
  broadcast<<<4, 1>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(heard[1] == 7 && heard[2] == 7 && heard[3] == 7);
}
