// Only 12 of a tile's 16 columns are filled. Unlike spare rows, spare columns of A reach every
// result of the product.
// expect: uninitialized
#include <mma.h>
#include "hopper.h"
using namespace nvcuda::wmma;

__global__ void sum_rows(int depth, float* out) {
  __shared__ __align__(32) half a[16][16];
  for (int i = threadIdx.x; i < 256; i += 32) {
    if (i % 16 < depth) a[i / 16][i % 16] = i / 16;
#ifdef FIXED
    else a[i / 16][i % 16] = 0;
#endif
  }
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, row_major> rows;
  fragment<matrix_b, 16, 16, 16, half, col_major> ones;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(ones, 1);
  fill_fragment(sums, 0);
  load_matrix_sync(rows, a[0], 16);  // <- here
  mma_sync(sums, rows, ones, sums);
  store_matrix_sync(out, sums, 16, mem_row_major);  // <- here
}

int main() {
  DeviceArray<float> out(256);
  sum_rows<<<1, 32>>>(12, out.data);
  auto got = out.fetch();
  for (int i = 0; i < 256; ++i) EXPECT(got[i] == i / 16 * 12);
}
