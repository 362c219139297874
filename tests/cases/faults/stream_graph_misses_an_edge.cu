// In a graph that is built by hand, the kernel does not depend on the node that clears its counters.
// expect: stream-race
// flags: -g
#include "check.h"

__global__ void tally(int* counters) {
  atomicAdd(&counters[threadIdx.x % 4], 1);  // <- here
}

int main() {
  int *counters, got[4];
  CUDA_OK(cudaMalloc(&counters, sizeof got));
  cudaGraph_t graph;
  cudaGraphNode_t clear, count;
  CUDA_OK(cudaGraphCreate(&graph, 0));
  cudaMemsetParams zeros = {counters, 0, 0, sizeof(int), 4, 1};
  CUDA_OK(cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &zeros));  // <- here
  void* arguments[] = {&counters};
  cudaKernelNodeParams launch = {(void*)tally, dim3(1), dim3(64), 0, arguments, nullptr};
#ifdef FIXED
  CUDA_OK(cudaGraphAddKernelNode(&count, graph, &clear, 1, &launch));
#else
  CUDA_OK(cudaGraphAddKernelNode(&count, graph, nullptr, 0, &launch));
#endif
  cudaGraphExec_t executable;
  CUDA_OK(cudaGraphInstantiate(&executable, graph));
  for (int run = 0; run < 3; ++run) CUDA_OK(cudaGraphLaunch(executable, 0));
  CUDA_OK(cudaMemcpy(got, counters, sizeof got, cudaMemcpyDeviceToHost));
  for (int counter : got) EXPECT(counter == 16);
  CUDA_OK(cudaFree(counters));
}
