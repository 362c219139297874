// The last block copies only what is left of the input, but tells its mbarrier to expect a whole
// tile.
// expect: deadlock
#include "hopper.h"

__global__ void negate(const int* in, int count, int* out) {
  __shared__ __align__(16) int tile[64];
  __shared__ uint64_t loaded;
  int t = threadIdx.x, first = 64 * blockIdx.x, length = min(64, count - first);
  if (t == 0) {
    mbarrier_init(&loaded, 1);
#ifdef FIXED
    mbarrier_expect(&loaded, length * sizeof(int));
#else
    mbarrier_expect(&loaded, sizeof tile);
#endif
    bulk_load(tile, in + first, length * sizeof(int), &loaded);
  }
  __syncthreads();
  mbarrier_wait(&loaded, 0);  // <- here
  if (t < length) out[first + t] = -tile[t];
}

int main() {
  DeviceArray<int> in(100, [](int i) { return i; }), out(100);
  negate<<<2, 64>>>(in.data, 100, out.data);
  auto got = out.fetch();
  for (int i = 0; i < 100; ++i) EXPECT(got[i] == -i);
}
