// Two streams each download one number into a small pinned array. The host waits for the first
// stream only, and reads both numbers.
// expect: stream-race
// flags: -g
#include "check.h"

__global__ void set(int* out, int value) { *out = value; }

int main() {
  int *out, *results;
  CUDA_OK(cudaMalloc(&out, 2 * sizeof(int)));
  CUDA_OK(cudaMallocHost(&results, 2 * sizeof(int)));
  cudaStream_t streams[2];
  for (int s = 0; s < 2; ++s) {
    CUDA_OK(cudaStreamCreate(&streams[s]));
    set<<<1, 1, 0, streams[s]>>>(out + s, s + 1);
    cudaMemcpyAsync(results + s, out + s, 4, cudaMemcpyDeviceToHost, streams[s]);  // <- here
  }
  CUDA_OK(cudaStreamSynchronize(streams[0]));
  EXPECT(results[0] == 1);
#ifdef FIXED
  CUDA_OK(cudaStreamSynchronize(streams[1]));
#endif
  EXPECT(results[1] == 2);  // <- here
  CUDA_OK(cudaFree(out));
  CUDA_OK(cudaFreeHost(results));
}
