// Every lane of several blocks takes a ticket lock; then a reader-writer lock
// guards two numbers that must always add up to nothing.
#include "check.h"

constexpr int kBlocks = 4, kThreads = 48, kWriter = 1 << 20;
__device__ unsigned next_ticket;
__device__ volatile unsigned serving;
__device__ int holders;
__managed__ int visits, credit, debit, torn;

__global__ void take_tickets() {
  unsigned ticket = atomicAdd(&next_ticket, 1);
  while (serving != ticket) {
  }
  __threadfence();
  visits += 1;
  __threadfence();
  serving = ticket + 1;
}

__global__ void read_and_write() {
  bool writes = threadIdx.x % 16 == 3;
  for (;;) {
    int seen = *(volatile int*)&holders;
    bool is_open = writes ? seen == 0 : seen < kWriter;
    if (is_open && atomicCAS(&holders, seen, seen + (writes ? kWriter : 1)) == seen) break;
  }
  __threadfence();
  if (writes) credit += 5, debit -= 5;
  else if (credit + debit != 0) atomicAdd(&torn, 1);
  __threadfence();
  atomicSub(&holders, writes ? kWriter : 1);
}

int main() {
  take_tickets<<<kBlocks, kThreads>>>();
  read_and_write<<<kBlocks, kThreads>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(visits == kBlocks * kThreads && credit == 5 * 3 * kBlocks && torn == 0);
}
