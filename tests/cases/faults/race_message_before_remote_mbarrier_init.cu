// Blocks pass values round a ring with st.async. Only a block barrier follows the initialization of
// the mbarriers, so a block may signal its neighbour's before that exists.
// expect: race or uninitialized
#include "hopper.h"

__global__ __cluster_dims__(4) void pass_on(int* out) {
  __shared__ int inbox[32];
  __shared__ uint64_t delivered;
  int t = threadIdx.x, next = (blockIdx.x + 1) % 4, value = 32 * blockIdx.x + t;
  if (t == 0) mbarrier_init(&delivered, 1), mbarrier_expect(&delivered, sizeof inbox);
#ifdef FIXED
  cluster_sync();
#else
  __syncthreads();
#endif
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];"
               ::"r"(in_block(&inbox[t], next)), "r"(value), "r"(in_block(&delivered, next)) : "memory");  // <- here
  mbarrier_wait(&delivered, 0);
  out[value] = inbox[31 - t];
  cluster_sync();
}

int main() {
  DeviceArray<int> out(128);
  pass_on<<<4, 32>>>(out.data);
  auto got = out.fetch();
  for (int i = 0; i < 128; ++i) EXPECT(got[i] == ((i + 96) % 128 ^ 31));
}
