// The host and a running kernel pass data through mapped memory, ordered by volatile flags and
// system-wide fences instead of any CUDA call. Then the host learns of other work by polling.
#include <atomic>
#include "check.h"

struct Mailbox { volatile int asked, answered; int question, answer; };

__global__ void answer(Mailbox* box) {
  while (!box->asked) {}
  __threadfence_system();
  box->answer = 2 * box->question;
  __threadfence_system();
  box->answered = 1;
}

__global__ void increment(int* value) { *value += 1; }

int main() {
  Mailbox* box;
  cudaStream_t stream;
  CUDA_OK(cudaHostAlloc(&box, sizeof *box, cudaHostAllocMapped));
  CUDA_OK(cudaStreamCreate(&stream));
  box->asked = box->answered = 0;
  answer<<<1, 1, 0, stream>>>(box);
  box->question = 21;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  box->asked = 1;
  while (!box->answered) {}
  std::atomic_thread_fence(std::memory_order_seq_cst);
  EXPECT(box->answer == 42);

  increment<<<1, 1, 0, stream>>>(&box->answer);
  while (cudaStreamQuery(stream) == cudaErrorNotReady) {}
  EXPECT(box->answer == 43);
  CUDA_OK(cudaFreeHost(box));
}
