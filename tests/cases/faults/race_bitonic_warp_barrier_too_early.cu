// A bitonic sort saves block barriers for strides within a warp. But the step
// that follows a stride of 32 still reads what another warp wrote.
// expect: race
#include "check.h"

constexpr int kCount = 128;
__managed__ int keys[kCount];

__device__ void order(int* a, int* b, bool ascending) {
  int x = *a, y = *b;  // <- here
  if ((x > y) == ascending) *a = y, *b = x;  // <- here
}

__global__ void sort() {
  __shared__ int s[kCount];
  int t = threadIdx.x;
  s[t] = keys[t];
  for (int size = 2; size <= blockDim.x; size *= 2) {
    __syncthreads();
    for (int stride = size / 2; stride > 0; stride /= 2) {
      if ((t ^ stride) > t) order(&s[t], &s[t ^ stride], (t & size) == 0);
#ifdef FIXED
      if (stride >= 32) __syncthreads();
#else
      if (stride > 32) __syncthreads();
#endif
      else __syncwarp();
    }
  }
  keys[t] = s[t];
}

int main() {
  for (int i = 0; i < kCount; ++i) keys[i] = i * 37 % kCount;
  sort<<<1, kCount>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int i = 0; i < kCount; ++i) EXPECT(keys[i] == i);
}
