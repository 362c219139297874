// Two blocks read each other's shared memory after a cluster barrier, but nothing keeps either
// alive until the other has read.
// expect: use-after-scope
#include <cooperative_groups.h>
#include "hopper.h"

__global__ __cluster_dims__(2) void swap_tiles(int* out) {
  __shared__ int tile[32];
  int t = threadIdx.x, i = 32 * blockIdx.x + t;
  tile[t] = i;
  cluster_sync();
  out[i] = cooperative_groups::cluster_group::map_shared_rank(tile, blockIdx.x ^ 1)[t];  // <- here
#ifdef FIXED
  cluster_sync();
#endif
}

int main() {
  DeviceArray<int> out(64);
  swap_tiles<<<2, 32>>>(out.data);
  auto got = out.fetch();
  for (int i = 0; i < 64; ++i) EXPECT(got[i] == (i ^ 32));
}
