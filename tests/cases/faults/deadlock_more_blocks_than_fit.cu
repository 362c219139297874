// A hand-made grid barrier needs all blocks on the device at once. These are more
// than fit, and those that wait never make room.
// expect: deadlock
#include "check.h"

__device__ unsigned arrived;
__managed__ int passed;

__global__ void meet() {
  if (threadIdx.x == 0) {
    atomicAdd(&arrived, 1);
    while (*(volatile unsigned*)&arrived < gridDim.x) {  // <- here
    }
    atomicAdd(&passed, 1);
  }
  __syncthreads();
}

int main() {
  int processors, each;
  CUDA_OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  CUDA_OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet, 512, 0));
#ifdef FIXED
  int blocks = processors * each;
#else
  int blocks = 2 * processors * each;
#endif
  meet<<<blocks, 512>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(passed == blocks);
}
