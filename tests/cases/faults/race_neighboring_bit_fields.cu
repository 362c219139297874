// Two warps set different bit fields of one record. The fields share a byte, so
// each assignment rewrites the other field too.
// expect: race
#include "check.h"

struct Cell {
#ifdef FIXED
  unsigned char color, depth;
#else
  unsigned char color : 4, depth : 4;
#endif
};
__managed__ Cell cells[32];

__device__ __noinline__ void paint(Cell* cell, int color) {
  cell->color = color;  // <- here
}

__device__ __noinline__ void sink(Cell* cell, int depth) {
  cell->depth = depth;  // <- here
}

__global__ void mark() {
  int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) paint(&cells[lane], 1 + lane % 7);
  else sink(&cells[lane], 1 + lane % 5);
}

int main() {
  mark<<<1, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int i = 0; i < 32; ++i) EXPECT(cells[i].color == 1 + i % 7 && cells[i].depth == 1 + i % 5);
}
