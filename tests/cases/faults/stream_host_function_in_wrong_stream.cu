// The host function that adds up a download is put in another stream than the download.
// expect: stream-race
// flags: -g
#include "check.h"

constexpr int N = 1024;
struct Job { const int* values; int sum; };

__global__ void ones(int* out) { out[threadIdx.x] = 1; }

void CUDART_CB add_up(void* argument) {
  Job* job = (Job*)argument;
  for (int i = 0; i < N; ++i) job->sum += job->values[i];  // <- here
}

int main() {
  int *out, *pinned;
  CUDA_OK(cudaMalloc(&out, N * sizeof(int)));
  CUDA_OK(cudaMallocHost(&pinned, N * sizeof(int)));
  cudaStream_t work, reports;
  CUDA_OK(cudaStreamCreate(&work));
  CUDA_OK(cudaStreamCreate(&reports));
  ones<<<1, N, 0, work>>>(out);
  cudaMemcpyAsync(pinned, out, N * sizeof(int), cudaMemcpyDeviceToHost, work);  // <- here
  Job job = {pinned, 0};
#ifdef FIXED
  CUDA_OK(cudaLaunchHostFunc(work, add_up, &job));
#else
  CUDA_OK(cudaLaunchHostFunc(reports, add_up, &job));
#endif
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(job.sum == N);
  CUDA_OK(cudaFree(out));
  CUDA_OK(cudaFreeHost(pinned));
}
