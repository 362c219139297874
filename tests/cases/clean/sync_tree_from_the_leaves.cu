// A tree is summed from its leaves, as when refitting a bounding volume hierarchy:
// the second thread to reach a node goes on. Then nodes are pushed on a lock-free
// stack, and whoever pushes last walks it.
#include "check.h"

constexpr int kLeaves = 2048, kNodes = 192;
__device__ int visits[kLeaves], top = -1, pushed;
__managed__ int tree[2 * kLeaves], walked;
__device__ struct { int value, next; } nodes[kNodes];

__global__ void sum_tree() {
  int node = kLeaves + blockIdx.x * blockDim.x + threadIdx.x;
  tree[node] = node - kLeaves;
  for (node /= 2; node > 0; node /= 2) {
    __threadfence();
    if (atomicAdd(&visits[node], 1) == 0) return;
    __threadfence();
    tree[node] = tree[2 * node] + tree[2 * node + 1];
  }
}

__global__ void push_and_walk() {
  int i = blockIdx.x * blockDim.x + threadIdx.x, below = -1, assumed;
  nodes[i].value = i;
  do {
    nodes[i].next = assumed = below;
    __threadfence();
    below = atomicCAS(&top, assumed, i);
  } while (below != assumed);
  __threadfence();
  if (atomicAdd(&pushed, 1) != kNodes - 1) return;
  __threadfence();
  for (int at = top; at >= 0; at = nodes[at].next) walked += nodes[at].value;
}

int main() {
  sum_tree<<<kLeaves / 128, 128>>>();
  push_and_walk<<<kNodes / 64, 64>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(tree[1] == kLeaves * (kLeaves - 1) / 2 && walked == kNodes * (kNodes - 1) / 2);
}
