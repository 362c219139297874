// reproducers MODE: launches whose findings depend on what a capture has to keep.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <unistd.h>

struct Node {
  Node *next;
  int *values;
};

__device__ Node *head;
__device__ int *block_on_heap;
__device__ int (*operation)(int);
__constant__ int table[4];

__global__ void walk(int *out) { *out = head->next->values[table[2]]; }

__global__ void chase(const Node *node, int *out) { *out = *node->next->values; }

// It spoils its own input before it faults, so only the memory from before shows this fault again.
__global__ void consume(volatile int *index, int *data) {
  int at = *index;
  *index = 0;
  data[at] = 1;
}

__global__ void sum(const unsigned char *bytes, int *out) {
  if (bytes[threadIdx.x] == 7) atomicAdd(out, 1);
}

__global__ void offset(char *base, int64_t distance) { base[distance + threadIdx.x] = 1; }

__device__ __noinline__ int twice(int x) { return 2 * x; }

__global__ void prepare() {
  block_on_heap = (int *)malloc(8 * sizeof(int));
  operation = twice;
}

__global__ void use_prepared() {
  int *old = block_on_heap, *fresh = (int *)malloc(4);
  printf("%d\n", fresh != nullptr && fresh != old);
  old[operation(4)] = 1;
}

__global__ void collide(int *cells) {
  int cell = blockIdx.x == 700 ? 41 : blockIdx.x;
  cells[cell] = blockIdx.x;
}

// The block that faults needs two others, which its finding does not name.
__global__ void third(int *counter, int *data) {
  if (blockIdx.x % 20 == 3 && atomicAdd(counter, 1) == 2) data[-1] = 0;
}

__global__ void endless(unsigned *counter) {
  if (threadIdx.x < 32)
    while (atomicAdd(counter, 2) != 1) {}  // <- spins
  __syncthreads();
}

__global__ void careless(int *data, int *out) {
  data[4] = 1;
  out[0] = 5;
  out[-1] = 6;
}

template <class T> T *on_device(const T &value) {
  T *copy;
  cudaMalloc(&copy, sizeof value);
  cudaMemcpy(copy, &value, sizeof value, cudaMemcpyHostToDevice);
  return copy;
}

int *zeros(int count) {
  int *data;
  cudaMalloc(&data, count * sizeof(int));
  cudaMemset(data, 0, count * sizeof(int));
  return data;
}

int main(int, char **arguments) {
  auto is = [&](const char *mode) { return strcmp(arguments[1], mode) == 0; };
  if (chdir("/") != 0) return 1;
  int *out = zeros(1), *data = zeros(4), local = 0;
  char secret[] = "no kernel can reach this";
  on_device(*(Node *)secret);

  if (is("variables")) {
    Node *first = on_device(Node{on_device(Node{nullptr, data}), nullptr});
    int indices[] = {0, 1, 4, 3};
    cudaMemcpyToSymbol(head, &first, sizeof first);
    cudaMemcpyToSymbol(table, indices, sizeof indices);
    walk<<<1, 1>>>(out);
  }
  if (is("host") || is("freed")) {
    Node *first = on_device(Node{on_device(Node{nullptr, is("host") ? &local : data}), nullptr});
    cudaFree(data);
    chase<<<1, 1>>>(first, out);
  }
  if (is("managed")) {
    int *index;
    cudaMallocManaged(&index, sizeof(int));
    *index = 9;
    consume<<<1, 1>>>(index, data);
  }
  if (is("before")) consume<<<1, 1>>>(on_device(6), data);
  if (is("undefined")) {
    unsigned char *bytes;
    cudaMalloc(&bytes, size_t(1) << 30);
    cudaMemset(bytes, 7, 13);
    cudaMemset(bytes + 14, 7, 18);
    for (int round = 0; round < 3; round++) sum<<<1, 32>>>(bytes, out);
  }
  if (is("offset")) offset<<<1, 17>>>((char *)out, (char *)data - (char *)out);
  if (is("heap")) {
    prepare<<<1, 1>>>();
    use_prepared<<<1, 1>>>();
  }
  if (is("collide")) collide<<<1000, 1>>>(zeros(1000));
  if (is("third")) third<<<100, 1>>>(out, data);
  if (is("endless")) endless<<<1, 64>>>((unsigned *)out);
  if (is("careless")) careless<<<1, 1>>>(data, out);
  if (is("clean")) collide<<<4, 1>>>(data);

  cudaError_t error = cudaMemcpy(&local, out, sizeof local, cudaMemcpyDeviceToHost);
  printf("%s %d\n", cudaGetErrorName(error), local);
}
