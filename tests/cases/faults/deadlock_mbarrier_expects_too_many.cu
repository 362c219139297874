// The barrier expects every thread of the block, but those beyond the data have
// returned. Unlike __syncthreads, it does not count them as arrived.
// expect: deadlock
#include <cuda/barrier>
#include "check.h"

__managed__ int out[48];

__global__ void reverse(int n) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ int values[64];
  int t = threadIdx.x;
  if (t == 0) init(&barrier, blockDim.x);
  __syncthreads();
  if (t >= n) {
#ifdef FIXED
    barrier.arrive_and_drop();
#endif
    return;
  }
  values[t] = t;
  barrier.arrive_and_wait();  // <- here
  out[t] = values[n - 1 - t];
}

int main() {
  reverse<<<1, 64>>>(48);
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < 48; ++t) EXPECT(out[t] == 47 - t);
}
