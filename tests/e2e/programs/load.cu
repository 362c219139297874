// Correct programs that keep warpsan busy: many host threads, and long runs.
#include <unistd.h>

#include <cstring>
#include <thread>
#include <vector>

#include "check.h"

enum { THREADS = 16, COUNT = 256, BLOCK = 64, BYTES = COUNT * sizeof(int) };

__global__ void fill(int *cells, int first) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  cells[at] = first + at;
}

__global__ void sum(const int *cells, int *total) {
  __shared__ int part;
  if (threadIdx.x == 0) part = 0;
  __syncthreads();
  atomicAdd(&part, cells[blockIdx.x * blockDim.x + threadIdx.x]);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(total, part);
}

__device__ int slots[THREADS];

__global__ void through_heap(int *result, int slot) {
  int *cell = (int *)malloc(sizeof(int));
  *cell = slots[slot];
  atomicAdd(result, *cell);
  free(cell);
}

static void CUDART_CB count_call(void *calls) { ++*(int *)calls; }

// Each way of allocating, with its way of freeing.
enum Way { PLAIN, IN_STREAM, MANAGED, PINNED, WAYS };

static int *acquire(Way way, cudaStream_t stream) {
  int *cells = nullptr;
  CUDA_OK(way == PLAIN       ? cudaMalloc(&cells, BYTES)
          : way == IN_STREAM ? cudaMallocAsync(&cells, BYTES, stream)
          : way == MANAGED   ? cudaMallocManaged(&cells, BYTES)
                             : cudaMallocHost(&cells, BYTES));
  return cells;
}

static void release(Way way, int *cells, cudaStream_t stream) {
  CUDA_OK(way == IN_STREAM ? cudaFreeAsync(cells, stream)
          : way == PINNED  ? cudaFreeHost(cells)
                           : cudaFree(cells));
}

static void compute(Way way, cudaStream_t stream, int first) {
  int *cells = acquire(way, stream), *total = acquire(IN_STREAM, stream), result = 0, calls = 0;
  cudaEvent_t done;
  CUDA_OK(cudaEventCreate(&done));
  CUDA_OK(cudaMemsetAsync(total, 0, sizeof(int), stream));
  fill<<<COUNT / BLOCK, BLOCK, 0, stream>>>(cells, first);
  sum<<<COUNT / BLOCK, BLOCK, 0, stream>>>(cells, total);
  CUDA_OK(cudaMemcpyAsync(&result, total, sizeof result, cudaMemcpyDeviceToHost, stream));
  CUDA_OK(cudaLaunchHostFunc(stream, count_call, &calls));
  CUDA_OK(cudaEventRecord(done, stream));
  CUDA_OK(cudaEventSynchronize(done));
  EXPECT(result == COUNT * first + COUNT * (COUNT - 1) / 2 && calls == 1);
  EXPECT(way < MANAGED || cells[COUNT - 1] == first + COUNT - 1);
  CUDA_OK(cudaEventDestroy(done));
  release(IN_STREAM, total, stream);
  release(way, cells, stream);
}

// A variable, registered memory, the device's heap and a graph.
static void compute_otherwise(cudaStream_t stream, int slot) {
  int *result = new int(0);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CUDA_OK(cudaHostRegister(result, sizeof *result, 0));
  CUDA_OK(cudaMemcpyToSymbolAsync(slots, &slot, sizeof slot, slot * sizeof slot,
                                  cudaMemcpyHostToDevice, stream));
  CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  through_heap<<<4, 2, 0, stream>>>(result, slot);
  CUDA_OK(cudaStreamEndCapture(stream, &graph));
  CUDA_OK(cudaGraphInstantiate(&executable, graph));
  CUDA_OK(cudaGraphLaunch(executable, stream));
  CUDA_OK(cudaStreamSynchronize(stream));
  EXPECT(*result == 8 * slot);
  CUDA_OK(cudaGraphExecDestroy(executable));
  CUDA_OK(cudaGraphDestroy(graph));
  CUDA_OK(cudaHostUnregister(result));
  delete result;
}

static void one_thread(int number, int rounds) {
  cudaStream_t stream = cudaStreamPerThread;
  if (number % 4)
    CUDA_OK(cudaStreamCreateWithFlags(&stream, number % 2 ? cudaStreamNonBlocking : 0));
  for (int round = 0; round < rounds; round++) {
    compute(Way((number + round) % WAYS), stream, number * rounds + round);
    compute_otherwise(stream, number);
  }
  CUDA_OK(cudaStreamSynchronize(stream));
  if (stream != cudaStreamPerThread) CUDA_OK(cudaStreamDestroy(stream));
}

static void many_threads(int rounds) {
  std::vector<std::thread> threads;
  for (int number = 0; number < THREADS; number++) threads.emplace_back(one_thread, number, rounds);
  for (std::thread &thread : threads) thread.join();
}

// Mostly without a wait, as a training loop is; now and then with a new stream and all the rest.
static void churn(int rounds, bool leaks) {
  static cudaStream_t stream;
  if (!stream) CUDA_OK(cudaStreamCreate(&stream));
  for (int round = 0; round < rounds; round++) {
    Way way = round % 1000 < 100 ? Way(round % WAYS) : IN_STREAM;
    int *cells = acquire(way, stream);
    fill<<<1, BLOCK, 0, stream>>>(cells, round);
    if (!leaks || round % 10) release(way, cells, stream);
    if (round % 1000 < 50) one_thread(1 + round % 3, 1);
  }
  CUDA_OK(cudaDeviceSynchronize());
}

static void print_use() {
  long mapped, resident, mappings = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  EXPECT(fscanf(file, "%ld %ld", &mapped, &resident) == 2);
  file = freopen("/proc/self/maps", "r", file);
  for (int letter; (letter = getc(file)) != EOF;) mappings += letter == '\n';
  fclose(file);
  printf("%ld %ld\n", resident * getpagesize(), mappings);
}

// load threads ROUNDS, or load churn|leak ROUNDS...: prints the bytes and mappings after each.
int main(int count, char **words) {
  if (strcmp(words[1], "threads") == 0) {
    many_threads(atoi(words[2]));
    return 0;
  }
  for (int at = 2; at < count; at++) {
    churn(atoi(words[at]), strcmp(words[1], "leak") == 0);
    print_use();
  }
}
