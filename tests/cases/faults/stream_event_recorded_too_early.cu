// The event is recorded before the producer is launched, so waiting for it does not order the
// consumer in the other stream after the producer.
// expect: stream-race
#include <vector>
#include "check.h"

__global__ void produce(int* values) {
  values[threadIdx.x] = 2 * threadIdx.x;  // <- here
}

__global__ void consume(const int* values, int* out) {
  out[threadIdx.x] = values[threadIdx.x] + 1;  // <- here
}

int main() {
  const int n = 96;
  int *values, *out;
  CUDA_OK(cudaMalloc(&values, n * sizeof(int)));
  CUDA_OK(cudaMalloc(&out, n * sizeof(int)));
  cudaStream_t first, second;
  cudaEvent_t ready;
  CUDA_OK(cudaStreamCreate(&first));
  CUDA_OK(cudaStreamCreate(&second));
  CUDA_OK(cudaEventCreate(&ready));
#ifdef FIXED
  produce<<<1, n, 0, first>>>(values);
  CUDA_OK(cudaEventRecord(ready, first));
#else
  CUDA_OK(cudaEventRecord(ready, first));
  produce<<<1, n, 0, first>>>(values);
#endif
  CUDA_OK(cudaStreamWaitEvent(second, ready));
  consume<<<1, n, 0, second>>>(values, out);
  std::vector<int> got(n);
  CUDA_OK(cudaMemcpy(got.data(), out, n * sizeof(int), cudaMemcpyDeviceToHost));
  for (int i = 0; i < n; ++i) EXPECT(got[i] == 2 * i + 1);
  CUDA_OK(cudaFree(values));
  CUDA_OK(cudaFree(out));
}
