// Lanes read a tile straight after their warp stored it. Other lanes hold those elements, and
// store_matrix_sync only waits for the warp before it stores.
// expect: race
#include <mma.h>
#include "hopper.h"
using namespace nvcuda::wmma;

__global__ void transpose(const float* in, float* out) {
  __shared__ __align__(32) float tile[256];
  fragment<accumulator, 16, 16, 16, float> values;
  load_matrix_sync(values, in, 16, mem_row_major);
  store_matrix_sync(tile, values, 16, mem_col_major);  // <- here
#ifdef FIXED
  __syncwarp();
#endif
  for (int i = threadIdx.x; i < 256; i += 32) out[i] = tile[i];  // <- here
}

int main() {
  DeviceArray<float> in(256, [](int i) { return i; }), out(256);
  transpose<<<1, 32>>>(in.data, out.data);
  auto got = out.fetch();
  for (int i = 0; i < 256; ++i) EXPECT(got[i] == i % 16 * 16 + i / 16);
}
