// The rows of a tile are padded by two halves against bank conflicts, as one would for plain loads.
// ldmatrix needs every row to start at a multiple of 16 bytes.
// expect: misaligned
#include "hopper.h"

#ifdef FIXED
constexpr int PADDING = 8;
#else
constexpr int PADDING = 2;
#endif

__global__ void transpose(uint32_t* out) {
  __shared__ __align__(16) uint16_t tile[8][8 + PADDING];
  int t = threadIdx.x;
  for (int i = t; i < 64; i += 32) tile[i / 8][i % 8] = i;
  __syncwarp();
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];"
               : "=r"(out[t]) : "r"(shared(tile[t % 8])) : "memory");  // <- here
}

int main() {
  DeviceArray<uint16_t> out(64);
  transpose<<<1, 32>>>((uint32_t*)out.data);
  auto got = out.fetch();
  for (int i = 0; i < 64; ++i) EXPECT(got[i] == i % 8 * 8 + i / 8);
}
