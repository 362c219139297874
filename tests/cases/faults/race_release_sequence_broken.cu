// Three blocks pass a stage counter along. The middle one advances it with a
// relaxed store, which ends the release sequence that the first one began, so
// the third learns nothing of the first one's data. A read-modify-write goes on with it.
// expect: race
#include <cuda/atomic>
#include "check.h"

__device__ int payload, stage;
__device__ volatile int advanced;
__managed__ int received;

__global__ void relay() {
  cuda::atomic_ref<int, cuda::thread_scope_device> counter(stage);
  if (blockIdx.x == 0) {
    payload = 42;  // <- here
    counter.store(1, cuda::memory_order_release);
  } else if (blockIdx.x == 1) {
    while (counter.load(cuda::memory_order_relaxed) != 1) {
    }
#ifdef FIXED
    counter.fetch_add(1, cuda::memory_order_relaxed);
#else
    counter.store(2, cuda::memory_order_relaxed);
#endif
    advanced = 1;
  } else {
    while (!advanced) {
    }
    while (counter.load(cuda::memory_order_acquire) != 2) {
    }
    received = payload;  // <- here
  }
}

int main() {
  relay<<<3, 1>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(received == 42);
}
