// Runs warpsan out of memory, and then goes on.
//   exhaustion TASK data|addresses MEBIBYTES   the task, with so much more than is in use before it
//   exhaustion start data|addresses MEBIBYTES  the same for the first CUDA call
//   exhaustion refuse                          a mixed task, with each allocation refused in turn
#include <cuda_runtime.h>
#include <link.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#define TRY(call)                   \
  do {                              \
    if (cudaError_t error = (call)) \
      return error;                 \
  } while (0)
#define REQUIRE(condition) \
  ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

// The allocator, which refuses one of warpsan's requests on demand

std::atomic<long> countdown;

uintptr_t library_start, library_end;

bool refuses(void *caller) {
  return uintptr_t(caller) - library_start < library_end - library_start && countdown > 0 &&
         --countdown == 0;
}

#define UNLESS_REFUSED(call) return refuses(__builtin_return_address(0)) ? nullptr : call
extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);
void *refusing_malloc(size_t size) asm("malloc");
void *refusing_malloc(size_t size) { UNLESS_REFUSED(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) noexcept { UNLESS_REFUSED(__libc_calloc(count, size)); }
void *realloc(void *old, size_t size) noexcept { UNLESS_REFUSED(__libc_realloc(old, size)); }
void *aligned_alloc(size_t to, size_t size) noexcept { UNLESS_REFUSED(__libc_memalign(to, size)); }
}

// Kernels

__global__ void count_up(int *cells) { cells[threadIdx.x] = threadIdx.x; }

__global__ void increment(int *cells) { atomicAdd(cells, cells[1] > 0); }

__device__ __noinline__ int sum_of_large_array(int step) {
  volatile int array[100000];
  array[step] = step;
  __syncthreads();
  return array[step];
}

__global__ void large_frames(int *cells) {
  volatile int array[10000];
  array[threadIdx.x] = 1;
  cells[blockIdx.x * blockDim.x + threadIdx.x] = array[threadIdx.x] + sum_of_large_array(threadIdx.x);
}

// Each word of a line gets a record of its own.
__global__ void scatter(int *cells, size_t lines) {
  for (size_t line = blockIdx.x; line < lines; line += gridDim.x)
    for (int word = threadIdx.x / 32; word < 32 && threadIdx.x % 32 == 0; word += 8)
      cells[line * 32 + word] = 1;
}

// Each store begins a page of the set of defined bytes.
__global__ void sprinkle(char *bytes, size_t size) {
  for (size_t at = threadIdx.x * size_t(32768); at < size; at += blockDim.x * size_t(32768))
    bytes[at] = 1;
}

__global__ void release_each(int *cells) {
  __threadfence();
  atomicExch(&cells[blockIdx.x * blockDim.x + threadIdx.x], 1);
}

__global__ void wait_for(volatile int *flag) {
  while (!*flag)
    continue;
}

__global__ void hoard(int blocks) {
  for (int at = 0; at < blocks; at++)
    *(volatile char *)malloc(16) = 1;
}

__global__ void spin_together(int *cells) {
  __shared__ int tile[64];
  tile[threadIdx.x * 33 % 64] = 1;
  int *own = (int *)malloc(64);
  for (int at = 0; at < 8; at++)
    ((volatile int *)own)[at] = at;
  __syncthreads();
  __threadfence();
  if (threadIdx.x == 0) {
    while (atomicAdd(cells + 2, 0) != blockIdx.x + 2)
      continue;
    atomicAdd(cells + 2, tile[5] * own[1]);
  }
  free(own);
}

// Tasks

int *cells;
char *large;
const size_t LARGE = 32 << 20, VAST = size_t(1) << 30;
std::string text;

cudaError_t finish() {
  cudaError_t launched = cudaGetLastError(), finished = cudaDeviceSynchronize();
  return launched ? launched : finished;
}

cudaError_t small_task() {
  int sum = 0;
  count_up<<<1, 64>>>(cells);
  increment<<<1, 7>>>(cells);
  TRY(finish());
  TRY(cudaMemcpy(&sum, cells, sizeof sum, cudaMemcpyDeviceToHost));
  REQUIRE(sum == 7);
  return cudaSuccess;
}

void write_module(int statements, int variables) {
  text = ".version 8.0\n.target sm_90\n.address_size 64\n.global .b8 table[] = {0";
  for (int at = 0; at < statements; at++)
    text += ",1";
  text += "};\n";
  for (int at = 0; at < variables; at++)
    text += ".global .b32 v" + std::to_string(at) + ";\n.entry k" + std::to_string(at) + "() {}\n";
  text += ".entry k() {\n.reg .b32 %r<2>; .reg .pred %p; mov.u32 %r0, %tid.x;\n";
  for (int at = 0; at < statements; at++) {
    std::string label = "L" + std::to_string(at);
    text += "ld.global.u8 %r1, [table]; setp.eq.u32 %p, %r1, %r0; @%p bra " + label +
            "; add.u32 %r0, %r0, 1; " + label + ":\n";
  }
  text += "}\n";
}

cudaError_t load_and_launch() {
  cudaLibrary_t library;
  cudaKernel_t kernel;
  TRY(cudaLibraryLoadData(&library, text.c_str(), 0, 0, 0, 0, 0, 0));
  cudaError_t error = cudaLibraryGetKernel(&kernel, library, "k");
  error = error ? error : cudaLaunchKernel(kernel, 1, 1, nullptr, 0, 0);
  error = error ? error : cudaDeviceSynchronize();
  REQUIRE(cudaLibraryUnload(library) == cudaSuccess);
  return error;
}

cudaError_t run_wide_graph(int nodes) {
  cudaGraph_t graph;
  cudaGraphExec_t executable = nullptr;
  cudaGraphNode_t node;
  int blocks = 0;
  void *arguments[] = {&blocks};
  cudaKernelNodeParams launch = {(void *)hoard, 1, 1, 0, arguments};
  TRY(cudaGraphCreate(&graph, 0));
  cudaError_t error = cudaSuccess;
  for (int at = 0; at < nodes && !error; at++)
    error = cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch);
  error = error ? error : cudaGraphInstantiate(&executable, graph);
  error = error ? error : cudaGraphLaunch(executable, 0);
  error = error ? error : cudaDeviceSynchronize();
  REQUIRE(!executable || cudaGraphExecDestroy(executable) == cudaSuccess);
  REQUIRE(cudaGraphDestroy(graph) == cudaSuccess);
  return error;
}

std::vector<void *> made;

template <typename Make, typename Destroy> cudaError_t make_many(Make make, Destroy destroy) {
  cudaError_t error = cudaSuccess;
  for (void *object; made.size() < made.capacity() && !(error = make(&object));)
    made.push_back(object);
  for (; !made.empty(); made.pop_back())
    REQUIRE(destroy(made.back()) == cudaSuccess);
  return error;
}

void prepare(const std::string &task) {
  if (task == "kernel" || task == "module")
    write_module(task == "kernel" ? 50000 : 1, task == "module" ? 60000 : 1);
  if (task == "events" || task == "allocations")
    made.reserve(task == "events" ? 1000000 : 300000);
  cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20);
  REQUIRE(cudaMalloc(&large, task == "definedness" || task == "fill" ? VAST : LARGE) == 0);
  if (task == "races") // without room for the first state of each line, that check is only dropped
    scatter<<<1, 1>>>((int *)large, 1);
  REQUIRE(finish() == cudaSuccess);
}

cudaError_t run(const std::string &task) {
  if (task == "kernel" || task == "module")
    return load_and_launch();
  if (task == "graph")
    return run_wide_graph(4000);
  if (task == "events")
    return make_many([](void **event) { return cudaEventCreate((cudaEvent_t *)event); },
                     [](void *event) { return cudaEventDestroy((cudaEvent_t)event); });
  if (task == "allocations")
    return make_many([](void **address) { return cudaMalloc(address, 1); }, cudaFree);
  if (task == "fill")
    TRY(cudaMemset2D(large, 32768, 1, 1, VAST / 32768));
  if (task == "frames")
    large_frames<<<2, 128>>>((int *)large);
  if (task == "races")
    scatter<<<64, 256>>>((int *)large, LARGE / 256);
  if (task == "definedness")
    sprinkle<<<1, 32>>>(large, VAST);
  if (task == "releases")
    release_each<<<2048, 256>>>((int *)large);
  if (task == "heap")
    hoard<<<4, 64>>>(1000);
  cudaError_t error = finish();
  if (task == "races") { // what this reads is unwritten if that launch was lost
    increment<<<1, 1>>>((int *)large + LARGE / 8 - 2);
    finish();
  }
  return error;
}

cudaError_t mixed_task() {
  TRY(small_task());
  TRY(load_and_launch());
  TRY(run_wide_graph(3));
  void *managed;
  TRY(cudaMallocManaged(&managed, 256));
  count_up<<<1, 64>>>((int *)managed);
  spin_together<<<3, 64>>>((int *)managed);
  cudaError_t error = finish();
  REQUIRE(error || ((int *)managed)[2] == 5);
  REQUIRE(cudaFree(managed) == cudaSuccess);
  return error;
}

size_t bytes_in_use(const char *field) {
  char status[4096] = "";
  FILE *file = fopen("/proc/self/status", "r");
  REQUIRE(file && fread(status, 1, sizeof status - 1, file) && fclose(file) == 0);
  return strtoull(strstr(status, field) + strlen(field), nullptr, 10) << 10;
}

template <typename Work> void under_cap(bool caps_data, size_t margin, Work work) {
  auto resource = caps_data ? RLIMIT_DATA : RLIMIT_AS;
  rlimit before, cap;
  getrlimit(resource, &before);
  cap = {bytes_in_use(caps_data ? "VmData:" : "VmSize:") + margin, before.rlim_max};
  REQUIRE(setrlimit(resource, &cap) == 0);
  work();
  REQUIRE(setrlimit(resource, &before) == 0);
}

void run_and_recover(const std::string &task) {
  puts(cudaGetErrorName(run(task)));
  REQUIRE(cudaFree(large) == cudaSuccess);
  cudaGetLastError();
  puts(cudaGetErrorName(small_task()));
}

// The launch has to return before its kernel ends, however little memory there is for threads.
cudaError_t start() {
  static volatile int flag;
  TRY(cudaMalloc(&cells, 256));
  TRY(cudaHostRegister((void *)&flag, sizeof flag, 0));
  wait_for<<<1, 1>>>(&flag);
  flag = 1;
  TRY(finish());
  return small_task();
}

int find_library(dl_phdr_info *object, size_t, void *) {
  for (int at = 0; strstr(object->dlpi_name, "libcuda.so") && at < object->dlpi_phnum; at++) {
    library_start = object->dlpi_addr;
    library_end = std::max(library_end, library_start + object->dlpi_phdr[at].p_vaddr);
  }
  return 0;
}

void refuse_each() {
  dl_iterate_phdr(find_library, nullptr);
  write_module(3, 2);
  long refused = 0, failed = 0;
  for (;; refused++) {
    countdown = refused + 1;
    cudaError_t error = mixed_task();
    bool is_over = countdown.exchange(0) > 0;
    REQUIRE(error == cudaSuccess || (error == cudaErrorMemoryAllocation && !is_over));
    if (is_over)
      break;
    failed += error != cudaSuccess;
    cudaGetLastError();
    REQUIRE(cudaDeviceReset() == cudaSuccess && cudaMalloc(&cells, 256) == cudaSuccess);
  }
  printf("%ld %ld\n", refused, failed);
}

int main(int count, char **words) {
  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
  std::string task = words[1];
  bool caps_data = count > 2 && strcmp(words[2], "data") == 0;
  size_t margin = count > 3 ? size_t(atoi(words[3])) << 20 : 0;
  if (task == "start")
    under_cap(caps_data, margin, [] { puts(cudaGetErrorName(start())); });
  REQUIRE(cudaMalloc(&cells, 256) == cudaSuccess);
  cudaFree(cells + 1); // a finding, which has to be kept
  cudaGetLastError();
  if (task == "refuse") {
    refuse_each();
  } else if (task != "start") {
    REQUIRE(small_task() == cudaSuccess);
    prepare(task);
    under_cap(caps_data, margin, [&] { run_and_recover(task); });
  }
  cudaGetLastError();
  REQUIRE(small_task() == cudaSuccess);
  puts("done");
}
