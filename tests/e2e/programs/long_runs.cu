// Launches whose end does not come from the threads that keep running. The argument names one.
#include <cstring>
#include <thread>

#include "hopper.h"

__device__ volatile int started;

// Block 0 fails once block 1 is in its loop, on another worker if there is one.
__device__ void fail_in_first_block()
{
    if (blockIdx.x > 0) {
        started = 1;
        return;
    }
    for (volatile int delay = 0; delay < 500000 || !started;)
        delay = delay + 1;
    __trap();
}

__global__ void samples(cudaTextureObject_t texture, volatile int *out)
{
    fail_in_first_block();
    for (unsigned at = 0;; at++)
        out[0] = tex1Dfetch<int>(texture, at % 4);
}

__global__ void copies(int *out)
{
    __shared__ __align__(16) int tile[4];
    fail_in_first_block();
    for (;;) {
        bulk_store(out, tile, sizeof tile);
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    }
}

__global__ void overruns(int *out)
{
    fail_in_first_block();
    for (;;)
        atomicAdd(out + 4, 1);
}

__global__ void works_until_cancelled(volatile int *is_cancelled, int *out)
{
    unsigned state = 1;
    while (!*is_cancelled && state) {
#pragma unroll
        for (int step = 0; step < 32; step++)
            state = (state << 7 | state >> 25) * 1664525;
    }
    *out = state;
}

__global__ void works_when_told(volatile int *is_told, int *out)
{
    while (!*is_told) {
    }
    unsigned state = 1;
    for (int step = 0; step < 1000000; step++)
        state = state * state + 1;
    *out = state;
}

__global__ void scans_flags(volatile int *flags, int count)
{
    for (int at = 0; !flags[at];)
        at = (at + 1) % count;
}

__global__ void polls_past_the_cache(const int *flag)
{
    while (!__ldcv(flag)) {
    }
}

__global__ void polls_between_fences(const int *flag)
{
    while (!*flag)
        __threadfence_system();
}

// The host's memory is read only before the loop.
__global__ void polls_the_device(const int *flag, const volatile int *out)
{
    for (int unwanted = *flag; *out == unwanted;) {
    }
}

// Later than a wait for the host is given up.
static void set_late(volatile int *flag)
{
    std::this_thread::sleep_for(std::chrono::seconds(18));
    *flag = 1;
}

int main(int, char **arguments)
{
    DeviceArray<int> in(4, [](int at) { return at; }), out(4, [](int) { return 0; });
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {in.data, cudaCreateChannelDesc<int>(), 4 * sizeof(int)};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    CUDA_OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    int *flag;
    CUDA_OK(cudaMallocHost(&flag, 2 * sizeof *flag));
    flag[0] = flag[1] = 0;
    if (strcmp(arguments[1], "samples") == 0) {
        samples<<<2, 1>>>(texture, out.data);
    } else if (strcmp(arguments[1], "copies") == 0) {
        copies<<<2, 1>>>(out.data);
    } else if (strcmp(arguments[1], "overruns") == 0) {
        overruns<<<2, 1>>>(out.data);
    } else if (strcmp(arguments[1], "works_until_cancelled") == 0) {
        works_until_cancelled<<<1, 1>>>(flag, out.data);
        std::thread(set_late, flag).detach();
    } else if (strcmp(arguments[1], "works_when_told") == 0) {
        works_when_told<<<1, 1>>>(flag, out.data);
        set_late(flag);
    } else if (strcmp(arguments[1], "scans_flags") == 0) {
        scans_flags<<<1, 1>>>(flag, 2);
        std::this_thread::sleep_for(std::chrono::seconds(1));
        flag[1] = 1;
    } else if (strcmp(arguments[1], "polls_the_device") == 0) {
        polls_the_device<<<1, 1>>>(flag, out.data);
    } else if (strncmp(arguments[1], "polls_", strlen("polls_")) == 0) {
        (strstr(arguments[1], "cache") ? polls_past_the_cache : polls_between_fences)<<<1, 1>>>(flag);
        std::this_thread::sleep_for(std::chrono::seconds(1));
        *(volatile int *)flag = 1;
    } else {
        works_when_told<<<1, 1>>>(flag, out.data);
    }
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
