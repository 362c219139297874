// A registered vector is cleared for the next job while its upload may still be reading it.
// expect: stream-race
// flags: -g
#include <algorithm>
#include <vector>
#include "check.h"

__global__ void increment(int* data) { data[threadIdx.x] += 1; }

int main() {
  const int n = 300;
  std::vector<int> staging(n, 7), got(n);
  int* data;
  cudaStream_t stream;
  CUDA_OK(cudaMalloc(&data, n * sizeof(int)));
  CUDA_OK(cudaStreamCreate(&stream));
  CUDA_OK(cudaHostRegister(staging.data(), n * sizeof(int), cudaHostRegisterDefault));
  cudaMemcpyAsync(data, staging.data(), n * sizeof(int), cudaMemcpyHostToDevice, stream);  // <- here
#ifdef FIXED
  CUDA_OK(cudaStreamSynchronize(stream));
#endif
  increment<<<1, n, 0, stream>>>(data);
  std::fill(staging.begin(), staging.end(), 0);
  CUDA_OK(cudaMemcpy(got.data(), data, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int value : got) EXPECT(value == 8);
  CUDA_OK(cudaHostUnregister(staging.data()));
  CUDA_OK(cudaFree(data));
}
