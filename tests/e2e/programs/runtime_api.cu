// Checks the answers of the runtime API. The argument names a group. A line that ends in
// "// <- here" is a mistake, which must give a finding; no other line may.
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <csetjmp>
#include <cstring>
#include <string>
#include <thread>
#include <vector>
#include "check.h"

#define FAILS(call, error) EXPECT((call) == (error) && cudaGetLastError() == (error))

__device__ int table[4] = {1, 2, 3, 4};
__device__ int* second_entry = &table[1];
__managed__ int managed_total = 5;

__global__ void add(int* data, int amount) { data[threadIdx.x] += amount; }
__global__ void add_entry() { managed_total += *second_entry; }
__global__ __launch_bounds__(64) void bounded() {}
__global__ void fail() { __trap(); }
__global__ void wait_for(volatile int* flag) { while (!*flag) {} }

int* zeros(int count) {
  int* data;
  CUDA_OK(cudaMalloc(&data, count * sizeof(int)));
  CUDA_OK(cudaMemset(data, 0, count * sizeof(int)));
  return data;
}

int first_of(const int* data) {
  int value;
  CUDA_OK(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDefault));
  return value;
}

void mistakes() {
  int host[4] = {}, *data = zeros(4), *pinned;
  cudaStream_t stream;
  cudaEvent_t event;
  float time;
  CUDA_OK(cudaMallocHost(&pinned, sizeof host));
  CUDA_OK(cudaStreamCreate(&stream));
  CUDA_OK(cudaStreamDestroy(stream));
  CUDA_OK(cudaEventCreate(&event));
  FAILS(cudaMalloc((void**)nullptr, 4), cudaErrorInvalidValue);  // <- here
  FAILS(cudaSetDevice(3), cudaErrorInvalidDevice);  // <- here
  FAILS(cudaMemcpy(host, data, 16, cudaMemcpyHostToDevice), cudaErrorInvalidValue);  // <- here
  FAILS(cudaMemcpy(host, data, 16, (cudaMemcpyKind)16), cudaErrorInvalidMemcpyDirection);  // <- here
  FAILS(cudaMemcpy2D(host, 4, data, 8, 8, 2, cudaMemcpyDefault), cudaErrorInvalidPitchValue);  // <- here
  FAILS(cudaMemset(host, 0, 16), cudaErrorInvalidValue);  // <- here
  FAILS(cudaMemset(data + 1, 0, 16), cudaErrorInvalidValue);  // <- here
  FAILS(cudaMemcpyToSymbol("table", host, 16), cudaErrorInvalidSymbol);  // <- here
  FAILS(cudaMemcpyToSymbol(table, host, 16, 4), cudaErrorInvalidValue);  // <- here
  FAILS(cudaStreamSynchronize(stream), cudaErrorInvalidResourceHandle);  // <- here
  FAILS(cudaEventElapsedTime(&time, event, event), cudaErrorInvalidResourceHandle);  // <- here
  FAILS(cudaFree(host), cudaErrorInvalidValue);  // <- here
  FAILS(cudaFree(data + 1), cudaErrorInvalidValue);  // <- here
  FAILS(cudaFree(pinned), cudaErrorInvalidValue);  // <- here
  FAILS(cudaLaunchKernel((void*)zeros, 1, 1, nullptr), CUDART_VERSION < 13000 ? cudaErrorInvalidDeviceFunction : cudaErrorInvalidResourceHandle);  // <- here
  FAILS(cudaLaunchKernel((void*)bounded, 1, 2048, nullptr), CUDART_VERSION < 13000 ? cudaErrorInvalidConfiguration : cudaErrorInvalidValue);  // <- here
  FAILS(cudaLaunchKernel((void*)bounded, 1, 65, nullptr), cudaErrorInvalidValue);  // <- here
  FAILS(cudaLaunchKernel((void*)bounded, 1, 1, nullptr, 50000), cudaErrorInvalidValue);  // <- here
  CUDA_OK(cudaFree(data));
  FAILS(cudaMemset(data, 0, 4), cudaErrorInvalidValue);  // <- here
}

void queries() {
  cudaDeviceProp properties;
  cudaPointerAttributes pointer;
  void* huge;
  int blocks, *data = zeros(1);
  FAILS(cudaMalloc(&huge, size_t(1) << 40), cudaErrorMemoryAllocation);
  FAILS(cudaGetDeviceProperties(&properties, 1), cudaErrorInvalidDevice);
  CUDA_OK(cudaGetLastError());
  CUDA_OK(cudaGetDeviceProperties(&properties, 0));
  EXPECT(properties.major == 9 && properties.multiProcessorCount == 132);
  EXPECT(properties.sharedMemPerBlockOptin == 227 << 10 && properties.clusterLaunch);
  CUDA_OK(cudaPointerGetAttributes(&pointer, data));
  EXPECT(pointer.type == cudaMemoryTypeDevice && !pointer.hostPointer);
  CUDA_OK(cudaPointerGetAttributes(&pointer, &blocks));
  EXPECT(pointer.type == cudaMemoryTypeUnregistered);
  CUDA_OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0));
  EXPECT(blocks == 8);
  EXPECT(cudaCreateChannelDesc(8, 16, 0, 32, cudaChannelFormatKindFloat).w == 32);
  EXPECT(std::string(cudaGetErrorName(cudaErrorNotReady)) == "cudaErrorNotReady");
  EXPECT(std::string(cudaGetErrorString(cudaErrorInvalidPitchValue)) == "invalid pitch value");
  CUDA_OK(cudaFree(nullptr));
  CUDA_OK(cudaFree(data));
}

void variables_and_reset() {
  const int ten = 10;
  managed_total += 1;
  CUDA_OK(cudaMemcpyToSymbol(table, &ten, sizeof ten, sizeof(int)));
  add_entry<<<1, 1>>>();
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(managed_total == 16);
  zeros(100);  // the reset frees it
  CUDA_OK(cudaDeviceReset());
  int entries[4];
  CUDA_OK(cudaMemcpyFromSymbol(entries, table, sizeof entries));
  EXPECT(entries[1] == 2);
}

void boxes() {
  const cudaExtent whole = {10, 4, 3};
  cudaPitchedPtr volume;
  CUDA_OK(cudaMalloc3D(&volume, whole));
  CUDA_OK(cudaMemset3D(volume, 1, whole));
  CUDA_OK(cudaMemset2D((char*)volume.ptr + volume.pitch * 5 + 2, volume.pitch, 7, 3, 2));
  char got[2][2][4];
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = volume;
  copy.srcPos = {1, 1, 1};
  copy.dstPtr = {got, 4, 4, 2};
  copy.extent = {4, 2, 2};
  copy.kind = cudaMemcpyDeviceToHost;
  CUDA_OK(cudaMemcpy3D(&copy));
  EXPECT(memcmp(got, "\1\7\7\7\1\7\7\7\1\1\1\1\1\1\1\1", sizeof got) == 0);
  CUDA_OK(cudaFree(volume.ptr));
}

cudaGraph_t capture_add(int* data, int amount) {
  cudaGraph_t graph;
  CUDA_OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  add<<<1, 1, 0, cudaStreamPerThread>>>(data, amount);
  CUDA_OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  return graph;
}

void graph_updates() {
  int *data = zeros(1), hundred = 100;
  cudaGraph_t graph = capture_add(data, 1);
  cudaGraphExec_t executable;
  CUDA_OK(cudaGraphInstantiate(&executable, graph));
  CUDA_OK(cudaGraphLaunch(executable, 0));
  cudaGraphExecUpdateResultInfo outcome;
  CUDA_OK(cudaGraphExecUpdate(executable, capture_add(data, 10), &outcome));
  CUDA_OK(cudaGraphLaunch(executable, 0));
  cudaGraphNode_t node, empty;
  cudaKernelNodeParams launch;
  size_t count = 1;
  CUDA_OK(cudaGraphGetNodes(graph, &node, &count));
  CUDA_OK(cudaGraphKernelNodeGetParams(node, &launch));
  EXPECT(launch.func == (void*)add && *(int*)launch.kernelParams[1] == 1);
  void* arguments[] = {&data, &hundred};
  launch.kernelParams = arguments;
  CUDA_OK(cudaGraphExecKernelNodeSetParams(executable, node, &launch));
  CUDA_OK(cudaGraphLaunch(executable, 0));
  EXPECT(first_of(data) == 111);
  CUDA_OK(cudaGraphAddEmptyNode(&empty, graph, &node, 1));
  FAILS(cudaGraphExecUpdate(executable, graph, &outcome), cudaErrorGraphExecUpdateFailure);
  CUDA_OK(cudaFree(data));
}

void graph_memory() {
  int *data = zeros(1), five = 5;
  cudaGraph_t graph;
  cudaGraphNode_t nodes[4];
  cudaMemAllocNodeParams scratch = {{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}}};
  scratch.bytesize = sizeof(int);
  CUDA_OK(cudaGraphCreate(&graph, 0));
  CUDA_OK(cudaGraphAddMemAllocNode(nodes, graph, nullptr, 0, &scratch));
  CUDA_OK(cudaGraphAddMemcpyNode1D(nodes + 1, graph, nodes, 1, scratch.dptr, &five, 4, cudaMemcpyDefault));
  CUDA_OK(cudaGraphAddMemcpyNode1D(nodes + 2, graph, nodes + 1, 1, data, scratch.dptr, 4, cudaMemcpyDefault));
  CUDA_OK(cudaGraphAddMemFreeNode(nodes + 3, graph, nodes + 2, 1, scratch.dptr));
  void *freed;
  CUDA_OK(cudaGraphMemFreeNodeGetParams(nodes[3], &freed));
  EXPECT(freed == scratch.dptr);
  cudaGraphExec_t executable;
  CUDA_OK(cudaGraphInstantiate(&executable, graph));
  for (int run = 0; run < 2; ++run) CUDA_OK(cudaGraphLaunch(executable, 0));
  EXPECT(first_of(data) == 5);
  CUDA_OK(cudaFree(data));
}

void two_devices() {
  int *here = zeros(1), *there;
  add<<<1, 1>>>(here, 3);
  CUDA_OK(cudaSetDevice(1));
  CUDA_OK(cudaMalloc(&there, sizeof(int)));
  CUDA_OK(cudaMemcpyPeer(there, 1, here, 0, sizeof(int)));
  add<<<1, 1>>>(there, 4);
  EXPECT(first_of(there) == 7);
  CUDA_OK(cudaFree(here));
  CUDA_OK(cudaFree(there));
}

void sticky_error() {
  void* data;
  fail<<<1, 1>>>();
  EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
  FAILS(cudaMalloc(&data, 4), cudaErrorLaunchFailure);
  CUDA_OK(cudaDeviceReset());
  CUDA_OK(cudaFree(zeros(1)));
  puts("recovered");
}

__global__ void print_and_fail() { printf("first\n"); __trap(); }

void output_before_a_fault() {
  void* data;
  print_and_fail<<<1, 1>>>();
  while (cudaMalloc(&data, 0) == cudaSuccess) {}  // which never waits
  puts("second");
}

void fault_at_exit() { fail<<<1, 1>>>(); }

void deadlock_at_exit() { wait_for<<<1, 1>>>(zeros(1)); }

void kernel_outlives_main() {
  int* flag;
  CUDA_OK(cudaMallocHost(&flag, sizeof(int)));
  *flag = 0;
  wait_for<<<1, 1>>>(flag);
}

void forked_child() {
  int *data = zeros(1), status;
  add<<<1, 1>>>(data, 1);
  if (fork() == 0) exit(cudaDeviceSynchronize() == cudaErrorInitializationError ? 0 : 1);
  EXPECT(wait(&status) > 0 && status == 0 && first_of(data) == 1);
  CUDA_OK(cudaFree(data));
}

// Pages that are guarded in the parent are open in the child, whenever it is forked.
void fork_beside_a_busy_thread() {
  int *idle, status;
  CUDA_OK(cudaMallocManaged(&idle, 1 << 16));
  add<<<1, 1>>>(idle, 1);
  std::atomic<bool> is_over(false);
  std::thread busy([&] {
    for (int* other; !is_over;) {
      CUDA_OK(cudaMallocManaged(&other, 1 << 16));
      add<<<1, 32, 0, cudaStreamPerThread>>>(other, 1);
      CUDA_OK(cudaFree(other));
    }
  });
  for (int round = 0; round < 50; round++) {
    if (fork() == 0) _exit(cudaFree(idle) != cudaErrorInitializationError || *idle > 1);
    EXPECT(wait(&status) > 0 && status == 0);
  }
  is_over = true;
  busy.join();
  CUDA_OK(cudaFree(idle));
}

void host_memory_beside_a_full_device() {
  size_t available;
  void *all, *pinned, *managed;
  CUDA_OK(cudaMemGetInfo(&available, nullptr));
  CUDA_OK(cudaMalloc(&all, available));
  CUDA_OK(cudaMallocHost(&pinned, 1 << 20));
  CUDA_OK(cudaMallocManaged(&managed, 1 << 20));
  CUDA_OK(cudaFreeHost(pinned));
  CUDA_OK(cudaFree(managed));
  CUDA_OK(cudaFree(all));
}

__global__ void take_most_of_the_heap(int* has_it) { *has_it = malloc(6 << 20) != nullptr; }

bool can_take_most_of_the_heap() {
  int* has_it = zeros(1);
  take_most_of_the_heap<<<1, 1>>>(has_it);
  bool result = first_of(has_it);
  CUDA_OK(cudaFree(has_it));
  return result;
}

void heap_of_each_context() {
  EXPECT(can_take_most_of_the_heap() && !can_take_most_of_the_heap());
  CUDA_OK(cudaDeviceReset());
  EXPECT(can_take_most_of_the_heap());
  CUDA_OK(cudaSetDevice(1));
  EXPECT(can_take_most_of_the_heap());
}

void reset_in_host_function() {
  cudaLaunchHostFunc(0, [](void*) { puts(cudaGetErrorName(cudaDeviceReset())); }, nullptr);
  CUDA_OK(cudaDeviceSynchronize());
}

void disabled_node_in_a_captured_launch() {
  int* data = zeros(1);
  cudaGraph_t graph = capture_add(data, 1), outer;
  cudaGraphExec_t executable;
  cudaGraphNode_t node;
  size_t count = 1;
  CUDA_OK(cudaGraphGetNodes(graph, &node, &count));
  CUDA_OK(cudaGraphInstantiate(&executable, graph));
  CUDA_OK(cudaGraphNodeSetEnabled(executable, node, 0));
  CUDA_OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  CUDA_OK(cudaGraphLaunch(executable, cudaStreamPerThread));
  CUDA_OK(cudaStreamEndCapture(cudaStreamPerThread, &outer));
  CUDA_OK(cudaGraphInstantiate(&executable, outer));
  CUDA_OK(cudaGraphLaunch(executable, 0));
  EXPECT(first_of(data) == 0);
  CUDA_OK(cudaFree(data));
}

void pinned_beyond_the_file_size_limit() {
  void* pinned;
  rlimit limit = {1 << 20, 1 << 20};
  EXPECT(setrlimit(RLIMIT_FSIZE, &limit) == 0);
  FAILS(cudaMallocHost(&pinned, 2 << 20), cudaErrorMemoryAllocation);
  puts("alive");
}

sigjmp_buf recovery;

void own_fault_handler() {
  int* data = zeros(1);
  signal(SIGSEGV, [](int) { siglongjmp(recovery, 1); });
  int* later = zeros(1);
  for (int* bad : {(int*)16, (int*)32, data})
    if (!sigsetjmp(recovery, 1)) *(volatile int*)bad = 1;
  CUDA_OK(cudaFree(data));
  CUDA_OK(cudaFree(later));
  puts("recovered");
}

void unsupported_call() {
  cudaIpcMemHandle_t handle;
  FAILS(cudaIpcGetMemHandle(&handle, zeros(1)), cudaErrorNotSupported);
}

struct Held {
  int* data = nullptr;
  ~Held() { cudaFree(data); }
} held;

void freed_by_destructor() { held.data = zeros(1); }

int main(int, char** arguments) {
#define GROUP(name) if (strcmp(arguments[1], #name) == 0) return name(), 0;
  GROUP(mistakes) GROUP(queries) GROUP(variables_and_reset) GROUP(boxes) GROUP(graph_updates)
  GROUP(two_devices) GROUP(sticky_error) GROUP(fault_at_exit) GROUP(kernel_outlives_main)
  GROUP(forked_child) GROUP(own_fault_handler) GROUP(unsupported_call) GROUP(freed_by_destructor)
  GROUP(graph_memory) GROUP(deadlock_at_exit) GROUP(fork_beside_a_busy_thread)
  GROUP(host_memory_beside_a_full_device) GROUP(heap_of_each_context) GROUP(reset_in_host_function)
  GROUP(disabled_node_in_a_captured_launch) GROUP(pinned_beyond_the_file_size_limit)
  GROUP(output_before_a_fault)
  return 3;
}
