// Programs that keep warpsan busy: many host threads, and long runs.
#include <sys/resource.h>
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

// Each block is written word by word, which makes its race log long.
__global__ void recycle(int rounds, size_t size, int *failures) {
  for (int round = 0; round < rounds; round++) {
    volatile int *block = (int *)malloc(size);
    if (!block) {
      atomicAdd(failures, 1);
      return;
    }
    for (int at = 0; at < 8; at++) block[at] = round + at;
    if (block[7] != round + 7) atomicAdd(failures, 1);
    free((void *)block);
  }
}

// One load reads the block before it is freed, and again `later` frees after that.
__global__ void read_again(int earlier, int later, int *sum) {
  for (int round = 0; round < earlier; round++) free(malloc(64));
  volatile int *block = (int *)malloc(48);
  *block = 1;
#pragma unroll 1
  for (int round = 0; round < 2; round++) {
    *sum += *block;
    if (round == 0) free((void *)block);
    for (int other = 0; other < later; other++) free(malloc(64));
  }
}

static void use_heap(int rounds, size_t size) {
  static cudaStream_t stream; // so that the launch's footprint is kept too
  int *failures, count;
  if (!stream) CUDA_OK(cudaStreamCreate(&stream));
  CUDA_OK(cudaMalloc(&failures, sizeof count));
  CUDA_OK(cudaMemset(failures, 0, sizeof count));
  recycle<<<4, 32, 0, stream>>>(rounds / 128, size, failures);
  CUDA_OK(cudaMemcpy(&count, failures, sizeof count, cudaMemcpyDeviceToHost));
  EXPECT(count == 0);
  CUDA_OK(cudaFree(failures));
}

static void print_peak() {
  rusage use;
  getrusage(RUSAGE_SELF, &use);
  printf("%ld\n", use.ru_maxrss << 10);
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
// load heap SIZE BLOCKS...: prints the most bytes so far after each. load stale EARLIER LATER.
int main(int count, char **words) {
  if (strcmp(words[1], "heap") == 0) {
    for (int at = 3; at < count; at++) {
      use_heap(atoi(words[at]), atoi(words[2]));
      print_peak();
    }
    return 0;
  }
  if (strcmp(words[1], "stale") == 0) {
    int *sum;
    CUDA_OK(cudaMallocManaged(&sum, sizeof *sum));
    read_again<<<1, 1>>>(atoi(words[2]), atoi(words[3]), sum);
    return cudaDeviceSynchronize();
  }
  if (strcmp(words[1], "threads") == 0) {
    many_threads(atoi(words[2]));
    return 0;
  }
  for (int at = 2; at < count; at++) {
    churn(atoi(words[at]), strcmp(words[1], "leak") == 0);
    print_use();
  }
}
