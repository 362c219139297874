// The tensor map is given the number of rows rounded up to whole boxes. The copy trusts the map, so
// it reads past the allocation instead of filling the last box with zeroes.
// expect: out-of-bounds
#include "hopper.h"

__global__ void sum_columns(const __grid_constant__ CUtensorMap map, float* out) {
  __shared__ __align__(1024) half tile[16 * 64];
  __shared__ uint64_t loaded;
  int t = threadIdx.x;
  if (t == 0) mbarrier_init(&loaded, 1), mbarrier_expect(&loaded, sizeof tile);
  if (t == 0) box_load(tile, map, 16 * blockIdx.x, 0, &loaded, 1);  // <- here
  __syncthreads();
  mbarrier_wait(&loaded, 0);
  float sum = 0;
  for (int row = 0; row < 16; ++row) sum += float(tile[swizzled(row, t)]);
  atomicAdd(&out[t], sum);
}

int main() {
  const int rows = 21, boxes = 2;
  DeviceArray<half> in(rows * 64, [](int i) { return i % 64; });
  DeviceArray<float> out(64, [](int) { return 0; });
#ifdef FIXED
  CUtensorMap map = map_of_halves(in.data, rows, 64, 16);
#else
  CUtensorMap map = map_of_halves(in.data, 16 * boxes, 64, 16);
#endif
  sum_columns<<<boxes, 64>>>(map, out.data);
  auto got = out.fetch();
  for (int t = 0; t < 64; ++t) EXPECT(got[t] == rows * t);
}
