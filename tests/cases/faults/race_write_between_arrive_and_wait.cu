// A split barrier orders only what a thread did before it arrived. This store
// was moved between the arrival and the wait.
// expect: race
#include <cuda/barrier>
#include "check.h"

__managed__ int rotated[64];

__global__ void rotate() {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ int values[64];
  int t = threadIdx.x;
  values[t] = 0;
  if (t == 0) init(&barrier, blockDim.x);
  __syncthreads();
#ifdef FIXED
  values[t] = t + 1;
  auto token = barrier.arrive();
#else
  auto token = barrier.arrive();
  values[t] = t + 1;  // <- here
#endif
  barrier.wait(std::move(token));
  rotated[t] = values[(t + 32) % 64];  // <- here
}

int main() {
  rotate<<<1, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < 64; ++t) EXPECT(rotated[t] == (t + 32) % 64 + 1);
}
