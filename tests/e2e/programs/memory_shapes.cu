// Memory faults and undefined values in shapes that tests/cases lacks. The argument names a kernel;
// a line that its report must name ends in that name. Kernels whose names start with "fine" are
// right.
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "check.h"

struct Data {
    int *ones, *unwritten, *out; // N each
    int **slot;                  // holds a null pointer
    int *missing;
    int n, big;
};

constexpr int N = 64;

__device__ int table[16];
__constant__ int fixed[16];

__global__ void null_argument(Data d)
{
    d.missing[threadIdx.x + 3] = 1; // null_argument
}

__global__ void null_loaded(Data d)
{
    int *pointer = *d.slot;   // null_loaded
    pointer[threadIdx.x] = 1; // null_loaded
}

__global__ void far_global(Data d)
{
    d.out[(size_t)d.big << 14] = 1; // far_global
}

__global__ void far_shared(Data d)
{
    __shared__ int cells[N];
    cells[threadIdx.x * (d.big >> 8)] = 1; // far_shared
    __syncthreads();
    d.out[threadIdx.x] = cells[0];
}

__global__ void before_shared(Data d)
{
    __shared__ int cells[N];
    cells[threadIdx.x] = 1;
    __syncthreads();
    d.out[threadIdx.x] = cells[(int)threadIdx.x - d.ones[0]]; // before_shared
}

__global__ void past_variable(Data d)
{
    table[threadIdx.x] = 1; // past_variable
}

__global__ void past_heap_block(Data d)
{
    int *block = (int *)malloc(10 * sizeof(int));
    if (threadIdx.x == 0)
        *d.slot = block;
    for (int at = 0; threadIdx.x == 0 && at < d.n; at++)
        block[at] = at; // past_heap_block
}

__global__ void heap_freed_twice(Data d)
{
    if (threadIdx.x)
        return;
    *d.slot = (int *)malloc(16);
    for (int round = 0; round <= d.ones[0]; round++)
        free(*d.slot); // heap_freed_twice
}

__global__ void misaligned_shared(Data d)
{
    __shared__ __align__(16) int cells[4 * N + 4];
    *(double *)&cells[4 * threadIdx.x + d.ones[0]] = 1.1; // misaligned_shared
    __syncthreads();
    d.out[threadIdx.x] = cells[d.n];
}

__global__ void misaligned_atomic(Data d)
{
    atomicAdd((unsigned long long *)(d.ones + 1), 1); // misaligned_atomic
}

__global__ void write_to_constant(Data d)
{
    *d.slot = fixed;
    __syncthreads();
    **(int *volatile *)d.slot = 1; // write_to_constant
}

__global__ void neighbours_local(Data d)
{
    __shared__ int *pointers[N];
    int own[4] = {d.n, 2, 3, 4};
    pointers[threadIdx.x] = own;
    __syncthreads();
    d.out[threadIdx.x] = pointers[threadIdx.x ^ 1][d.ones[0]]; // neighbours_local
    __syncthreads();
}

__global__ void earlier_shared(Data d)
{
    __shared__ int cells[N];
    cells[threadIdx.x] = 1;
    __syncthreads();
    if (int *kept = *d.slot)
        d.out[threadIdx.x] = kept[threadIdx.x]; // earlier_shared
    __syncthreads();
    if (threadIdx.x == 0)
        *d.slot = cells;
}

__global__ void undefined_index(Data d)
{
    int index = d.unwritten[threadIdx.x]; // undefined_index
    d.out[threadIdx.x] = d.ones[index & 7];
}

__global__ void undefined_branch(Data d)
{
    if (d.unwritten[threadIdx.x] > 3) // undefined_branch
        atomicAdd(d.ones, 1);
}

__global__ void undefined_counter(Data d)
{
    __shared__ int count;
    atomicAdd(&count, 1); // undefined_counter
    __syncthreads();
    d.out[threadIdx.x] = count;
}

__global__ void undefined_local(Data d)
{
    int digits[N];
    for (int at = 0; at < d.n / 2; at++)
        digits[at] = d.ones[at] + at;
    d.out[threadIdx.x] = 2 * digits[threadIdx.x] + 1; // undefined_local
}

__device__ __noinline__ int relay(int value)
{
    return __shfl_xor_sync(0xffffffff, value, 1);
}

__global__ void undefined_travels(Data d)
{
    __shared__ int cells[N];
    cells[threadIdx.x] = d.unwritten[threadIdx.x]; // undefined_travels
    __syncthreads();
    d.out[threadIdx.x] = relay(cells[N - 1 - threadIdx.x]) + 1;
}

__global__ void undefined_half_of_word(Data d)
{
    ((short *)d.unwritten)[2 * threadIdx.x] = 5;
    __syncthreads();
    d.out[threadIdx.x] = (d.unwritten[N - 1 - threadIdx.x] >> 12) + 1; // undefined_half_of_word
}

__global__ void undefined_printed(Data d)
{
    if (threadIdx.x == 0)
        printf("%d\n", d.unwritten[0]); // undefined_printed
}

// Only some lanes hold undefined bits, and lane 0 is not among them.
__global__ void undefined_byte_shifted_out(Data d)
{
    char *bytes = (char *)&d.unwritten[threadIdx.x];
    for (int at = 0; at < d.n / 16; at++)
        if (at != 2 || threadIdx.x % 32 == 0)
            bytes[at] = 0;
    __syncthreads();
    unsigned word = d.unwritten[threadIdx.x ^ 32]; // undefined_byte_shifted_out
    unsigned upper;
    asm("shr.u32 %0, %1, 16;" : "=r"(upper) : "r"(word));
    d.out[threadIdx.x] = (upper & 0xff) + 1;
}

__global__ void undefined_half_of_pair(Data d)
{
    ((__half *)d.unwritten)[2 * threadIdx.x] = 1;
    __syncthreads();
    __half2 pair = ((__half2 *)d.unwritten)[N - 1 - threadIdx.x]; // undefined_half_of_pair
    d.out[threadIdx.x] = __high2float(pair * pair);
}

__global__ void undefined_order(Data d)
{
    ((short *)d.unwritten)[2 * threadIdx.x + 1] = 1;
    __syncthreads();
    if (d.unwritten[N - 1 - threadIdx.x] < 0x10010) // undefined_order
        d.out[threadIdx.x] = 1;
}

__global__ void undefined_size(Data d)
{
    if (threadIdx.x == 0)
        free(*d.slot = (int *)malloc(*(size_t *)d.unwritten)); // undefined_size
}

__global__ void undefined_swapped_in(Data d)
{
    atomicCAS(d.ones + threadIdx.x, 1, d.unwritten[threadIdx.x] + 1); // undefined_swapped_in
}

__global__ void undefined_beside_swap(Data d)
{
    atomicCAS((unsigned long long *)d.slot, 0, 0);
    if (threadIdx.x % 2 == 0)
        d.unwritten[threadIdx.x] = 1;
    __syncthreads();
    int2 pair = ((int2 *)d.unwritten)[threadIdx.x / 2];
    d.out[threadIdx.x] = pair.x + pair.y; // undefined_beside_swap
}

__global__ void index_wraps(Data d)
{
    d.out[threadIdx.x] = d.ones[threadIdx.x - d.ones[0]]; // index_wraps
}

__global__ void heap_is_full(Data d)
{
    volatile int *cells = (int *)malloc(d.big);
    cells[threadIdx.x] = 1; // heap_is_full
}

__device__ __noinline__ void count_one(int *counter)
{
    atomicAdd(counter, 1); // atomic_on_local
}

__global__ void atomic_on_local(Data d)
{
    int count = 0;
    count_one(d.ones);
    count_one(&count);
    d.out[threadIdx.x] = count;
}

__global__ void fine_byte_shifted_away(Data d)
{
    char *bytes = (char *)&d.unwritten[threadIdx.x];
    for (int at = 0; at < d.n / 16; at++)
        if (at != 0 || threadIdx.x % 32 == 0)
            bytes[at] = 0;
    __syncthreads();
    d.out[threadIdx.x] = ((unsigned)d.unwritten[threadIdx.x ^ 32] >> 3 >> 9) + 1;
}

__global__ void fine_other_half_of_pair(Data d)
{
    ((__half *)d.unwritten)[2 * threadIdx.x] = 1;
    __syncthreads();
    __half2 pair = ((__half2 *)d.unwritten)[N - 1 - threadIdx.x];
    pair = __float22half2_rn(__half22float2(pair * pair));
    d.out[threadIdx.x] = __low2float(pair);
}

__global__ void fine_order_of_top_field(Data d)
{
    ((short *)d.unwritten)[2 * threadIdx.x + 1] = threadIdx.x - 9;
    __syncthreads();
    int word = d.unwritten[N - 1 - threadIdx.x];
    if (word < d.n - N)
        atomicAdd(d.ones, 1);
    if ((unsigned)word >= d.n << 10)
        atomicAdd(d.ones, 1);
}

__global__ void fine_swap_around_a_byte(Data d)
{
    if (threadIdx.x == 0)
        *(char *)d.unwritten = 0;
    __syncthreads();
    int old = *(volatile int *)d.unwritten, assumed;
    do {
        assumed = old;
        old = atomicCAS(d.unwritten, assumed, (assumed & ~0xff) | ((assumed + 1) & 0xff));
    } while (old != assumed);
}

__global__ void fine_masked_half(Data d)
{
    ((short *)d.unwritten)[2 * threadIdx.x] = 5;
    __syncthreads();
    int word = d.unwritten[N - 1 - threadIdx.x];
    if (word << (d.n / 4) != 0)
        d.out[threadIdx.x] = (word & (d.n * 4 - 1)) + 1;
}

__global__ void fine_selected_away(Data d)
{
    float garbage = __int_as_float(*(volatile int *)&d.unwritten[threadIdx.x]) * 2 + 1;
    d.out[threadIdx.x] = d.ones[threadIdx.x] ? 7 : (int)garbage;
}

struct Flags {
    unsigned low : 3, middle : 7, unused : 22;
};

__global__ void fine_bit_fields(Data d)
{
    Flags *flags = (Flags *)d.unwritten;
    flags[threadIdx.x].low = d.ones[0];
    __syncthreads();
    flags[N - 1 - threadIdx.x].middle = d.n;
    __syncthreads();
    d.out[threadIdx.x] = flags[threadIdx.x].low + flags[threadIdx.x].middle;
}

__global__ void fine_half_atomics(Data d)
{
    __half *sums = (__half *)d.unwritten;
    if (threadIdx.x == 0)
        sums[0] = 0;
    __syncthreads();
    atomicAdd(sums, __float2half(1));
}

__global__ void fine_alloca(Data d)
{
    int *cells = (int *)alloca((threadIdx.x + 1) * sizeof(int));
    for (int at = 0; at <= threadIdx.x; at++)
        cells[at] = at;
    d.out[threadIdx.x] = cells[threadIdx.x / (d.ones[0] + 1)];
}

__device__ __forceinline__ int through_stack(int count)
{
    volatile int *cells = (int *)alloca(count * sizeof(int));
    for (int at = 0; at < count; at++)
        cells[at] = 1;
    return cells[count - 1];
}

// Only some lanes of a warp take from the stack and give back, a megabyte in all.
__global__ void fine_alloca_in_some_lanes(Data d)
{
    int sum = 0;
    for (int round = 0; threadIdx.x < 20 && round < N * N; round++)
        sum += through_stack(d.n);
    d.out[threadIdx.x] = sum;
}

__device__ __noinline__ int forever(int depth, int *out)
{
    int result = depth < 0 ? 0 : forever(depth + 1, out); // endless_recursion
    out[threadIdx.x] = result;
    return result + 1;
}

__global__ void endless_recursion(Data d)
{
    forever(d.n, d.out);
}

#define KERNEL(name) \
    {                \
#name, name  \
    }

static const struct {
    const char *name;
    void (*kernel)(Data);
} kernels[] = {
    KERNEL(null_argument),
    KERNEL(null_loaded),
    KERNEL(far_global),
    KERNEL(far_shared),
    KERNEL(before_shared),
    KERNEL(past_variable),
    KERNEL(past_heap_block),
    KERNEL(heap_freed_twice),
    KERNEL(misaligned_shared),
    KERNEL(misaligned_atomic),
    KERNEL(write_to_constant),
    KERNEL(neighbours_local),
    KERNEL(earlier_shared),
    KERNEL(undefined_index),
    KERNEL(undefined_branch),
    KERNEL(undefined_counter),
    KERNEL(undefined_local),
    KERNEL(undefined_travels),
    KERNEL(undefined_half_of_word),
    KERNEL(undefined_printed),
    KERNEL(undefined_byte_shifted_out),
    KERNEL(undefined_half_of_pair),
    KERNEL(undefined_order),
    KERNEL(undefined_size),
    KERNEL(undefined_swapped_in),
    KERNEL(undefined_beside_swap),
    KERNEL(index_wraps),
    KERNEL(heap_is_full),
    KERNEL(atomic_on_local),
    KERNEL(fine_byte_shifted_away),
    KERNEL(fine_other_half_of_pair),
    KERNEL(fine_order_of_top_field),
    KERNEL(fine_swap_around_a_byte),
    KERNEL(fine_masked_half),
    KERNEL(fine_selected_away),
    KERNEL(fine_bit_fields),
    KERNEL(fine_half_atomics),
    KERNEL(fine_alloca),
    KERNEL(fine_alloca_in_some_lanes),
    KERNEL(endless_recursion),
};

int main(int, char **arguments)
{
    Data data = {.n = N, .big = 1 << 30};
    int ones[N];
    for (int &one : ones)
        one = 1;
    for (int **array : {&data.ones, &data.unwritten, &data.out})
        CUDA_OK(cudaMalloc(array, sizeof ones));
    CUDA_OK(cudaMalloc(&data.slot, sizeof *data.slot));
    CUDA_OK(cudaMemset(data.slot, 0, sizeof *data.slot));
    CUDA_OK(cudaMemcpy(data.ones, ones, sizeof ones, cudaMemcpyHostToDevice));
    int launches = 0;
    for (const auto &entry : kernels) {
        for (int round = 0; round < 1 + (entry.kernel == earlier_shared); round++) {
            if (strcmp(entry.name, arguments[1]) == 0) {
                entry.kernel<<<1, N>>>(data);
                launches++;
            }
        }
    }
    EXPECT(launches > 0);
    CUDA_OK(cudaDeviceSynchronize());
}
