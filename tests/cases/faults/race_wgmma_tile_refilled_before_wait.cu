// The tile of B is refilled after a block barrier, while the wgmma that reads it is still running:
// the wait comes only after the loop.
// expect: race
// flags: -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
#include "hopper.h"

__global__ void multiply(float* out) {
  __shared__ __align__(1024) half a[64 * 64], b[8 * 64];
  int t = threadIdx.x;
  float sums[4] = {};
  for (int i = t; i < 64 * 64; i += 128) a[i] = 1;
  for (int round = 1; round <= 2; ++round) {
    for (int i = t; i < 8 * 64; i += 128) b[i] = round;  // <- here
    fence_async();
    __syncthreads();
    wgmma_start(sums, a, b);  // <- here
#ifdef FIXED
    wgmma_wait(sums);
#endif
    __syncthreads();
  }
  wgmma_wait(sums);
  out[t] = sums[0] + sums[1] + sums[2] + sums[3];
}

int main() {
  DeviceArray<float> out(128);
  multiply<<<1, 128>>>(out.data);
  for (float sum : out.fetch()) EXPECT(sum == 4 * 64 * 3);
}
