// Scratch memory is freed in the stream that allocated it while another stream may still use it.
// expect: stream-race
// flags: -g
#include "check.h"

__global__ void first_plus_last(const char* scratch, int n, int* out) {
  *out = scratch[0] + scratch[n - 1];  // <- here
}

int main() {
  const int n = 5000;
  char* scratch;
  int *out, got;
  cudaStream_t owner, worker;
  cudaEvent_t step;
  CUDA_OK(cudaMalloc(&out, sizeof(int)));
  CUDA_OK(cudaStreamCreate(&owner));
  CUDA_OK(cudaStreamCreate(&worker));
  CUDA_OK(cudaEventCreateWithFlags(&step, cudaEventDisableTiming));
  CUDA_OK(cudaMallocAsync(&scratch, n, owner));
  CUDA_OK(cudaMemsetAsync(scratch, 4, n, owner));
  CUDA_OK(cudaEventRecord(step, owner));
  CUDA_OK(cudaStreamWaitEvent(worker, step));
  first_plus_last<<<1, 1, 0, worker>>>(scratch, n, out);
#ifdef FIXED
  CUDA_OK(cudaEventRecord(step, worker));
  CUDA_OK(cudaStreamWaitEvent(owner, step));
#endif
  CUDA_OK(cudaFreeAsync(scratch, owner));  // <- here
  CUDA_OK(cudaMemcpy(&got, out, sizeof got, cudaMemcpyDeviceToHost));
  EXPECT(got == 8);
  CUDA_OK(cudaFree(out));
}
