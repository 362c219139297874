// A 5 by 3 product in 16 by 16 tiles whose other rows and columns are never written, and whose
// results there are never used. The warp loads and stores one tile in place, in two layouts, with
// no barrier between, and its lanes come to the product from a spin of uneven length.
#include <mma.h>
#include "hopper.h"
using namespace nvcuda::wmma;

constexpr int M = 5, N = 3;

__global__ void multiply(float* out) {
  __shared__ __align__(32) half a[16][16], b[16][16];
  __shared__ __align__(32) float c[16][16];
  __shared__ int turn;
  int t = threadIdx.x;
  if (t == 0) turn = 0;
  for (int i = t; i < M * 16; i += 32) a[i / 16][i % 16] = i / 16 + 1;
  for (int i = t; i < 16 * N; i += 32) b[i / N][i % N] = i % N + 1;
  if (t < M * N) c[t / N][t % N] = t;
  __syncwarp();
  while (atomicCAS(&turn, t, t + 1) < t) {}
  fragment<matrix_a, 16, 16, 16, half, row_major> rows;
  fragment<matrix_b, 16, 16, 16, half, row_major> columns;
  fragment<accumulator, 16, 16, 16, float> sums;
  load_matrix_sync(rows, a[0], 16);
  load_matrix_sync(columns, b[0], 16);
  load_matrix_sync(sums, c[0], 16, mem_row_major);
  mma_sync(sums, rows, columns, sums);
  store_matrix_sync(c[0], sums, 16, mem_col_major);
  __syncwarp();
  if (t < M * N) out[t] = c[t % N][t / N];
}

int main() {
  DeviceArray<float> out(M * N);
  multiply<<<1, 32>>>(out.data);
  auto got = out.fetch();
  for (int i = 0; i < M * N; ++i) EXPECT(got[i] == i + 16 * (i / N + 1) * (i % N + 1));
}
