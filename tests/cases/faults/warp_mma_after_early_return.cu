// Lanes whose row is outside the matrix return early, as they would in a scalar kernel. But they
// also hold columns of B, which the other rows need.
// expect: warp-sync
#include "hopper.h"

__global__ void multiply(int rows, double* out) {
  int row = threadIdx.x / 4;
#ifndef FIXED
  if (row >= rows) return;
#endif
  double a = row, b = 1, c[2] = {};
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(c[0]), "+d"(c[1]) : "d"(a), "d"(b));  // <- here
  if (row < rows) out[2 * threadIdx.x] = c[0], out[2 * threadIdx.x + 1] = c[1];
}

int main() {
  DeviceArray<double> out(5 * 8);
  multiply<<<1, 32>>>(5, out.data);
  auto got = out.fetch();
  for (int i = 0; i < 5 * 8; ++i) EXPECT(got[i] == 4 * (i / 8));
}
