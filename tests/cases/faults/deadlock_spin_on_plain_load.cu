// The flag is not volatile, so the compiler loads it once and spins on the register.
// expect: deadlock or race
#include "check.h"

__device__ int go, waiting;
__managed__ unsigned woke;

__global__ void wait_for_go() {
#ifdef FIXED
  volatile int* flag = &go;
#else
  int* flag = &go;
#endif
  if (blockIdx.x == 0) {
    atomicExch(&waiting, 1);
    while (*flag == 0) asm volatile("nanosleep.u32 10;");  // <- here
    woke = 1;
  } else {
    while (atomicAdd(&waiting, 0) == 0) {
    }
    *flag = 1;
  }
}

int main() {
  wait_for_go<<<2, 1>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(woke == 1);
}
