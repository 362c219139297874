// Unordered work that shares allocations but no bytes: two streams write the even and the odd
// elements and add to one counter, while the host uses the rest of the same managed page and reads
// a file into the half of a pinned buffer that is not being uploaded.
#include <fcntl.h>
#include <unistd.h>
#include "check.h"

constexpr int N = 128, HALF = 6000;

__global__ void every_other(int* data, int parity, int* counter) {
  data[2 * threadIdx.x + parity] = parity + 1;
  atomicAdd(counter, 1);
}

int main() {
  int *managed, *counter, total;
  char *pinned, *uploaded;
  CUDA_OK(cudaMallocManaged(&managed, 2 * N * sizeof(int)));
  CUDA_OK(cudaMalloc(&counter, sizeof(int)));
  CUDA_OK(cudaMemset(counter, 0, sizeof(int)));
  CUDA_OK(cudaMallocHost(&pinned, 2 * HALF));
  CUDA_OK(cudaMalloc(&uploaded, 2 * HALF));
  cudaStream_t streams[2];
  for (int parity = 0; parity < 2; ++parity) {
    CUDA_OK(cudaStreamCreate(&streams[parity]));
    every_other<<<1, N / 2, 0, streams[parity]>>>(managed, parity, counter);
  }
  for (int i = N; i < 2 * N; ++i) managed[i] = 9;

  int zeros = open("/dev/zero", O_RDONLY);
  for (int turn = 0; turn < 4; ++turn) {
    const int at = turn % 2 * HALF;
    if (turn >= 2) CUDA_OK(cudaStreamSynchronize(streams[turn % 2]));
    EXPECT(read(zeros, pinned + at, HALF) == HALF);
    CUDA_OK(cudaMemcpyAsync(uploaded + at, pinned + at, HALF, cudaMemcpyHostToDevice, streams[turn % 2]));
    EXPECT(pinned[at + HALF / 2] == 0);  // reading what is being read is no race
  }
  CUDA_OK(cudaMemcpy(&total, counter, sizeof total, cudaMemcpyDeviceToHost));
  EXPECT(total == N);
  for (int i = 0; i < 2 * N; ++i) EXPECT(managed[i] == (i < N ? i % 2 + 1 : 9));
  CUDA_OK(cudaFree(managed));
  CUDA_OK(cudaFree(counter));
  CUDA_OK(cudaFree(uploaded));
  CUDA_OK(cudaFreeHost(pinned));
}
