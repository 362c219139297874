// Tiles leave their sums in shared memory, and the first thread adds them up after
// synchronizing only its own tile.
// expect: race
#include <cooperative_groups.h>
#include "check.h"
namespace cg = cooperative_groups;

__managed__ int total;

__global__ void sum_ranks() {
  __shared__ int sums[4];
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<32> tile = cg::tiled_partition<32>(block);
  if (block.thread_rank() < 4) sums[block.thread_rank()] = 0;
  block.sync();
  int sum = block.thread_rank();
  for (int step = 16; step > 0; step /= 2) sum += tile.shfl_down(sum, step);
  if (tile.thread_rank() == 0) sums[tile.meta_group_rank()] = sum;  // <- here
#ifdef FIXED
  block.sync();
#else
  tile.sync();
#endif
  if (block.thread_rank() == 0) total = sums[0] + sums[1] + sums[2] + sums[3];  // <- here
}

int main() {
  sum_ranks<<<1, 128>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(total == 127 * 128 / 2);
}
