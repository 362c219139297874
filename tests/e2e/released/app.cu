// The program that the files beside it were saved from. One launch reaches every kind of object
// that a capture holds, and the host makes mistakes of its own.
#include <nvtx3/nvToolsExtMem.h>

#include <cstdio>

__device__ int counter = 3;
__constant__ int factor = 5;

struct Inputs {
  int *half_written, *managed, *pinned, *freed, *host, *piece, *total;
};

template <class T> struct Cell {
  __device__ __noinline__ static void put(T *to, T value) { *to = value; }
};

__global__ void gather(Inputs in) {
  if (blockIdx.x == 2)
    printf("%d %d %d %d %d\n", counter, factor, in.half_written[0], *in.managed, *in.pinned);
  if (blockIdx.x == 2 || blockIdx.x == 5) {
    Cell<int>::put(in.total, blockIdx.x);
    if (blockIdx.x == 5) return;
    in.total[1] = in.half_written[1] + 1;
    *in.freed = 1;
    *in.host = 1;
    in.piece[4] = 1;
  }
}

__global__ void idle() {}

int *piece_of_a_pool() {
  char *start;
  cudaMalloc(&start, 256);
  nvtxMemVirtualRangeDesc_t whole = {256, start}, part = {16, start + 64};
  nvtxMemHeapDesc_t pool = {NVTX_EXT_COMPATID_MEM, sizeof pool};
  pool.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
  pool.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  pool.typeSpecificDescSize = sizeof whole;
  pool.typeSpecificDesc = &whole;
  nvtxMemRegionsRegisterBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, pool.type,
                                         nvtxMemHeapRegister(nullptr, &pool), 1, sizeof part, &part};
  nvtxMemRegionsRegister(nullptr, &batch);
  return (int *)(start + 64);
}

int main() {
  int seven = 7, four = 4;
  Inputs in = {.host = &seven, .piece = piece_of_a_pool()};
  cudaMalloc(&in.half_written, 8);
  cudaMalloc(&in.total, 8);
  cudaMalloc(&in.freed, 4);
  cudaFree(in.freed);
  cudaFree(in.freed);
  cudaMallocManaged(&in.managed, 4);
  cudaMallocHost(&in.pinned, 4);
  *in.managed = 11;
  *in.pinned = 13;
  cudaMemcpy(in.half_written, &seven, 4, cudaMemcpyHostToDevice);
  cudaMemcpyToSymbol(counter, &four, 4);
  gather<<<8, 1>>>(in);
  idle<<<1, 2048>>>();
  idle<<<1, 1>>>();
  cudaDeviceSynchronize();
}
