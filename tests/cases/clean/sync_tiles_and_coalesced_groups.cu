// Groups of 8 lanes, of 64 threads and of whichever lanes took a branch exchange
// data through shared memory, each with its own sync and a different number of rounds.
#include <cooperative_groups.h>
#include "check.h"
namespace cg = cooperative_groups;

constexpr int kThreads = 128;
__managed__ int small[kThreads], large[kThreads], picked;

template <class Group>
__device__ int rotate(const Group& group, int* slots, int value, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    slots[group.thread_rank()] = value;
    group.sync();
    value = slots[(group.thread_rank() + 1) % group.size()];
    group.sync();
  }
  return value;
}

__global__ void exchange() {
  __shared__ int slots[kThreads], tickets[kThreads];
  cg::thread_block block = cg::this_thread_block();
  int t = block.thread_rank();
  auto pair_of_warps = cg::tiled_partition<64>(block);
  auto eight = cg::tiled_partition<8>(block);
  small[t] = rotate(eight, slots + t / 8 * 8, t, t / 8 % 5);
  pair_of_warps.sync();
  large[t] = rotate(pair_of_warps, slots + t / 64 * 64, t, 1 + t / 64);
  if (t % 3 == 0) {
    cg::coalesced_group active = cg::coalesced_threads();
    int leader = active.shfl(t, 0);
    if (t == leader) tickets[leader] = atomicAdd(&picked, active.size());
    active.sync();
    if (tickets[leader] + active.thread_rank() >= kThreads) __trap();
  }
}

int main() {
  exchange<<<1, kThreads>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < kThreads; ++t) {
    EXPECT(small[t] == t / 8 * 8 + (t + t / 8 % 5) % 8);
    EXPECT(large[t] == t / 64 * 64 + (t + 1 + t / 64) % 64);
  }
  EXPECT(picked == 43);
}
