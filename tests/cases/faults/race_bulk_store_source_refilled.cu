// Results leave through one staging tile and a bulk store. The next round refills the tile after a
// barrier, but nobody has waited for the store to read it.
// expect: race
#include "hopper.h"

__global__ void count_up(int* out) {
  __shared__ __align__(16) int tile[64];
  int t = threadIdx.x;
  for (int round = 0; round < 3; ++round) {
    tile[t] = 64 * round + t;  // <- here
    fence_async();
    __syncthreads();
    if (t == 0) bulk_store(out + 64 * round, tile, sizeof tile);  // <- here
#ifdef FIXED
    if (t == 0) bulk_wait_until_read();
#endif
    __syncthreads();
  }
  if (t == 0) bulk_wait_until_read();
}

int main() {
  DeviceArray<int> out(192);
  count_up<<<1, 64>>>(out.data);
  auto got = out.fetch();
  for (int i = 0; i < 192; ++i) EXPECT(got[i] == i);
}
