// The blocks of a cluster keep one histogram in each other's shared memory, with
// atomics of cluster scope or wider between two cluster barriers.
#include <cooperative_groups.h>
#include "check.h"
namespace cg = cooperative_groups;

constexpr int kBins = 16;
__managed__ int counts[2][4 * kBins], visitors[2];

__global__ void __cluster_dims__(4) histogram() {
  __shared__ int bins[kBins];
  cg::cluster_group cluster = cg::this_cluster();
  int t = threadIdx.x, group = blockIdx.x / 4;
  if (t < kBins) bins[t] = 0;
  cluster.sync();
  int bin = (t * 5 + blockIdx.x) % (4 * kBins);
  atomicAdd(cluster.map_shared_rank(bins, bin / kBins) + bin % kBins, 1);
  asm volatile("red.relaxed.cluster.add.u32 [%0], 1;" ::"l"(&visitors[group]) : "memory");
  cluster.sync();
  if (t < kBins) counts[group][cluster.block_rank() * kBins + t] = bins[t] + visitors[group];
}

int main() {
  histogram<<<8, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int group = 0; group < 2; ++group)
    for (int bin = 0; bin < 4 * kBins; ++bin) EXPECT(counts[group][bin] == 4 + 256);
}
