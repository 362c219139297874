// Waits and groups as libcu++ and cooperative groups spell them, which a debug build spreads over
// many calls. The argument names a kernel; a line that its report must name ends in that name.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cstring>
#include <cuda/atomic>

#include "hopper.h"

namespace cg = cooperative_groups;
using Atomic = cuda::atomic_ref<int, cuda::thread_scope_device>;

constexpr int BLOCKS = 8, THREADS = 64;

__device__ int turn, total;
__device__ volatile int flags[BLOCKS];

// Blocks go last to first, so that every one has to wait.
__device__ int own_turn()
{
    return BLOCKS - 1 - blockIdx.x;
}

__device__ void pass_turn_on()
{
    __syncthreads();
    if (threadIdx.x == 0)
        Atomic(turn).fetch_add(1);
}

__global__ void each_thread_locks()
{
    while (Atomic(turn).exchange(1, cuda::memory_order_acquire))
        while (Atomic(turn).load(cuda::memory_order_relaxed)) {
        }
    total++;
    Atomic(turn).store(0, cuda::memory_order_release);
}

__global__ void each_thread_polls()
{
    while (Atomic(turn).load() != own_turn()) {
    }
    pass_turn_on();
}

__global__ void lane_polls_for_warp()
{
    int seen = -1;
    while (__shfl_sync(0xffffffff, seen, 0) != own_turn())
        if (threadIdx.x % 32 == 0)
            seen = *(volatile int *)&turn;
    pass_turn_on();
}

__global__ void thread_polls_for_block()
{
    __shared__ int seen;
    for (bool waits = true; waits; __syncthreads()) {
        if (threadIdx.x == 0)
            seen = atomicAdd(&turn, 0);
        __syncthreads();
        waits = seen != own_turn();
    }
    pass_turn_on();
}

__global__ void polls_many_flags()
{
    while (flags[0] + flags[1] + flags[2] + flags[3] + flags[4] + flags[5] + flags[6] + flags[7] <
           own_turn()) {
    }
    flags[own_turn()] = 1;
}

__device__ __noinline__ int plus(int a, int b)
{
    return a + b;
}

template <int DISTANCE> __device__ void scan_step(volatile int *sums, int lane)
{
    int sum = sums[lane];
    if (lane >= DISTANCE)
        sum = plus(sums[lane - DISTANCE], sum);
    sums[lane] = sum;
}

// Every round reads what the one before did, which is no reason to break the lockstep.
__global__ void scans_in_lockstep()
{
    __shared__ volatile int sums[THREADS];
    int lane = threadIdx.x % 32;
    volatile int *own = sums + threadIdx.x - lane;
    for (int round = 0; round < gridDim.x; round++) {
        own[lane] = 1;
        scan_step<1>(own, lane);
        scan_step<2>(own, lane);
        if (own[lane] != min(lane + 1, 4))
            __trap();
    }
}

__global__ void tile_of_two_warps()
{
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    int sum = cg::reduce(tile, 1, cg::plus<int>());
    if (tile.shfl(sum, 5) + tile.any(sum) != 65)
        __trap();
}

// For long, these loops store the same, and nothing else shows that they get on.
__global__ void counts_through_shared()
{
    __shared__ unsigned is_done;
    for (unsigned round = 0; blockIdx.x == 0; round++) {
        __syncthreads();
        if (threadIdx.x == 0)
            is_done = round >> 17;
        __syncthreads();
        if (is_done)
            break;
    }
}

__global__ void counts_through_global()
{
    for (unsigned round = 0; blockIdx.x + threadIdx.x == 0 && !flags[0]; round++)
        flags[0] = round >> 17;
}

__global__ void counts_tries_of_lock()
{
    int tries = 0;
    while (atomicCAS(&turn, 0, 1)) // counts_tries_of_lock
        tries++;
    atomicAdd(&total, tries);
}

__global__ void arrives_too_often()
{
    __shared__ uint64_t barrier;
    if (threadIdx.x == 0) {
        mbarrier_init(&barrier, 1);
        mbarrier_expect(&barrier, 16);
        mbarrier_expect(&barrier, 16);
        mbarrier_wait(&barrier, 0);
    }
}

__global__ void waits_for_nobody()
{
    while (Atomic(turn).load() == 0) { // waits_for_nobody
    }
}

__global__ void reads_clock_while_waiting()
{
    long long last;
    do
        asm volatile("mov.u64 %0, %%clock64;" : "=l"(last));
    while (!flags[0]); // reads_clock_while_waiting
    if (blockIdx.x + threadIdx.x == 0)
        total = last;
}

__device__ __noinline__ void meet()
{
    __syncthreads();
}

__global__ void calls_barrier_in_branch()
{
    if (threadIdx.x < 32)
        meet(); // calls_barrier_in_branch
    atomicAdd(&total, 1);
    meet(); // calls_barrier_in_branch
}

__global__ void grid_is_not_cooperative()
{
    cg::this_grid().sync();
}

#define KERNEL(name) \
    {                \
#name, name  \
    }

static const struct {
    const char *name;
    void (*kernel)();
} kernels[] = {
    KERNEL(each_thread_locks),
    KERNEL(each_thread_polls),
    KERNEL(lane_polls_for_warp),
    KERNEL(thread_polls_for_block),
    KERNEL(polls_many_flags),
    KERNEL(scans_in_lockstep),
    KERNEL(tile_of_two_warps),
    KERNEL(counts_through_shared),
    KERNEL(counts_through_global),
    KERNEL(counts_tries_of_lock),
    KERNEL(arrives_too_often),
    KERNEL(waits_for_nobody),
    KERNEL(reads_clock_while_waiting),
    KERNEL(calls_barrier_in_branch),
    KERNEL(grid_is_not_cooperative),
};

int main(int, char **arguments)
{
    for (const auto &entry : kernels) {
        if (strcmp(entry.name, arguments[1]) == 0) {
            entry.kernel<<<BLOCKS, THREADS>>>();
            CUDA_OK(cudaDeviceSynchronize());
            return 0;
        }
    }
    return 3;
}
