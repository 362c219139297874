// Two streams take turns with one constant variable: the second upload may overwrite the factor
// that the first stream's kernel is reading.
// expect: stream-race
// flags: -g
#include "check.h"

__constant__ int factor;

__global__ void multiples(int* out) {
  out[threadIdx.x] = factor * threadIdx.x;  // <- here
}

int main() {
  const int n = 32, factors[] = {3, 5};
  int *out, got[2 * n];
  CUDA_OK(cudaMalloc(&out, sizeof got));
  for (int job = 0; job < 2; ++job) {
    cudaStream_t stream;
    CUDA_OK(cudaStreamCreate(&stream));
    cudaMemcpyToSymbolAsync(factor, &factors[job], 4, 0, cudaMemcpyHostToDevice, stream);  // <- here
    multiples<<<1, n, 0, stream>>>(out + job * n);
#ifdef FIXED
    CUDA_OK(cudaStreamSynchronize(stream));
#endif
    CUDA_OK(cudaStreamDestroy(stream));
  }
  CUDA_OK(cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost));
  for (int i = 0; i < 2 * n; ++i) EXPECT(got[i] == factors[i / n] * (i % n));
  CUDA_OK(cudaFree(out));
}
