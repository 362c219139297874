// Uses device addresses in several ways, in a process that may have little room for them.
#include <pthread.h>
#include <sys/mman.h>

#include <cstring>
#include <string>

#include "check.h"

__global__ void store(int *cells, long at) { cells[at] = 7; }

static void map_a_page_every(unsigned long step) {
  for (unsigned long address = step; address < 1UL << 47; address += step)
    mmap((void *)address, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int *managed(size_t size) {
  int *cells;
  CUDA_OK(cudaMallocManaged(&cells, size));
  return cells;
}

static void *launch_and_wait(void *cells) {
  store<<<1, 1>>>((int *)cells, 0);
  CUDA_OK(cudaDeviceSynchronize());
  return cells;
}

static void launch_from_small_stack(int *cells) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  EXPECT(pthread_create(&thread, &attributes, launch_and_wait, cells) == 0);
  pthread_join(thread, nullptr);
}

// cramped USE [TEBIBYTES between pages that are mapped first]
int main(int count, char **words) {
  if (count > 2) map_a_page_every(atol(words[2]) << 40);
  std::string use = words[1];
  int *device, *shared = managed(400);
  CUDA_OK(cudaMalloc(&device, 400));
  if (use == "fine") {
    for (int round = 0; round < 100; round++) {  // more in all than a limited process can have
      int *large = managed(64 << 20);
      store<<<1, 1>>>(large, round);
      CUDA_OK(cudaDeviceSynchronize());
      EXPECT(large[round] == 7);
      CUDA_OK(cudaFree(large));
    }
  }
  if (use == "small_stack") launch_from_small_stack(device);
  if (use == "far_overrun") store<<<1, 1>>>(device, 0xffffffffL);
  if (use == "managed_overrun") store<<<1, 1>>>(shared, 5000);
  if (use == "managed_copy_overrun") cudaMemset(shared + 5000, 0, 4);
  if (use == "host_reads_device") return *(volatile int *)device;
  if (use == "host_reads_early") {
    store<<<1, 1>>>(shared, 0);
    printf("%d\n", *shared);
  }
  if (use == "host_reads_freed" || use == "managed_freed") {
    CUDA_OK(cudaFree(shared));
    managed(400);
    if (use == "host_reads_freed") return *(volatile int *)shared;
    store<<<1, 1>>>(shared, 0);
  }
  cudaDeviceSynchronize();
}
