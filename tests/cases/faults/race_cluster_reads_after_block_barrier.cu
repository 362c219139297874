// Blocks of a cluster read each other's shared memory after a barrier of the block alone.
// expect: race
#include <cooperative_groups.h>
#include "check.h"
namespace cg = cooperative_groups;

__managed__ int seen[2][32];

__global__ void __cluster_dims__(2) trade() {
  __shared__ int mine[32];
  cg::cluster_group cluster = cg::this_cluster();
  int t = threadIdx.x;
  mine[t] = 0;
  cluster.sync();
  mine[t] = 100 * blockIdx.x + t + 1;  // <- here
#ifdef FIXED
  cluster.sync();
#else
  __syncthreads();
#endif
  seen[blockIdx.x][t] = cluster.map_shared_rank(mine, blockIdx.x ^ 1)[t];  // <- here
  cluster.sync();
}

int main() {
  trade<<<2, 32>>>();
  CUDA_OK(cudaDeviceSynchronize());
  for (int t = 0; t < 32; ++t) EXPECT(seen[0][t] == 101 + t && seen[1][t] == 1 + t);
}
