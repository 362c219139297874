// A table is filled on the default stream, and then a non-blocking stream is created to use it.
// expect: stream-race
#include "check.h"

__global__ void fill(int* table) {
  table[threadIdx.x] = 3 * threadIdx.x;  // <- here
}

__global__ void look_up(const int* table, int* out) {
  *out = table[11];  // <- here
}

int main() {
  int *table, *out, got;
  CUDA_OK(cudaMalloc(&table, 64 * sizeof(int)));
  CUDA_OK(cudaMalloc(&out, sizeof(int)));
  fill<<<1, 64>>>(table);
  cudaStream_t stream;
#ifdef FIXED
  CUDA_OK(cudaStreamCreate(&stream));
#else
  CUDA_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
#endif
  look_up<<<1, 1, 0, stream>>>(table, out);
  CUDA_OK(cudaMemcpyAsync(&got, out, sizeof got, cudaMemcpyDeviceToHost, stream));
  CUDA_OK(cudaStreamSynchronize(stream));
  EXPECT(got == 33);
  CUDA_OK(cudaFree(table));
  CUDA_OK(cudaFree(out));
}
