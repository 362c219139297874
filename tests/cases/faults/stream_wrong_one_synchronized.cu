// A result is downloaded in one stream, and the host waits for another before it reads it.
// expect: stream-race
// flags: -g
#include "check.h"

__global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
  const int n = 200;
  int *out, *result;
  CUDA_OK(cudaMalloc(&out, n * sizeof(int)));
  CUDA_OK(cudaMallocHost(&result, n * sizeof(int)));
  cudaStream_t compute, download;
  CUDA_OK(cudaStreamCreate(&compute));
  CUDA_OK(cudaStreamCreate(&download));
  squares<<<1, n, 0, compute>>>(out);
  CUDA_OK(cudaStreamSynchronize(compute));
  cudaMemcpyAsync(result, out, n * sizeof(int), cudaMemcpyDeviceToHost, download);  // <- here
#ifdef FIXED
  CUDA_OK(cudaStreamSynchronize(download));
#else
  CUDA_OK(cudaStreamSynchronize(compute));
#endif
  for (int i = 0; i < n; ++i) EXPECT(result[i] == i * i);  // <- here
  CUDA_OK(cudaFree(out));
  CUDA_OK(cudaFreeHost(result));
}
