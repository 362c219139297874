// What the GPU engine's race, sync and init checks meet beyond the cases. The argument picks one.
#include <cstring>
#include <cuda_bf16.h>
#include <vector>

#include "check.h"

constexpr int THREADS = 128;

static int *cleared(size_t count)
{
    int *data;
    CUDA_OK(cudaMalloc(&data, count * sizeof(int)));
    CUDA_OK(cudaMemset(data, 0, count * sizeof(int)));
    return data;
}

static int first_of(const int *data)
{
    int value;
    CUDA_OK(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost)); // <- fetch
    return value;
}

// Correct programs

__global__ void rotate(const int *from, int *to)
{
    int count = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[(i + THREADS + 1) % count] + 1; // <- rotate
}

// More launches than there are numbers for turns, in which other blocks write each word.
static void many_turns()
{
    int *one = cleared(3 * THREADS), *other = cleared(3 * THREADS);
    for (int round = 0; round < 75; round++) {
        rotate<<<3, THREADS>>>(one, other);
        rotate<<<3, THREADS>>>(other, one);
    }
    EXPECT(first_of(one) == 150);
}

// More barriers of both kinds than a record's time can count.
__global__ void pass_around(int *cells, int rounds)
{
    __shared__ int ring[THREADS];
    int t = threadIdx.x, value = 0;
    for (int round = 0; round < rounds; round++) {
        cells[(t + round) % THREADS] = value;
        __syncthreads();
        value = cells[t] + 1;
        __syncthreads();
    }
    for (int round = 0; round < 4 * rounds; round++) {
        ring[t ^ round % 32] = value;
        __syncwarp();
        value = ring[t] + 1;
        __syncwarp();
    }
    cells[t] = value;
}

static void many_barriers()
{
    int *cells = cleared(THREADS);
    pass_around<<<1, THREADS>>>(cells, 150);
    EXPECT(first_of(cells) == 750);
}

// The halves of a warp pass different numbers of barriers before they meet.
__global__ void uneven_halves(int *out)
{
    __shared__ int cells[32];
    int lane = threadIdx.x;
    for (int round = 0; lane < 16 && round < 3; round++)
        __syncwarp(0xffff);
    cells[lane] = lane;
    __syncwarp();
    for (int round = 0; lane >= 16 && round < 2; round++)
        __syncwarp(0xffff0000);
    out[lane] = cells[31 - lane];
}

static void partial_barriers()
{
    int *out = cleared(32);
    uneven_halves<<<1, 32>>>(out);
    EXPECT(first_of(out) == 31);
}

__global__ void add_wide(const unsigned *in, int *out)
{
    unsigned low;
    asm volatile("{ .reg .u32 high;\n"
                 "add.cc.u32 %0, %2, 1;\n"
                 "ld.u32 high, [%3];\n"
                 "addc.u32 %1, high, 0; }"
                 : "=r"(low), "=r"(out[threadIdx.x])
                 : "r"(~0u - threadIdx.x), "l"(in));
}

// A load, and so a check, lies between the halves of an addition.
static void carry()
{
    int *in = cleared(1), *out = cleared(2);
    add_wide<<<1, 2>>>((unsigned *)in, out);
    EXPECT(first_of(out) == 1 && first_of(out + 1) == 0);
    // The memory check makes a call for managed memory.
    CUDA_OK(cudaMallocManaged(&in, sizeof *in));
    *in = 5;
    add_wide<<<1, 2>>>((unsigned *)in, out);
    EXPECT(first_of(out) == 6 && first_of(out + 1) == 5);
}

struct Flags {
    unsigned low : 3, middle : 20, high : 9;
};

__global__ void set_fields(Flags *flags, int which)
{
    if (which == 0)
        flags->high = 0;
    if (which == 1)
        flags->low = 5;
}

__global__ void read_fields(const Flags *flags, int *out)
{
    *out = flags->high ? 0 : flags->low;
}

static void bit_fields()
{
    Flags *flags;
    int *out = cleared(1);
    CUDA_OK(cudaMalloc(&flags, sizeof *flags));
    for (int which : {0, 1})
        set_fields<<<1, 1>>>(flags, which);
    read_fields<<<1, 1>>>(flags, out);
    EXPECT(first_of(out) == 5);
}

__global__ void scan_some(int *out, int count)
{
    __shared__ int cells[THREADS];
    int t = threadIdx.x;
    if (t < count)
        cells[t] = 1;
    for (int step = 1; step < THREADS; step *= 2) {
        __syncthreads();
        int sum = cells[t] + (t >= step ? cells[t - step] : 0);
        __syncthreads();
        cells[t] = sum;
    }
    if (t < count)
        out[t] = cells[t];
}

// They add up cells that nothing wrote, and their sums go no further than shared memory.
static void spare_threads()
{
    int *out = cleared(100);
    scan_some<<<1, THREADS>>>(out, 100);
    EXPECT(first_of(out + 99) == 100);
}

__global__ void count_alone(int *out, int rounds)
{
    __shared__ short count;
    for (int round = 0; round < rounds; round++) {
        if (threadIdx.x == round % blockDim.x)
            count = out[round % 2] + round;
        __barrier_sync(0);
        if (count != round)
            out[2] = 1;
        __barrier_sync(0);
    }
}

// The rest of a warp waits at a barrier while one lane is in the checks.
static void lone_lane()
{
    int *out = cleared(3);
    count_alone<<<1, THREADS>>>(out, 200);
    EXPECT(first_of(out + 2) == 0);
}

// The fill between the two launches is of memory that has no shadow.
static void ordered_by_the_default_stream()
{
    int *one = cleared(THREADS), *other = cleared(THREADS), *managed;
    cudaStream_t first, second;
    CUDA_OK(cudaMallocManaged(&managed, sizeof *managed));
    CUDA_OK(cudaStreamCreate(&first));
    CUDA_OK(cudaStreamCreate(&second));
    rotate<<<1, THREADS, 0, first>>>(one, other);
    CUDA_OK(cudaMemsetAsync(managed, 0, sizeof *managed));
    rotate<<<1, THREADS, 0, second>>>(other, one);
    EXPECT(first_of(one) == 2);
}

__global__ void use_all_shared(int *out, int count)
{
    extern __shared__ int cells[];
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        cells[i] = i;
    __syncthreads();
    if (threadIdx.x == 0)
        out[blockIdx.x] = cells[count - 1];
}

static void largest_block()
{
    int bytes, *out = cleared(3);
    CUDA_OK(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    CUDA_OK(
        cudaFuncSetAttribute(use_all_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    use_all_shared<<<3, 1024, bytes>>>(out, bytes / 4);
    EXPECT(first_of(out + 2) == bytes / 4 - 1);
}

// The first has room for its shadows only until the second comes, which has none.
static void fill_the_card()
{
    size_t free_bytes, total;
    char *first, *second;
    CUDA_OK(cudaMemGetInfo(&free_bytes, &total));
    CUDA_OK(cudaMalloc(&first, free_bytes / 16));
    CUDA_OK(cudaMalloc(&second, free_bytes / 8 * 7));
    CUDA_OK(cudaMemset(first, 0, THREADS * sizeof(int)));
    rotate<<<1, THREADS>>>((int *)first, (int *)second);
    EXPECT(first_of((int *)second) == 1);
}

// Faults

__device__ __noinline__ int neighbor_of(int value, bool waits)
{
    __shared__ int cells[THREADS];
    cells[threadIdx.x] = value; // <- call
    if (waits)
        __syncthreads();
    return cells[(threadIdx.x + 32) % THREADS]; // <- call
}

__global__ void exchange(int *data, int careful_rounds)
{
    for (int round = 0; round <= careful_rounds; round++) {
        data[threadIdx.x] = neighbor_of(data[threadIdx.x], round < careful_rounds);
        __syncthreads();
    }
}

// After many barriers, and in a function that is not inlined.
static void late_race_in_call()
{
    exchange<<<1, THREADS>>>(cleared(THREADS), 100);
}

__global__ void count_plainly(int *count)
{
    if (threadIdx.x == 0)
        *count += 1; // <- count
}

static void managed_race()
{
    int *count;
    CUDA_OK(cudaMallocManaged(&count, sizeof *count));
    *count = 0;
    count_plainly<<<8, 32>>>(count);
}

static void read_and_written_through_two_arguments()
{
    int *data = cleared(3 * THREADS);
    rotate<<<3, THREADS>>>(data, data);
}

static void race_after_many_turns()
{
    many_turns();
    count_plainly<<<8, 32>>>(cleared(1));
}

__global__ void sum_after_fence(int *parts, int *sum)
{
    parts[blockIdx.x] = 1; // <- fence
    __threadfence();
    if (blockIdx.x == 0)
        *sum = parts[gridDim.x - 1]; // <- fence
}

// A fence orders nothing without a flag.
static void fence_alone()
{
    sum_after_fence<<<4, 1>>>(cleared(4), cleared(1));
}

// One warp, so that a single instruction makes all the reads.
__global__ void broadcast(int *out)
{
    __shared__ int cell;
    if (threadIdx.x == 0)
        cell = 1;
    __syncthreads();
    out[threadIdx.x] = cell; // <- broadcast
    if (threadIdx.x == 0)
        cell = 2; // <- broadcast
    __syncthreads();
    out[threadIdx.x] += cell;
}

static void first_reader_writes()
{
    broadcast<<<1, 32>>>(cleared(32));
}

__global__ void elect(int *out)
{
    __shared__ int winner;
    winner = threadIdx.x; // <- same
    __syncthreads();
    out[threadIdx.x] = winner;
}

static void all_lanes_write()
{
    elect<<<1, 32>>>(cleared(32));
}

__global__ void look_up(const int *indexes, const int *table, int *out)
{
    *out = table[*indexes & 1]; // <- index
}

static void copied_undefined()
{
    int *fresh, *copy = cleared(1);
    CUDA_OK(cudaMalloc(&fresh, sizeof *fresh));
    CUDA_OK(cudaMemcpy(copy, fresh, sizeof *copy, cudaMemcpyDeviceToDevice));
    look_up<<<1, 1>>>(copy, cleared(2), cleared(1));
}

__global__ void hash_and_look_up(const int *seed, const int *key, int *table)
{
    table[2] = table[(*seed ^ *key) & 1]; // <- hash
}

static void undefined_through_xor()
{
    int *fresh;
    CUDA_OK(cudaMalloc(&fresh, sizeof *fresh));
    hash_and_look_up<<<1, 1>>>(fresh, cleared(1), cleared(3));
}

__global__ void convert_pair(const float2 *in, __nv_bfloat16 *out)
{
    __nv_bfloat162 pair = __float22bfloat162_rn(*in);
    *out = __hfma2(pair, pair, pair).x;
}

static void half_defined_pair()
{
    float2 *in;
    CUDA_OK(cudaMalloc(&in, sizeof *in));
    CUDA_OK(cudaMemset(in, 0, sizeof in->x));
    convert_pair<<<1, 1>>>(in, (__nv_bfloat16 *)cleared(1));
}

static void unwritten_result()
{
    int *result;
    CUDA_OK(cudaMalloc(&result, sizeof *result));
    first_of(result);
}

__global__ void count_atomically(int *count)
{
    atomicAdd(count, 1); // <- atomic
}

static void uncleared_counter()
{
    int *count;
    CUDA_OK(cudaMalloc(&count, sizeof *count));
    count_atomically<<<1, 32>>>(count);
}

static void exit_without_waiting()
{
    count_plainly<<<8, 32>>>(cleared(1));
    exit(0);
}

static void die_without_waiting()
{
    count_plainly<<<1, 32>>>(cleared(1));
    _Exit(0);
}

// Waits for two of four launches.
static void die_after_some_waits()
{
    int *counts = cleared(3);
    cudaStream_t streams[3];
    cudaEvent_t event;
    CUDA_OK(cudaEventCreate(&event));
    for (int at = 0; at < 3; at++) {
        CUDA_OK(cudaStreamCreate(&streams[at]));
        count_plainly<<<1, 1, 0, streams[at]>>>(counts + at);
    }
    CUDA_OK(cudaEventRecord(event, streams[1]));
    count_plainly<<<1, 1, 0, streams[1]>>>(counts + 1);
    CUDA_OK(cudaStreamSynchronize(streams[0]));
    CUDA_OK(cudaEventSynchronize(event));
    _Exit(0);
}

__device__ __noinline__ int sum_below(volatile int *values, int count)
{
    return count ? sum_below(values, count - 1) ^ (values[count - 1] = count) : 0;
}

__global__ void recurse(int *values, int depth)
{
    values[0] = sum_below(values, depth);
}

static size_t stack_limit()
{
    size_t limit;
    CUDA_OK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    return limit;
}

// As deep as each limit allows without checks.
static void deep_recursion()
{
    for (size_t limit : {1024, 4096}) {
        int depth = limit / 64, *values = cleared(depth);
        if (limit != stack_limit())
            CUDA_OK(cudaDeviceSetLimit(cudaLimitStackSize, limit));
        recurse<<<1, 1>>>(values, depth);
        EXPECT(first_of(values) == depth && stack_limit() == limit);
    }
}

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

int main(int, char **words)
{
    const struct {
        const char *name;
        void (*run)();
    } scenarios[] = {
        SCENARIO(many_turns),
        SCENARIO(many_barriers),
        SCENARIO(partial_barriers),
        SCENARIO(carry),
        SCENARIO(bit_fields),
        SCENARIO(largest_block),
        SCENARIO(fill_the_card),
        SCENARIO(late_race_in_call),
        SCENARIO(managed_race),
        SCENARIO(fence_alone),
        SCENARIO(copied_undefined),
        SCENARIO(race_after_many_turns),
        SCENARIO(unwritten_result),
        SCENARIO(uncleared_counter),
        SCENARIO(ordered_by_the_default_stream),
        SCENARIO(lone_lane),
        SCENARIO(spare_threads),
        SCENARIO(exit_without_waiting),
        SCENARIO(die_without_waiting),
        SCENARIO(die_after_some_waits),
        SCENARIO(deep_recursion),
        SCENARIO(undefined_through_xor),
        SCENARIO(half_defined_pair),
        SCENARIO(first_reader_writes),
        SCENARIO(all_lanes_write),
        SCENARIO(read_and_written_through_two_arguments),
    };
    for (auto scenario : scenarios) {
        if (strcmp(words[1], scenario.name) != 0)
            continue;
        scenario.run();
        CUDA_OK(cudaDeviceSynchronize());
        return 0;
    }
    return 1;
}
