// A matrix product as Hopper's libraries write it. A producer warp fills two stages with tensor
// copies, each block of the cluster multicasting half of B. One thread of the consuming warpgroup
// hands a stage back for all four warps. The edges of all three matrices cut their boxes.
// flags: -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
#include "hopper.h"

constexpr int M = 100, N = 56, K = 296, STAGES = 2, STEPS = (K + 63) / 64, CONSUMERS = 128;

struct Maps { CUtensorMap a, b, c; };

__global__ __cluster_dims__(2) void multiply(const __grid_constant__ Maps maps) {
  __shared__ __align__(1024) half a[STAGES][64 * 64], b[STAGES][64 * 64], c[64 * 64];
  __shared__ uint64_t full[STAGES], empty[STAGES];
  int t = threadIdx.x, rank = blockIdx.x;
  if (t < STAGES) mbarrier_init(&full[t], 1), mbarrier_init(&empty[t], 2);
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed;"
               "barrier.cluster.wait;" ::: "memory");
  if (t == CONSUMERS) {
    for (int step = 0; step < STEPS; ++step) {
      int stage = step % STAGES;
      mbarrier_wait(&empty[stage], (step / STAGES + 1) % 2);
      mbarrier_expect(&full[stage], sizeof a[0] + sizeof b[0]);
      box_load(a[stage], maps.a, 64 * rank, 64 * step, &full[stage], 1 << rank);
      box_load(b[stage] + 32 * 64 * rank, maps.b, 32 * rank, 64 * step, &full[stage], 3);
    }
  } else if (t < CONSUMERS) {
    float sums[8][4] = {};
    for (int step = 0; step < STEPS; ++step) {
      int stage = step % STAGES;
      mbarrier_wait(&full[stage], step / STAGES % 2);
      for (int n = 0; n < 8; ++n) wgmma_start(sums[n], a[stage], b[stage] + 8 * 64 * n);
      for (int n = 0; n < 8; ++n) wgmma_wait(sums[n]);
      if (t % 64 == 0) mbarrier_arrive_in(&empty[stage], t / 64);
    }
    for (int n = 0; n < 8; ++n) {
      half2 upper(sums[n][0], sums[n][1]), lower(sums[n][2], sums[n][3]);
      asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
                   ::"r"(shared(&c[swizzled(t / 32 * 16 + t % 16, 8 * n)])),
                   "r"((uint32_t&)upper), "r"((uint32_t&)lower) : "memory");
    }
    fence_async();
    asm volatile("bar.sync 1, 128;" ::: "memory");
    if (t == 0) box_store(maps.c, 64 * rank, 0, c), bulk_wait_until_read();
  }
  cluster_sync();
}

int main() {
  auto a_at = [](int i) { return i * 7 % 5 - 2; };
  auto b_at = [](int i) { return i * 3 % 7 - 3; };
  DeviceArray<half> a(M * K, a_at), b(N * K, b_at), c(M * N);
  multiply<<<2, CONSUMERS + 32>>>({map_of_halves(a.data, M, K, 64), map_of_halves(b.data, N, K, 32),
                                   map_of_halves(c.data, M, N, 64)});
  auto got = c.fetch();
  for (int i = 0; i < M * N; ++i) {
    int sum = 0;
    for (int k = 0; k < K; ++k) sum += a_at(i / N * K + k) * b_at(i % N * K + k);
    EXPECT(float(got[i]) == sum);
  }
}
