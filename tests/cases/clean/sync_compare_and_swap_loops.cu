// Atomics built from compare-and-swap, each seeded by a plain load: a float
// maximum that stops early, a product of doubles, an add to one byte of a word.
#include "check.h"

__managed__ float highest;
__managed__ double product = 1;
__managed__ unsigned packed[2];

__device__ void atomic_max(float* address, float value) {
  int old = *(int*)address, assumed;
  do {
    assumed = old;
    old = atomicCAS((int*)address, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
  } while (assumed != old);
}

__device__ void atomic_multiply(double* address, double factor) {
  unsigned long long* bits = (unsigned long long*)address;
  unsigned long long old = *bits, assumed;
  do {
    assumed = old;
    old = atomicCAS(bits, assumed, __double_as_longlong(factor * __longlong_as_double(assumed)));
  } while (assumed != old);
}

__device__ __noinline__ void atomic_add_byte(unsigned* words, int index) {
  unsigned *word = words + index / 4, shift = index % 4 * 8, old = *word;
  for (;;) {
    unsigned sum = ((old >> shift) + 1) & 0xff;
    unsigned seen = atomicCAS(word, old, (old & ~(0xffu << shift)) | sum << shift);
    if (seen == old) return;
    old = seen;
  }
}

__global__ void combine() {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomic_max(&highest, i * 29 % 256);
  atomic_multiply(&product, i % 16 ? 1.0 : 2.0);
  atomic_add_byte(packed, i % 8);
}

int main() {
  combine<<<4, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(highest == 255 && product == 65536);
  EXPECT(packed[0] == 0x20202020 && packed[1] == 0x20202020);
}
