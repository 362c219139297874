// What outlives what: contexts, graphs and their memory, also when they end at a bad moment. The
// argument names a group.
#include <cuda.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#include <atomic>
#include <cstring>
#include <thread>
#include "check.h"

#define DRIVER_OK(call) EXPECT((call) == CUDA_SUCCESS)

__global__ void store(int* to) { *to = 7; }
__global__ void count_to(int end) { for (volatile int at = 0; at < end; at = at + 1) {} }

std::atomic<bool> may_go_on;
std::atomic<int> rounds_run;
void hold(void*) { while (!may_go_on) usleep(1000); }

int* new_cell() {
  int* cell;
  CUDA_OK(cudaMalloc(&cell, sizeof(int)));
  return cell;
}

cudaStream_t new_stream(unsigned flags = 0) {
  cudaStream_t stream;
  CUDA_OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

void use_and_free(int* cell) {
  store<<<1, 1>>>(cell);
  CUDA_OK(cudaDeviceSynchronize());
  CUDA_OK(cudaFree(cell));
}

// Contexts

void runtime_keeps_the_primary_context() {
  CUcontext context;
  DRIVER_OK(cuInit(0));
  DRIVER_OK(cuDevicePrimaryCtxRetain(&context, 0));
  int* cell = new_cell();
  DRIVER_OK(cuDevicePrimaryCtxRelease(0));
  use_and_free(cell);
}

void pool_memory_outlives_a_reset() {
  int* cell;
  CUDA_OK(cudaMallocAsync(&cell, sizeof(int), 0));
  CUDA_OK(cudaDeviceReset());
  use_and_free(cell);
}

void reset_in_another_context_spares_the_primary_one() {
  int* cell = new_cell();
  CUcontext other;
  DRIVER_OK(cuCtxCreate(&other, nullptr, 0, 0));
  CUDA_OK(cudaDeviceReset());
  DRIVER_OK(cuCtxDestroy(other));
  use_and_free(cell);
}

void library_kernel_takes_the_context_of_its_stream() {
  const char text[] = R"(.version 8.0
.target sm_80
.address_size 64
.global .u32 mark;
.entry set() { st.global.u32 [mark], 7; })";
  CUlibrary library;
  CUkernel kernel;
  CUcontext context;
  CUdeviceptr mark;
  int value;
  CUDA_OK(cudaSetDevice(1));
  cudaStream_t stream = new_stream();
  DRIVER_OK(cuLibraryLoadData(&library, text, nullptr, nullptr, 0, nullptr, nullptr, 0));
  DRIVER_OK(cuLibraryGetKernel(&kernel, library, "set"));
  DRIVER_OK(cuCtxPopCurrent(&context));
  DRIVER_OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
  DRIVER_OK(cuCtxPushCurrent(context));
  DRIVER_OK(cuLibraryGetGlobal(&mark, nullptr, library, "mark"));
  DRIVER_OK(cuMemcpyDtoH(&value, mark, sizeof value));
  EXPECT(value == 7);
}

void attribute_is_set_for_one_device() {
  enum { LARGE = 64 << 10 };
  cudaKernel_t kernel;
  CUDA_OK(cudaFuncSetAttribute(count_to, cudaFuncAttributeMaxDynamicSharedMemorySize, LARGE));
  count_to<<<1, 1, LARGE>>>(1);
  CUDA_OK(cudaGetLastError());
  CUDA_OK(cudaSetDevice(1));
  count_to<<<1, 1, LARGE>>>(1);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue);
  CUDA_OK(cudaGetKernel(&kernel, count_to));
  CUDA_OK(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, LARGE, 1));
  CUDA_OK(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 0, 0));
  count_to<<<1, 1, LARGE>>>(1);
  CUDA_OK(cudaGetLastError());
}

// The manual forbids this, but programs that are ending do it.
void reset_beside_a_busy_thread() {
  std::thread busy([] { while (!may_go_on) count_to<<<2, 32>>>(20); });
  for (int round = 0; round < 30; round++) {
    usleep(2000);
    CUDA_OK(cudaDeviceReset());
  }
  may_go_on = true;
  busy.join();
}

void thread_is_cancelled_in_a_wait() {
  pthread_t waiter;
  CUDA_OK(cudaLaunchHostFunc(0, hold, nullptr));
  pthread_create(&waiter, nullptr, [](void* none) { return cudaDeviceSynchronize(), none; }, nullptr);
  usleep(100000);
  pthread_cancel(waiter);
  may_go_on = true;
  pthread_join(waiter, nullptr);
  use_and_free(new_cell());
}

// Order

void box_between_devices_is_ordered_with_both() {
  int *here = new_cell(), *there;
  store<<<1, 1, 0, new_stream(cudaStreamNonBlocking)>>>(here);
  CUDA_OK(cudaSetDevice(1));
  there = new_cell();
  cudaMemcpy3DPeerParms box = {};
  box.srcPtr = {here, 4, 4, 1};
  box.dstPtr = {there, 4, 4, 1};
  box.dstDevice = 1;
  box.extent = {4, 1, 1};
  CUDA_OK(cudaMemcpy3DPeer(&box));
  CUDA_OK(cudaSetDevice(0));
  use_and_free(here);
  CUDA_OK(cudaFree(there));
}

void failed_query_orders_nothing() {
  int* cell = new_cell();
  cudaStream_t first = new_stream(), second = new_stream();
  CUDA_OK(cudaLaunchHostFunc(first, hold, nullptr));
  store<<<1, 1, 0, first>>>(cell);
  EXPECT(cudaStreamQuery(0) == cudaErrorNotReady);
  store<<<1, 1, 0, second>>>(cell);
  may_go_on = true;
  CUDA_OK(cudaFree(cell));
}

__global__ void store_and_trap(int* to) { *to = 7, __trap(); }

void error_shows_that_the_work_is_over() {
  int* cell;
  CUDA_OK(cudaMallocManaged(&cell, sizeof(int)));
  store_and_trap<<<1, 1>>>(cell);
  store<<<1, 1>>>(cell);
  EXPECT(cudaStreamSynchronize(0) == cudaErrorLaunchFailure);
  *(volatile int*)cell = 0;
}

void race_with_work_from_before_the_second_stream() {
  int* cell = new_cell();
  for (int round = 0; round < 20; round++) count_to<<<1, 1>>>(1);
  store<<<1, 1>>>(cell);
  store<<<1, 1, 0, new_stream(cudaStreamNonBlocking)>>>(cell);
  CUDA_OK(cudaFree(cell));
}

// Graphs

cudaGraph_t new_graph() {
  cudaGraph_t graph;
  CUDA_OK(cudaGraphCreate(&graph, 0));
  return graph;
}

// The last node is a root, and the others form a chain or a ring.
cudaGraph_t four_nodes(bool has_ring) {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t nodes[4];
  for (int at = 0; at < 4; at++)
    CUDA_OK(cudaGraphAddEmptyNode(nodes + at, graph, nodes + at - 1, at == 1 || at == 2));
  if (has_ring) CUDA_OK(cudaGraphAddDependencies(graph, nodes + 2, nodes, nullptr, 1));
  return graph;
}

cudaGraph_t around(cudaGraph_t child, cudaGraphNode_t* node) {
  cudaGraph_t graph = new_graph();
  CUDA_OK(cudaGraphAddChildGraphNode(node, graph, nullptr, 0, child));
  return graph;
}

void child_graph_keeps_its_shape() {
  cudaGraphNode_t node, other;
  cudaGraphExec_t executable;
  cudaGraphExecUpdateResultInfo outcome;
  CUDA_OK(cudaGraphInstantiate(&executable, around(four_nodes(false), &node)));
  CUDA_OK(cudaGraphExecUpdate(executable, around(four_nodes(false), &other), &outcome));
  CUDA_OK(cudaGraphExecChildGraphNodeSetParams(executable, node, four_nodes(false)));
  EXPECT(cudaGraphExecUpdate(executable, around(four_nodes(true), &other), &outcome) == cudaErrorGraphExecUpdateFailure);
  EXPECT(outcome.result == cudaGraphExecUpdateErrorTopologyChanged);
  EXPECT(cudaGraphExecChildGraphNodeSetParams(executable, node, four_nodes(true)) == cudaErrorGraphExecUpdateFailure);
  CUDA_OK(cudaGraphLaunch(executable, 0));
}

__global__ void count_down(int* left, cudaGraphConditionalHandle loop) {
  cudaGraphSetConditional(loop, --*left > 0);
}

// The launch of a loop returns only after its last round.
template <typename Ending> void end_beside_a_loop(Ending end) {
  int *left = new_cell(), rounds = 3000;
  cudaGraph_t graph = new_graph(), body;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaStream_t stream = new_stream();
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  loop.conditional = {0, cudaGraphCondTypeWhile, 1};
  CUDA_OK(cudaMemcpy(left, &rounds, sizeof rounds, cudaMemcpyDefault));
  CUDA_OK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  CUDA_OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  CUDA_OK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  count_down<<<1, 1, 0, stream>>>(left, loop.conditional.handle);
  CUDA_OK(cudaLaunchHostFunc(stream, [](void*) { may_go_on = true, rounds_run++; }, nullptr));
  CUDA_OK(cudaStreamEndCapture(stream, &body));
  CUDA_OK(cudaGraphInstantiate(&executable, graph));
  CUDA_OK(cudaGraphDestroy(graph));
  std::thread launcher([=] { CUDA_OK(cudaGraphLaunch(executable, stream)); });
  hold(nullptr);
  end(executable, stream);
  EXPECT(rounds_run == rounds);
  launcher.join();
  CUDA_OK(cudaDeviceReset());
}

void reset_beside_a_loop() { end_beside_a_loop([](auto, auto) { CUDA_OK(cudaDeviceReset()); }); }
void graph_goes_beside_its_loop() { end_beside_a_loop([](auto graph, auto) { CUDA_OK(cudaGraphExecDestroy(graph)); }); }
void stream_goes_beside_its_loop() { end_beside_a_loop([](auto, auto stream) { CUDA_OK(cudaStreamDestroy(stream)); }); }

void memory_node_cannot_change() {
  cudaGraphNode_t node;
  cudaGraphNodeParams memory = {cudaGraphNodeTypeMemAlloc};
  memory.alloc.poolProps = {cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}};
  memory.alloc.bytesize = 4;
  CUDA_OK(cudaGraphAddNode(&node, new_graph(), nullptr, nullptr, 0, &memory));
  EXPECT(cudaGraphNodeSetParams(node, &memory) == cudaErrorNotSupported);
}

void graph_goes_while_its_child_is_captured() {
  cudaGraphNode_t node;
  cudaGraph_t outer = around(new_graph(), &node), child;
  cudaStream_t stream = new_stream();
  CUDA_OK(cudaGraphChildGraphNodeGetGraph(node, &child));
  CUDA_OK(cudaStreamBeginCaptureToGraph(stream, child, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  count_to<<<1, 1, 0, stream>>>(1);
  CUDA_OK(cudaGraphDestroy(outer));
  count_to<<<1, 1, 0, stream>>>(1);
  EXPECT(cudaStreamEndCapture(stream, &child) == cudaErrorStreamCaptureInvalidated);
}

void reference_is_released_after_it_moved() {
  cudaUserObject_t object;
  cudaGraph_t graph = new_graph();
  CUDA_OK(cudaUserObjectCreate(&object, nullptr, [](void*) { may_go_on = true; }, 1, cudaUserObjectNoDestructorSync));
  CUDA_OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  EXPECT(cudaUserObjectRelease(object) == cudaErrorInvalidValue);
  CUDA_OK(cudaGraphDestroy(graph));
  hold(nullptr);
}

// Calls that are refused

void refused_calls_neither_allocate_nor_free() {
  int *cell, *never;
  cudaGraph_t graph;
  cudaStream_t stream = new_stream();
  CUDA_OK(cudaMallocAsync(&cell, sizeof(int), 0));
  CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  EXPECT(cudaFreeAsync(cell, 0) == cudaErrorStreamCaptureImplicit);
  EXPECT(cudaMallocAsync(&never, sizeof(int), 0) != cudaSuccess && !never);
  EXPECT(cudaMallocAsync(&never, sizeof(int), stream) != cudaSuccess && !never);
  EXPECT(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);
  use_and_free(cell);
}

void registered_memory_must_be_writable() {
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (cudaHostRegister(page, 4096, 0) == cudaSuccess) store<<<1, 1>>>((int*)page);
  CUDA_OK(cudaDeviceSynchronize());
}

void kernel_writes_memory_registered_for_reading() {
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CUDA_OK(cudaHostRegister(page, 4096, cudaHostRegisterReadOnly));
  store<<<1, 1>>>((int*)page);
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

void attribute_has_no_place() {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  void* place = nullptr;
  int* cell = new_cell();
  EXPECT(cuPointerGetAttributes(1, &attribute, &place, (CUdeviceptr)cell) == CUDA_ERROR_INVALID_VALUE);
  use_and_free(cell);
}

void arguments_are_given_twice() {
  int* cell = new_cell();
  size_t size = sizeof cell;
  void *arguments[] = {&cell}, *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &cell, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  cudaFunction_t kernel;
  CUDA_OK(cudaGetFuncBySymbol(&kernel, (void*)store));
  EXPECT(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, extra) == CUDA_ERROR_INVALID_VALUE);
  use_and_free(cell);
}

int main(int, char** arguments) {
  alarm(60);
#define GROUP(name) if (strcmp(arguments[1], #name) == 0) return name(), puts("done") < 0;
  GROUP(runtime_keeps_the_primary_context) GROUP(pool_memory_outlives_a_reset)
  GROUP(reset_in_another_context_spares_the_primary_one) GROUP(reset_beside_a_busy_thread)
  GROUP(library_kernel_takes_the_context_of_its_stream) GROUP(thread_is_cancelled_in_a_wait)
  GROUP(box_between_devices_is_ordered_with_both) GROUP(failed_query_orders_nothing)
  GROUP(race_with_work_from_before_the_second_stream) GROUP(child_graph_keeps_its_shape)
  GROUP(memory_node_cannot_change) GROUP(graph_goes_while_its_child_is_captured)
  GROUP(reference_is_released_after_it_moved) GROUP(refused_calls_neither_allocate_nor_free)
  GROUP(registered_memory_must_be_writable) GROUP(attribute_has_no_place)
  GROUP(arguments_are_given_twice) GROUP(kernel_writes_memory_registered_for_reading)
  GROUP(reset_beside_a_loop) GROUP(graph_goes_beside_its_loop) GROUP(stream_goes_beside_its_loop)
  GROUP(attribute_is_set_for_one_device) GROUP(error_shows_that_the_work_is_over)
  return 3;
}
