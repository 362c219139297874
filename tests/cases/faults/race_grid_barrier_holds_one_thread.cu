// A hand-made grid barrier makes thread 0 wait, and lets the rest of its block run on.
// expect: race
#include "check.h"

constexpr int kBlocks = 4, kThreads = 64, kCount = kBlocks * kThreads;
__device__ int cells[kCount];
__device__ unsigned arrived;
__managed__ int mirrored[kCount];

__device__ void grid_barrier() {
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(&arrived, 1);
    while (*(volatile unsigned*)&arrived < gridDim.x) {
    }
    __threadfence();
  }
#ifdef FIXED
  __syncthreads();
#endif
}

__global__ void mirror() {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  cells[i] = i + 1;  // <- here
  grid_barrier();
  mirrored[i] = cells[kCount - 1 - i];  // <- here
}

int main() {
  mirror<<<kBlocks, kThreads>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int i = 0; i < kCount; ++i) EXPECT(mirrored[i] == kCount - i);
}
