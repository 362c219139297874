// Races that only --strict or another schedule reports, their nearest relatives that are always
// reported, and corners of barriers and waits. The argument names the kernel to run.
#include <cstring>
#include "check.h"

__device__ int value, flag, lock, sink[64];

__global__ void same_value() { value = 1; }

__global__ void same_increment() { value += 1; }

__global__ void different_values() { value = blockIdx.x + 1; }

template <bool kWriterFences>
__device__ void pass_without_acquire() {
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) {
    value = 5;
    if (kWriterFences) __threadfence();
    atomicExch(&flag, 1);
  } else {
    while (atomicAdd(&flag, 0) == 0) {
    }
    sink[0] = value;
  }
}

__global__ void no_acquire() { pass_without_acquire<true>(); }

__global__ void no_fence_at_all() { pass_without_acquire<false>(); }

// Both are still 0 for the reader, so that either alone would make no difference.
__global__ void two_loads_decide_together() {
  if (blockIdx.x == 0 && value > 0 && flag > 0) sink[0] = 1;
  if (blockIdx.x == 1) value = flag = 1;
}

__device__ int4 quad;

__global__ void gap_follows_a_real_read() {
  if (blockIdx.x == 0) {
    if (threadIdx.x == 0) flag = quad.y;
    __syncthreads();
    atomicAdd(&value, quad.x + quad.z + quad.w);
  } else if (threadIdx.x == 0) {
    quad.y = 7;
  }
}

// Both are loaded in every thread, as one vector.
template <int kReaders>
__device__ void read_beside_a_guarded_read() {
  __shared__ int2 pair;
  if (threadIdx.x == 0) pair = make_int2(flag, flag);
  __syncthreads();
  int least = pair.x;
  if (threadIdx.x % (64 / kReaders) == 0 && pair.y <= least) sink[threadIdx.x] = 1;
  if (threadIdx.x == 0) pair.y = 5;
  atomicAdd(&value, least);
  __syncthreads();
  atomicAdd(&value, pair.y);
}

__global__ void one_reads_the_second_field() { read_beside_a_guarded_read<1>(); }
__global__ void two_read_the_second_field() { read_beside_a_guarded_read<2>(); }

__global__ void two_fields_decide_together() {
  if (blockIdx.x == 0) sink[0] = (quad.x > 0) & (quad.y > 0);
  if (blockIdx.x == 1) quad.x = quad.y = 1;
}

// Both blocks of the last cluster read after block 0, and often enough to fill a short log.
__global__ void __cluster_dims__(2) writes_what_other_clusters_read() {
  if (blockIdx.x == 3 || (blockIdx.x != 1 && threadIdx.x == 0)) atomicAdd(&flag, value);
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  if (blockIdx.x == 3 && threadIdx.x == 0) value = 1;
}

__global__ void fence_before_barrier() {
  if (blockIdx.x == 0) {
    if (threadIdx.x == 1) {
      value = 5;
      __threadfence();
    }
    __syncthreads();
    if (threadIdx.x == 0) atomicExch(&flag, 1);
  } else if (threadIdx.x == 0) {
    while (atomicAdd(&flag, 0) == 0) {
    }
    __threadfence();
    sink[0] = value;
  }
}

__global__ void unused_load() {
  if (threadIdx.x != 0) return;
  int ignored;
  if (blockIdx.x == 0) value = 5;
  else asm volatile("ld.u32 %0, [%1];" : "=r"(ignored) : "l"(&value));
}

__global__ void seeds_swap() {
  int old = value, assumed;
  do {
    assumed = old;
    old = atomicCAS(&value, assumed, 3 * assumed + 1);
  } while (old != assumed);
}

__global__ void seeds_swap_and_is_kept() {
  int old = value;
  sink[blockIdx.x * 32 + threadIdx.x] = old;
  atomicCAS(&value, old, old + 1);
}

__global__ void volatile_lanes() {
  __shared__ volatile int sums[64];
  int t = threadIdx.x;
  sums[t] = t;
  sums[t + 32] = 0;
  __syncwarp();
  for (int step = 16; step > 0; step /= 2) sums[t] += sums[t + step];
  if (t == 0) sink[blockIdx.x] = sums[0];
}

__global__ void exited_warp_outside_barrier() {
  if (threadIdx.x == 0) value = 5;
  if (threadIdx.x < 32) return;
  asm volatile("bar.sync 1, 64;" ::: "memory");
  sink[threadIdx.x - 32] = value;
}

__global__ void exited_lanes_outside_mask() {
  if (threadIdx.x == 0) value = 5;
  if (threadIdx.x < 16) asm volatile("exit;");
  __syncwarp(0xffff0000);
  sink[threadIdx.x] = value;
}

__global__ void producer_arrives_and_exits() {
  int t = threadIdx.x;
  if (t < 32) {
    asm volatile("bar.arrive 1, 96;" ::: "memory");
    return;
  }
  sink[t - 32] = t;
  asm volatile("bar.sync 1, 96;" ::: "memory");
  if (sink[95 - t] != 127 - t) __trap();
}

// The first poll orders the plain load after the store, whether or not the second has happened.
__global__ void polls_again_before_others_read() {
  volatile int* shared_flag = &flag;
  if (blockIdx.x == 0) {
    if (threadIdx.x == 0) *shared_flag = 1;
    return;
  }
#pragma unroll 1
  for (int round = 0; round < gridDim.x; ++round) {
    while (threadIdx.x == 0 && *shared_flag == 0) {
    }
    __syncthreads();
    if (threadIdx.x == 32) sink[round] = flag;
  }
}

__global__ void counts_tries_in_memory() {
  while (*(volatile int*)&flag == 0) atomicAdd(&value, 1);
}

// What a compiler makes of a wait on a flag that is not volatile.
__global__ void hoisted_load() {
  int seen = flag;
  while (seen == 0) __nanosleep(10);
}

__device__ void pass_through_lock() {
  while (atomicCAS(&lock, 0, 1) != 0) {
  }
  __threadfence();
  atomicExch(&lock, 0);
}

// The lock orders the two stores only if the first party takes it first.
__device__ void store_outside_lock(bool is_first) {
  if (is_first) value = 1;
  __threadfence();
  pass_through_lock();
  if (!is_first) value = 2;
}

__global__ void order_of_blocks() {
  if (threadIdx.x == 0) store_outside_lock(blockIdx.x == 0);
}

__global__ void order_of_warps() {
  if (threadIdx.x % 32 == 0) store_outside_lock(threadIdx.x == 0);
}

// Whichever lane comes second sees the flag; only one of them then stores.
__global__ void order_of_lanes() {
  if (threadIdx.x == 0) {
    if (atomicExch(&flag, 1) == 2) value = 1;
  } else if (threadIdx.x == 1) {
    atomicMax(&flag, 2);
    value = 2;
  }
}

#define KERNEL(name, blocks, threads) {#name, name, blocks, threads}

int main(int count, char** arguments) {
  const struct {
    const char* name;
    void (*kernel)();
    int blocks, threads;
  } kernels[] = {
      KERNEL(same_value, 2, 32),
      KERNEL(same_increment, 1, 32),
      KERNEL(different_values, 2, 32),
      KERNEL(no_acquire, 2, 32),
      KERNEL(no_fence_at_all, 2, 32),
      KERNEL(fence_before_barrier, 2, 32),
      KERNEL(unused_load, 2, 32),
      KERNEL(seeds_swap, 2, 32),
      KERNEL(seeds_swap_and_is_kept, 2, 32),
      KERNEL(volatile_lanes, 2, 32),
      KERNEL(exited_warp_outside_barrier, 1, 96),
      KERNEL(exited_lanes_outside_mask, 1, 32),
      KERNEL(producer_arrives_and_exits, 1, 96),
      KERNEL(polls_again_before_others_read, 2, 64),
      KERNEL(counts_tries_in_memory, 2, 32),
      KERNEL(hoisted_load, 2, 32),
      KERNEL(two_loads_decide_together, 2, 1),
      KERNEL(gap_follows_a_real_read, 2, 256),
      KERNEL(one_reads_the_second_field, 1, 64),
      KERNEL(two_read_the_second_field, 1, 64),
      KERNEL(two_fields_decide_together, 2, 1),
      KERNEL(writes_what_other_clusters_read, 4, 256),
      KERNEL(order_of_blocks, 2, 32),
      KERNEL(order_of_warps, 1, 64),
      KERNEL(order_of_lanes, 1, 32),
  };
  for (const auto& entry : kernels) {
    if (count != 2 || strcmp(entry.name, arguments[1]) != 0) continue;
    entry.kernel<<<entry.blocks, entry.threads>>>();
    CUDA_OK(cudaDeviceSynchronize());
    return 0;
  }
  return 3;
}
