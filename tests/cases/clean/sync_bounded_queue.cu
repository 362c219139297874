// Many producers and consumers share a ring of eight slots, each with a sequence
// number that is released and acquired. The slots themselves are plain memory.
#include <cuda/atomic>
#include "check.h"

constexpr int kSlots = 8, kEach = 3;
using Counter = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;
__device__ unsigned turns[kSlots], head, tail;
__device__ int2 items[kSlots];
__managed__ int total;

__device__ void await_turn(unsigned slot, unsigned turn) {
  while (Counter(turns[slot]).load(cuda::memory_order_acquire) != turn) __nanosleep(32);
}

__global__ void produce_and_consume() {
  for (int k = 0; k < kEach; ++k) {
    bool produces = blockIdx.x % 2;
    unsigned at = Counter(produces ? tail : head).fetch_add(1, cuda::memory_order_relaxed);
    unsigned slot = at % kSlots, turn = at / kSlots * 2 + !produces;
    await_turn(slot, turn);
    if (produces) items[slot] = make_int2(threadIdx.x, k);
    else atomicAdd(&total, items[slot].x + items[slot].y);
    Counter(turns[slot]).store(turn + 1, cuda::memory_order_release);
  }
}

int main() {
  produce_and_consume<<<4, 40>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(total == 2 * (kEach * 39 * 40 / 2 + 40 * 3));
}
