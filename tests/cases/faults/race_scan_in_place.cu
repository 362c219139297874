// A Hillis-Steele scan in one buffer has a barrier between its steps, but none
// between the loads and the stores of a step.
// expect: race
#include "check.h"

constexpr int kCount = 128;
__managed__ int sums[kCount];

__global__ void scan() {
  __shared__ int values[kCount];
  int t = threadIdx.x;
  values[t] = t + 1;
  for (int step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    int left = t >= step ? values[t - step] : 0;  // <- here
#ifdef FIXED
    __syncthreads();
#endif
    values[t] += left;  // <- here
  }
  sums[t] = values[t];
}

int main() {
  scan<<<1, kCount>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < kCount; ++t) EXPECT(sums[t] == (t + 1) * (t + 2) / 2);
}
