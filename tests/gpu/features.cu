// What the GPU engine must keep working, and faults that the cases lack. The argument picks one.
#include <cstring>
#include <vector>

#include "check.h"

__global__ void fill(int *data, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) data[i] = i; // <- fill
}

// It needs nearly all the registers that a block of 1024 threads can have.
__global__ void crowded(const float *const *rows, float *out) {
  float values[44];
#pragma unroll
  for (int k = 0; k < 44; k++) values[k] = rows[k % 4][threadIdx.x + k];
  for (int round = 0; round < blockDim.x / 512; round++)
#pragma unroll
    for (int k = 0; k < 44; k++) values[k] += values[(k + 1) % 44] * rows[round][k];
  float sum = 0;
#pragma unroll
  for (int k = 0; k < 44; k++) sum += values[k];
  out[threadIdx.x] = sum + 1;
}

__global__ void churn(int rounds, int *failures) {
  for (int round = 0; round < rounds; round++) {
    char *block = (char *)malloc(60000);
    if (block) block[59999] = 1;
    else atomicAdd(failures, 1);
    free(block);
  }
}

__global__ void misuse_heap(int index, int frees) {
  volatile int *block = (int *)malloc(10 * sizeof(int));
  block[index] = 1; // <- heap
  for (int k = 0; k < frees; k++) free((void *)block); // <- free
}

struct Node {
  int key;
  Node *next;
};

__global__ void find(Node *node, int key) {
  while (node->key != key)
    node = node->next; // <- list
  node->key = 0;
}

// Nothing tells the compiler which space the result is in.
__global__ void through_int(int *data, long long low_bits, long long high_bits) {
  int *narrowed = (int *)(((long long)data & low_bits) | high_bits);
  asm volatile("st.u32 [%0], 1;" ::"l"(narrowed) : "memory"); // <- narrowed
}

__global__ void stop() {
  __trap(); // <- trap
}

static void expect_filled(const int *data, int count) {
  std::vector<int> got(count);
  CUDA_OK(cudaMemcpy(got.data(), data, count * sizeof(int), cudaMemcpyDefault));
  for (int i = 0; i < count; i++) EXPECT(got[i] == i);
}

static void use_every_memory() {
  int *pinned, *managed, *pooled, *large;
  CUDA_OK(cudaMallocHost(&pinned, 400));
  CUDA_OK(cudaMallocManaged(&managed, 400));
  CUDA_OK(cudaMallocAsync(&pooled, 400, 0));
  CUDA_OK(cudaMalloc(&large, 5 << 20));
  for (int *data : {pinned, managed, pooled, large}) {
    fill<<<1, 128>>>(data, 100);
    CUDA_OK(cudaDeviceSynchronize());
    expect_filled(data, 100);
  }
  CUDA_OK(cudaFreeHost(pinned));
  CUDA_OK(cudaFree(managed));
  CUDA_OK(cudaFreeAsync(pooled, 0));
  CUDA_OK(cudaFree(large));
}

static void launch_crowded() {
  float *zeros, *out, **rows, got[1024];
  CUDA_OK(cudaMalloc(&zeros, 2 * sizeof got));
  CUDA_OK(cudaMemset(zeros, 0, 2 * sizeof got));
  CUDA_OK(cudaMalloc(&out, sizeof got));
  float *table[4] = {zeros, zeros, zeros, zeros};
  CUDA_OK(cudaMalloc(&rows, sizeof table));
  CUDA_OK(cudaMemcpy(rows, table, sizeof table, cudaMemcpyHostToDevice));
  crowded<<<1, 1024>>>(rows, out);
  CUDA_OK(cudaGetLastError());
  CUDA_OK(cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost));
  for (float value : got) EXPECT(value == 1);
  for (void *pointer : {(void *)zeros, (void *)out, (void *)rows}) CUDA_OK(cudaFree(pointer));
}

static void reuse_heap() {
  int *failures;
  CUDA_OK(cudaMallocManaged(&failures, sizeof(int)));
  *failures = 0;
  churn<<<1, 4>>>(300, failures);
  CUDA_OK(cudaDeviceSynchronize());
  EXPECT(*failures == 0);
  CUDA_OK(cudaFree(failures));
}

static void reset_between() {
  for (int round = 0; round < 2; round++) {
    int *data;
    CUDA_OK(cudaMalloc(&data, 400));
    use_every_memory();
    CUDA_OK(cudaDeviceReset());
  }
}

__managed__ int everywhere[100];

// A managed variable, registered memory, and memory that a graph allocates.
static void use_memory_of_the_driver() {
  static int registered[100], got[100];
  int *mapped, *in_graph;
  fill<<<1, 128>>>(everywhere, 100);
  CUDA_OK(cudaHostRegister(registered, sizeof registered, cudaHostRegisterMapped));
  CUDA_OK(cudaHostGetDevicePointer(&mapped, registered, 0));
  fill<<<1, 128>>>(mapped, 100);
  CUDA_OK(cudaDeviceSynchronize());
  CUDA_OK(cudaHostUnregister(registered));
  EXPECT(everywhere[99] == 99 && registered[99] == 99);

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  CUDA_OK(cudaStreamCreate(&stream));
  CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CUDA_OK(cudaMallocAsync(&in_graph, sizeof got, stream));
  fill<<<1, 128, 0, stream>>>(in_graph, 100);
  CUDA_OK(cudaMemcpyAsync(got, in_graph, sizeof got, cudaMemcpyDeviceToHost, stream));
  CUDA_OK(cudaFreeAsync(in_graph, stream));
  CUDA_OK(cudaStreamEndCapture(stream, &graph));
  CUDA_OK(cudaGraphInstantiate(&ready, graph));
  for (int round = 0; round < 2; round++) CUDA_OK(cudaGraphLaunch(ready, stream));
  CUDA_OK(cudaStreamSynchronize(stream));
  EXPECT(got[99] == 99);
}

int main(int, char **arguments) {
  auto is = [&](const char *name) { return strcmp(arguments[1], name) == 0; };
  int *data = nullptr;
  if (is("memories")) use_every_memory();
  if (is("registers")) launch_crowded();
  if (is("heap_reuse")) reuse_heap();
  if (is("driver_memories")) use_memory_of_the_driver();
  if (is("reset")) reset_between();
  if (is("managed_overrun") || is("managed_freed")) CUDA_OK(cudaMallocManaged(&data, 400));
  if (is("pinned_overrun")) CUDA_OK(cudaMallocHost(&data, 400));
  if (is("managed_freed")) CUDA_OK(cudaFree(data));
  if (data || is("null")) fill<<<1, 128>>>(data, 101);
  if (is("heap_overrun")) misuse_heap<<<1, 1>>>(10, 1);
  if (is("heap_double_free")) misuse_heap<<<1, 1>>>(0, 2);
  if (is("end_of_list")) {
    Node *last;
    CUDA_OK(cudaMalloc(&last, sizeof *last));
    CUDA_OK(cudaMemset(last, 0, sizeof *last));
    find<<<1, 1>>>(last, 5);
  }
  if (is("truncated") || is("sign_extended") || is("nearly_null")) {
    CUDA_OK(cudaMalloc(&data, 400));
    through_int<<<1, 1>>>(data, is("nearly_null") ? 0xfff : 0xffffffff,
                          is("sign_extended") ? -0x80000000LL : 0x100);
  }
  if (is("trap")) stop<<<1, 64>>>();
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
