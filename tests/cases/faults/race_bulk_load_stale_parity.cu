// Each round's bulk copy signals the same mbarrier, but the threads always wait for parity 0. From
// the second round on that returns at once, and they read the tile while it is being filled.
// expect: race
#include "hopper.h"

__global__ void sum_tiles(const int* in, int* out) {
  __shared__ __align__(16) int tile[64];
  __shared__ uint64_t loaded;
  int t = threadIdx.x, sum = 0;
  if (t == 0) mbarrier_init(&loaded, 1);
  for (int round = 0; round < 2; ++round) {
    __syncthreads();
    if (t == 0) mbarrier_expect(&loaded, sizeof tile);
    if (t == 0) bulk_load(tile, in + 64 * round, sizeof tile, &loaded);  // <- here
#ifdef FIXED
    mbarrier_wait(&loaded, round % 2);
#else
    mbarrier_wait(&loaded, 0);
#endif
    sum += tile[63 - t];  // <- here
  }
  out[t] = sum;
}

int main() {
  DeviceArray<int> in(128, [](int i) { return i; }), out(64);
  sum_tiles<<<1, 64>>>(in.data, out.data);
  auto got = out.fetch();
  for (int t = 0; t < 64; ++t) EXPECT(got[t] == 2 * (63 - t) + 64);
}
