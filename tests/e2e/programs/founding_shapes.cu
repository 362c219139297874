// The founding bugs in other shapes. The argument names one; a line that a report must name ends in
// that name.
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "check.h"

template <typename T> T *offload(const T &value)
{
    T *copy;
    CUDA_OK(cudaMalloc(&copy, sizeof value));
    CUDA_OK(cudaMemcpy(copy, &value, sizeof value, cudaMemcpyHostToDevice));
    return copy;
}

template <typename T> T *filled(size_t count, T value)
{
    T *array;
    std::vector<T> values(count, value);
    CUDA_OK(cudaMalloc(&array, count * sizeof value));
    CUDA_OK(cudaMemcpy(array, values.data(), count * sizeof value, cudaMemcpyHostToDevice));
    return array;
}

// The record

struct Shape {
    long long rows, columns;
};

struct Record {
    long long id;
    Shape *shape;
};

__global__ void count_cells(long long *cells, const Record *record)
{
    const Shape *shape = record->shape;                // record-on-stack record-freed
    cells[threadIdx.x] = shape->columns * shape->rows; // shape-freed garbage-field
}

static void run_record(const std::string &shape)
{
    Shape *on_device = offload(Shape{3, 4});
    Record record{1, shape == "garbage-field" ? (Shape *)0x0123456789abcdefULL : on_device};
    Record *copy = offload(record);
    long long *cells = filled(40, 0LL);
    if (shape == "record-freed")
        CUDA_OK(cudaFree(copy));
    if (shape == "shape-freed")
        CUDA_OK(cudaFree(on_device));
    count_cells<<<1, 40>>>(cells, shape == "record-on-stack" ? &record : copy);
}

// The shared arrays

extern __shared__ unsigned char first_buffer[], second_buffer[];

template <typename A, typename B> __global__ void two_arrays(float *out, int offset)
{
    A *first = (A *)first_buffer;
    B *second = (B *)(second_buffer + offset);
    int t = threadIdx.x, other = blockDim.x - 1 - t;
    first[t] = t;
    __syncthreads();
    second[t] = 2 * t; // many-threads two-types offset-in-elements
    __syncthreads();
    out[blockIdx.x * blockDim.x + t] = first[other] + second[other];
}

template <typename T> struct Array {
    T *data;
    long long length;
};

__device__ __noinline__ float use_views(const Array<double> &first, const Array<int> &second, int t)
{
    first.data[t] = t;
    __syncthreads();
    second.data[t] = 2 * t; // views-in-elements
    __syncthreads();
    return first.data[first.length - 1 - t] + second.data[second.length - 1 - t];
}

__global__ void two_views(float *out, int offset)
{
    Array<double> first{(double *)first_buffer, blockDim.x};
    Array<int> second{(int *)(first_buffer + offset), blockDim.x};
    out[blockIdx.x * blockDim.x + threadIdx.x] = use_views(first, second, threadIdx.x);
}

static void run_arrays(const std::string &shape)
{
    const int n = 256, blocks = 3;
    float *out = filled(blocks * n, 0.0f);
    if (shape == "many-threads")
        two_arrays<int, int><<<blocks, n, 2 * n * sizeof(int)>>>(out, 0);
    else if (shape == "two-types")
        two_arrays<short, double><<<blocks, n, n *(sizeof(short) + sizeof(double))>>>(out, 0);
    else if (shape == "offset-in-elements")
        two_arrays<float, int><<<blocks, n, 2 * n * sizeof(int)>>>(out, n);
    else if (shape == "views-in-elements")
        two_views<<<blocks, n, n *(sizeof(double) + sizeof(int))>>>(out, n);
    else if (shape == "views-apart")
        two_views<<<blocks, n, 2 * n *(sizeof(double) + sizeof(int))>>>(out, n * sizeof(double));
    else
        two_arrays<float, int><<<blocks, n, 2 * n * sizeof(int)>>>(out, n * sizeof(float));
}

// The mean

constexpr int SIDE = 64;

__global__ void mean(double *means, double *totals, const double *data, bool prints, bool waits)
{
    __shared__ double column[SIDE];
    int row = threadIdx.x, x = blockIdx.x, level = blockIdx.y;
    column[row] = data[(level * SIDE + x) * SIDE + row];
    __syncthreads();
    for (int half = SIDE / 2; half > 0; half /= 2) {
        if (row < half)
            column[row] += column[row + half];
        __syncthreads();
    }
    if (row == 0)
        totals[level * SIDE + x] = column[0]; // mean mean-printing mean-waiting
    if (prints && row == 0 && x == SIDE - 1)
        printf("level %d\n", level);
    if (waits)
        __syncthreads();
    if (row != 0 || x != SIDE - 1)
        return;
    double sum = 0;
    for (int other = 0; other < SIDE; other++)
        sum += totals[level * SIDE + other]; // mean mean-printing mean-waiting
    means[level] = sum / (SIDE * SIDE);
}

static void run_mean(const std::string &shape)
{
    mean<<<dim3(SIDE, SIDE), SIDE>>>(filled(SIDE, 0.0), filled(SIDE * SIDE, 0.0),
                                     filled(SIDE * SIDE * SIDE, 1.0), shape == "mean-printing",
                                     shape == "mean-waiting");
}

// The cut pointer, and the shared array from the host

struct Views {
    float *data[3];
};

__device__ __noinline__ float *through_an_int(float *pointer, int index)
{
    return (float *)(uintptr_t)(unsigned)(uintptr_t)(pointer + index); // cut-in-a-call
}

__global__ void cut_in_a_call(int index, Views views)
{
    *through_an_int(views.data[2], index) = 1; // cut-in-a-call
}

__global__ void cut_after_a_load(const Views *views, uintptr_t mask)
{
    uintptr_t address = (uintptr_t)views->data[1] & mask; // cut-after-a-load
    ((float *)address)[threadIdx.x] = 1;                  // cut-after-a-load
}

__global__ void use_as_shared(float *out, float *array)
{
    unsigned address = __cvta_generic_to_shared(array + threadIdx.x);
    asm volatile("ld.shared.f32 %0, [%1];"
                 : "=f"(out[threadIdx.x])
                 : "r"(address)); // host-as-shared
}

static void run_pointers(const std::string &shape)
{
    Views views{{filled(32, 0.0f), filled(32, 0.0f), filled(32, 0.0f)}};
    std::vector<float> on_host(32);
    if (shape == "cut-in-a-call")
        cut_in_a_call<<<1, 1>>>(5, views);
    else if (shape == "cut-after-a-load")
        cut_after_a_load<<<1, 32>>>(offload(views), (1ULL << 40) - 1);
    else
        use_as_shared<<<1, 32>>>(views.data[0], on_host.data());
}

int main(int, char **arguments)
{
    std::string shape = arguments[1];
    auto has = [&](const char *part) { return shape.find(part) != std::string::npos; };
    if (has("mean"))
        run_mean(shape);
    else if (has("cut") || has("host"))
        run_pointers(shape);
    else if (has("record") || has("shape") || has("field"))
        run_record(shape);
    else
        run_arrays(shape);
    CUDA_OK(cudaDeviceSynchronize());
}
