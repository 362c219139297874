// Waiting for asynchronous copies covers a thread's own. Reading what another
// thread copied takes a barrier after the wait; this one stands before it.
// expect: race
#include <cuda_pipeline.h>
#include "check.h"

__managed__ int in[64], out[64];

__global__ void reverse() {
  __shared__ int tile[64];
  int t = threadIdx.x;
  __pipeline_memcpy_async(&tile[t], &in[t], sizeof(int));  // <- here
  __pipeline_commit();
  __syncthreads();
  __pipeline_wait_prior(0);
#ifdef FIXED
  __syncthreads();
#endif
  out[t] = tile[63 - t];  // <- here
}

int main() {
  for (int i = 0; i < 64; ++i) in[i] = 5 * i + 1;
  reverse<<<1, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int i = 0; i < 64; ++i) EXPECT(out[i] == in[63 - i]);
}
