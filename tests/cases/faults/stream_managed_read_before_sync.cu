// The host reads a managed total right after the launch, without waiting for the kernel.
// expect: stream-race
// flags: -g
#include "check.h"

__global__ void count_odd(int* total) {
  if (threadIdx.x % 2) atomicAdd(total, 1);  // <- here
}

int main() {
  int* total;
  CUDA_OK(cudaMallocManaged(&total, sizeof(int)));
  *total = 0;
  count_odd<<<3, 64>>>(total);
#ifdef FIXED
  CUDA_OK(cudaDeviceSynchronize());
#endif
  int got = *total;  // <- here
  EXPECT(got == 96);
  CUDA_OK(cudaFree(total));
}
