// Each block waits for its own flag where its predecessor's was meant. The wait
// backs off and counts its tries, so its registers never repeat.
// expect: deadlock
#include "check.h"

constexpr int kBlocks = 4;
__device__ int done[kBlocks];
__managed__ unsigned long long tries[kBlocks];
__managed__ int finished;

__global__ void in_turn() {
  int b = blockIdx.x;
#ifdef FIXED
  int awaited = b - 1;
#else
  int awaited = b;
#endif
  unsigned long long count = 0;
  unsigned pause = 8;
  while (b > 0 && atomicAdd(&done[awaited], 0) == 0) {  // <- here
    __nanosleep(pause);
    if (pause < 256) pause *= 2;
    ++count;
  }
  __threadfence();
  tries[b] = count;
  finished += 1;
  __threadfence();
  atomicExch(&done[b], 1);
}

int main() {
  in_turn<<<kBlocks, 1>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(finished == kBlocks);
}
