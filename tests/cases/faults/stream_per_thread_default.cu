// Built with per-thread default streams, a launch in a thread that has been joined is not ordered
// before the main thread's copy: joining waits for the thread, not for its stream.
// expect: stream-race
// flags: -g --default-stream per-thread
#include <thread>
#include "check.h"

__global__ void number(int* out) {
  out[threadIdx.x] = threadIdx.x;  // <- here
}

int main() {
  const int n = 40;
  int *out, got[n];
  CUDA_OK(cudaMalloc(&out, sizeof got));
  std::thread([&] {
    number<<<1, n>>>(out);
#ifdef FIXED
    CUDA_OK(cudaStreamSynchronize(0));
#endif
  }).join();
  CUDA_OK(cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost));  // <- here
  for (int i = 0; i < n; ++i) EXPECT(got[i] == i);
  CUDA_OK(cudaFree(out));
}
