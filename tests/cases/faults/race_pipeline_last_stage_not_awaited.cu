// A double buffer always leaves one group of copies in flight. In the last round
// nothing new is committed, so the group left in flight is the one being read.
// expect: race
#include <cuda_pipeline.h>
#include "check.h"

constexpr int kTiles = 4;
__managed__ int in[kTiles][32], sums[32];

__device__ void fetch(int* to, const int* from) {
  __pipeline_memcpy_async(to, from, sizeof(int));  // <- here
  __pipeline_commit();
}

__global__ void sum_columns(int tiles) {
  __shared__ int stages[2][32];
  int t = threadIdx.x, sum = 0;
  fetch(&stages[0][t], &in[0][t]);
  for (int k = 0; k < tiles; ++k) {
    if (k + 1 < tiles) fetch(&stages[(k + 1) % 2][t], &in[k + 1][t]);
#ifdef FIXED
    else __pipeline_commit();
#endif
    __pipeline_wait_prior(1);
    sum += stages[k % 2][t];  // <- here
  }
  sums[t] = sum;
}

int main() {
  for (int k = 0; k < kTiles; ++k)
    for (int t = 0; t < 32; ++t) in[k][t] = k + t;
  sum_columns<<<1, 32>>>(kTiles);
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < 32; ++t) EXPECT(sums[t] == 6 + 4 * t);
}
