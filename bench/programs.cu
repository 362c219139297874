// Workloads without an OpenCL twin, and probes of the fixed costs.
//
//   programs sort|scan|collatz|saxpy|scatter N               N elements
//   programs launches N                                      N empty launches
//   programs sparse N                                        N GiB, of which 1 MiB is touched
//
// Like workloads.c, it prints the time from the first launch to the end of the last.
#include <cub/device/device_scan.cuh>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <vector>

using Words = std::vector<unsigned>;

constexpr unsigned THREADS = 256, SIDE = 32;

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        exit(2);
    }
}

static Words random_words(size_t count)
{
    Words words(count);
    unsigned long long state = 1;
    for (unsigned &word : words)
        word = (state = state * 6364136223846793005u + 1442695040888963407u) >> 32;
    return words;
}

static unsigned *upload(const Words &words)
{
    unsigned *array;
    check(cudaMalloc(&array, words.size() * sizeof *array));
    check(cudaMemcpy(array, words.data(), words.size() * sizeof *array, cudaMemcpyHostToDevice));
    return array;
}

static bool holds(const unsigned *array, const Words &wanted)
{
    Words got(wanted.size());
    check(cudaMemcpy(got.data(), array, got.size() * sizeof *array, cudaMemcpyDeviceToHost));
    return got == wanted;
}

static double seconds;

template <typename Work> static void timed(Work work)
{
    auto start = std::chrono::steady_clock::now();
    work();
    check(cudaDeviceSynchronize());
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

static unsigned blocks(size_t count)
{
    return (count + THREADS - 1) / THREADS;
}

static bool sort(size_t count)
{
    Words keys = random_words(count);
    unsigned *array = upload(keys);
    timed([&] { thrust::sort(thrust::device, array, array + count); });
    std::sort(keys.begin(), keys.end());
    return holds(array, keys);
}

static bool scan(size_t count)
{
    Words values = random_words(count);
    unsigned *in = upload(values), *out = upload(values);
    size_t bytes = 0;
    void *scratch = nullptr;
    check(cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, count));
    check(cudaMalloc(&scratch, bytes));
    timed([&] { check(cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, count)); });
    std::partial_sum(values.begin(), values.end(), values.begin());
    return holds(out, values);
}

// Neighbouring lanes take different branches, and leave both loops at different times.
__host__ __device__ unsigned collatz_steps(unsigned long long number)
{
    unsigned steps = 0;
    while (number > 1) {
        if (number % 2) {
            number = 3 * number + 1;
            steps++;
        }
        for (; number % 2 == 0; steps++)
            number /= 2;
    }
    return steps;
}

__global__ void count_steps(unsigned *numbers, size_t count)
{
    size_t i = blockIdx.x * (size_t)THREADS + threadIdx.x;
    if (i < count)
        numbers[i] = collatz_steps(numbers[i]);
}

static bool collatz(size_t count)
{
    Words numbers = random_words(count);
    for (unsigned &number : numbers)
        number >>= 8;
    unsigned *array = upload(numbers);
    timed([&] { count_steps<<<blocks(count), THREADS>>>(array, count); });
    std::transform(numbers.begin(), numbers.end(), numbers.begin(), collatz_steps);
    return holds(array, numbers);
}

__global__ void add_scaled(unsigned *y, const unsigned *x, size_t count)
{
    size_t i = blockIdx.x * (size_t)THREADS + threadIdx.x;
    if (i < count)
        y[i] += 3 * x[i];
}

static bool saxpy(size_t count)
{
    Words values = random_words(count);
    unsigned *x = upload(values), *y = upload(values);
    timed([&] { add_scaled<<<blocks(count), THREADS>>>(y, x, count); });
    for (unsigned &value : values)
        value *= 4;
    return holds(y, values);
}

// Every lane writes to a line of its own, which is the worst case for the race check's state.
__global__ void transpose(unsigned *out, const unsigned *in, size_t rows)
{
    size_t i = blockIdx.x * (size_t)THREADS + threadIdx.x;
    if (i < rows * SIDE)
        out[i % rows * SIDE + i / rows] = in[i];
}

static bool scatter(size_t count)
{
    size_t rows = count / SIDE;
    Words values = random_words(rows * SIDE), wanted(values.size());
    unsigned *in = upload(values), *out = upload(values);
    timed([&] { transpose<<<blocks(values.size()), THREADS>>>(out, in, rows); });
    for (size_t i = 0; i < values.size(); i++)
        wanted[i % rows * SIDE + i / rows] = values[i];
    return holds(out, wanted);
}

__global__ void nothing()
{
}

static bool launches(size_t count)
{
    timed([&] {
        for (size_t launch = 0; launch < count; launch++)
            nothing<<<1, 32>>>();
    });
    return cudaGetLastError() == cudaSuccess;
}

__global__ void number(unsigned *array)
{
    array[blockIdx.x * THREADS + threadIdx.x] = threadIdx.x;
}

static bool sparse(size_t gibibytes)
{
    Words wanted(1 << 18);
    size_t count = std::max(gibibytes << 28, 2 * wanted.size());
    unsigned *array;
    check(cudaMalloc(&array, count * sizeof *array));
    timed([&] { number<<<blocks(wanted.size()), THREADS>>>(array + count / 2); });
    for (size_t i = 0; i < wanted.size(); i++)
        wanted[i] = i % THREADS;
    return holds(array + count / 2, wanted);
}

int main(int count, char **arguments)
{
    const std::map<std::string, bool (*)(size_t)> programs = {
        {"sort", sort},       {"scan", scan},         {"collatz", collatz}, {"saxpy", saxpy},
        {"scatter", scatter}, {"launches", launches}, {"sparse", sparse}};
    if (count != 3 || !programs.count(arguments[1])) {
        fprintf(stderr, "usage: %s sort|scan|collatz|saxpy|scatter|launches|sparse N\n",
                arguments[0]);
        return 2;
    }
    bool is_right = programs.at(arguments[1])(strtoull(arguments[2], nullptr, 10));
    printf("%s %s kernel_seconds=%.6f %s\n", arguments[1], arguments[2], seconds,
           is_right ? "ok" : "WRONG");
    return !is_right;
}
