// Built with -rdc, where nvcc puts a hash of the file before the names with internal linkage.
static __device__ __noinline__ void put(int *to) { to[1] = 1; }

static __global__ void scan(int *data) { data[1] = 1; }
static __global__ void call(int *data) { put(data); }
template <class T> static __global__ void fill(T *data) { data[1] = 1; }

namespace {
__global__ void hidden(int *data) { data[1] = 1; }
} // namespace

int main() {
  int *data;
  cudaMalloc(&data, 4);
  scan<<<1, 1>>>(data);
  call<<<1, 1>>>(data);
  fill<<<1, 1>>>(data);
  hidden<<<1, 1>>>(data);
  scan<<<1, 2048>>>(data);
  cudaDeviceSynchronize();
}
