// A CUDA program that misbehaves as a process. Its arguments are the steps to take, in order.
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

__global__ void collide(int *cell) { *cell = threadIdx.x; }
__global__ void overrun(int *cell) { cell[1] = 1; }
__global__ void fill(int *cell) { *cell = 0; }
__global__ void endless(int *cell) { while (atomicAdd(cell, 2) != 1) {} }

int *cell;
sigjmp_buf recovery;

void run(void (*kernel)(int *), int threads) {
  kernel<<<1, threads>>>(cell);
  cudaDeviceSynchronize();
}

// The children are forked while another thread holds whatever locks a launch takes. The resets make
// it parse and decode the module again and again.
bool fork_during_launches() {
  std::atomic<bool> is_over{false};
  std::thread launcher([&] {
    while (!is_over) {
      cudaDeviceReset();
      cudaMalloc(&cell, sizeof *cell);
      run(fill, 1);
    }
  });
  int failures = 0;
  for (int round = 0, status; round < 100; round++) {
    if (fork() == 0) {
      fill<<<1, 1>>>(cell);
      exit(cudaGetLastError() != cudaErrorInitializationError);
    }
    failures += wait(&status) < 0 || status != 0;
  }
  is_over = true;
  launcher.join();
  return !failures;
}

// First the device is full, then the host. Neither error is sticky.
bool exhaust_memory() {
  size_t available, total;
  void *large;
  cudaMemGetInfo(&available, &total);
  bool is_refused = cudaMalloc(&large, available + 1) == cudaErrorMemoryAllocation &&
                    cudaMallocAsync(&large, available + 1, 0) == cudaErrorMemoryAllocation &&
                    cudaMallocManaged(&large, size_t(1) << 50) == cudaErrorMemoryAllocation &&
                    cudaMallocHost(&large, size_t(1) << 50) == cudaErrorMemoryAllocation;
  rlimit limit = {256 << 20, 256 << 20};
  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
  return is_refused && setrlimit(RLIMIT_DATA, &limit) == 0 &&
         cudaMalloc(&large, 1 << 30) == cudaErrorMemoryAllocation &&
         cudaMallocArray(&array, &format, 8192, 8192) == cudaErrorMemoryAllocation &&
         cudaMalloc(&large, 1 << 20) == cudaSuccess;
}

int main(int, char **steps) {
  cudaMalloc(&cell, sizeof *cell);
  run(fill, 1);
  for (char *self = *steps; *++steps;) {
    auto is = [&](const char *name) { return strcmp(*steps, name) == 0; };
    bool is_fine = true;
    if (is("race")) run(collide, 2);
    if (is("overrun")) run(overrun, 1);
    if (is("start-endless")) run(fill, 1), endless<<<1, 1>>>(cell);
    if (is("wait")) cudaDeviceSynchronize();
    if (is("_exit")) _exit(0);
    if (is("abort")) abort();
    if (is("crash")) *(volatile int *)8 = 1;
    if (is("terminate-launcher")) kill(getppid(), SIGTERM);
    if (is("interrupt-launcher")) signal(SIGINT, SIG_DFL), kill(getppid(), SIGINT);
    if (is("exec")) *steps = self, execv("/proc/self/exe", steps);
    if (is("close")) is_fine = close_range(0, ~0U, 0) == 0;
    if (is("chdir")) is_fine = chdir("/") == 0;
    if (is("fork")) is_fine = fork_during_launches();
    if (is("exhaust")) is_fine = exhaust_memory();
    if (is("recover")) {
      signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
      if (!sigsetjmp(recovery, 1)) *(volatile int *)8 = 1;
    }
    if (!is_fine) return 1;
  }
}
