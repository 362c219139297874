// Blocks add to a total atomically and draw a ticket. The last one reads the total
// with a plain load, and clears both with plain stores for the next launch.
#include "check.h"

__device__ unsigned tickets, total;
__managed__ unsigned results[3];

__global__ void sum_indices(int round) {
  __shared__ bool is_last;
  atomicAdd(&total, blockIdx.x * blockDim.x + threadIdx.x + round);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = atomicAdd(&tickets, 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last && threadIdx.x == 37) {
    results[round] = total;
    total = 0;
    tickets = 0;
  }
}

int main() {
  const unsigned n = 300 * 64;
  for (int round = 0; round < 3; ++round) sum_indices<<<300, 64>>>(round);
  CUDA_OK(cudaDeviceSynchronize());
  for (int round = 0; round < 3; ++round) EXPECT(results[round] == n * (n - 1) / 2 + n * round);
}
