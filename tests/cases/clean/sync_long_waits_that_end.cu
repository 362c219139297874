// Waits that change no memory for a long time, and are still no deadlock: a poll
// that gives up, one with a timer, a delay, a wait for a block that computes in
// registers, and blocks that each wait for the next one.
#include "check.h"

__device__ volatile int never, answer, turn;
__managed__ int gave_up, timed_out, heard, order[24];

__global__ void poll_and_give_up(int limit) {
  int tries = 0;
  while (!never && ++tries < limit) {
  }
  gave_up = tries;
}

__global__ void poll_with_timer(long long cycles) {
  long long start = clock64();
  while (!never)
    if (clock64() - start > cycles) break;
  unsigned long long begin, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(begin));
  do {
    __nanosleep(1000);
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - begin < 2000000);
  timed_out = 1;
}

__global__ void wait_for_slow_block(int steps) {
  if (blockIdx.x == 0) {
    while (!answer) {
    }
    heard = answer;
    return;
  }
  unsigned state = 1;
  for (int step = 0; step < steps; ++step) state = state * 1664525 + 1013904223;
  answer = state | 1;
}

__global__ void last_goes_first() {
  int place = gridDim.x - 1 - blockIdx.x;
  while (turn != place) {
  }
  order[place] = blockIdx.x;
  turn = place + 1;
}

int main() {
  const int steps = 2000000;
  poll_and_give_up<<<1, 1>>>(300000);
  poll_with_timer<<<1, 1>>>(5000000);
  wait_for_slow_block<<<2, 1>>>(steps);
  last_goes_first<<<24, 1>>>();
  CUDA_OK(cudaDeviceSynchronize());
  unsigned state = 1;
  for (int step = 0; step < steps; ++step) state = state * 1664525 + 1013904223;
  EXPECT(gave_up == 300000 && timed_out && heard == int(state | 1));
  for (int place = 0; place < 24; ++place) EXPECT(order[place] == 23 - place);
}
