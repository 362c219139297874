// Each stream scales its own chunk, but the bound is inclusive, so neighbors share one element.
// expect: stream-race
#include <vector>
#include "check.h"

__global__ void scale(float* data, int first, int last) {
  int i = first + threadIdx.x;
  if (i <= last) data[i] *= 2.0f;  // <- here
}

int main() {
  const int chunks = 3, chunk = 50, n = chunks * chunk + 1;
  std::vector<float> host(n, 1.0f);
  float* data;
  CUDA_OK(cudaMalloc(&data, n * sizeof(float)));
  CUDA_OK(cudaMemcpy(data, host.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  cudaStream_t streams[chunks];
  for (int c = 0; c < chunks; ++c) {
    CUDA_OK(cudaStreamCreate(&streams[c]));
#ifdef FIXED
    const int last = (c + 1) * chunk - 1;
#else
    const int last = (c + 1) * chunk;
#endif
    scale<<<1, 64, 0, streams[c]>>>(data, c * chunk, last);
  }
  CUDA_OK(cudaMemcpy(host.data(), data, n * sizeof(float), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n - 1; ++i) EXPECT(host[i] == 2.0f);
  CUDA_OK(cudaFree(data));
}
