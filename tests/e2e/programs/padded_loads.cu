// The compiler loads 3, 7 or 15 neighbors as a vector of one more. The argument picks a bug.
#include <cstring>

#include "check.h"

__device__ __align__(16) int in_global[3] = {1, 2, 3};
__constant__ __align__(16) int in_constant[3] = {1, 2, 3};

template <typename Element, int COUNT> __global__ void sum_dynamic(int *out, int written)
{
    extern __shared__ char bytes[];
    Element *cells = (Element *)bytes;
    if (threadIdx.x < written)
        cells[threadIdx.x] = threadIdx.x + 1;
    __syncthreads();
    int sum = 0;
    for (int at = 0; at < COUNT; at++)
        sum += cells[at];
    out[threadIdx.x] = sum;
}

__global__ void sum_variables(int *out)
{
    __shared__ __align__(16) int cells[3];
    if (threadIdx.x < 3)
        cells[threadIdx.x] = threadIdx.x + 1;
    __syncthreads();
    int sum = 0;
    for (int at = 0; at < 3; at++)
        sum += cells[at] + in_global[at] + in_constant[at];
    out[threadIdx.x] = sum;
}

// Only the last thread's load hangs over the end.
__global__ void sum_rows(int *out, const int *rows)
{
    const int *row = (const int *)__builtin_assume_aligned(rows + 4 * threadIdx.x, 16);
    out[threadIdx.x] = row[0] + row[1] + row[2];
}

// Each thread reads the first three words of its neighbor's row, and writes one of its own.
__global__ void write_beside(int *out, int column)
{
    __shared__ __align__(16) int rows[64][4];
    for (int at = 0; at < 4; at++)
        rows[threadIdx.x][at] = 1;
    __syncthreads();
    int *other = rows[threadIdx.x ^ 32], sum = other[0] + other[1] + other[2];
    rows[threadIdx.x][column] = sum;
    __syncthreads();
    out[threadIdx.x] = other[3];
}

static int *out;

static void expect_last(int threads, int value)
{
    int got;
    CUDA_OK(cudaMemcpy(&got, out + threads - 1, sizeof got, cudaMemcpyDefault));
    EXPECT(got == value);
}

template <typename Element, int COUNT> static void try_dynamic(int room = COUNT, int written = COUNT)
{
    sum_dynamic<Element, COUNT><<<1, 32, room * sizeof(Element)>>>(out, written);
    expect_last(32, COUNT * (COUNT + 1) / 2);
}

int main(int, char **arguments)
{
    auto is = [&](const char *name) { return strcmp(arguments[1], name) == 0; };
    int *rows, ones[127];
    for (int &one : ones)
        one = 1;
    CUDA_OK(cudaMalloc(&out, 64 * sizeof(int)));
    CUDA_OK(cudaMalloc(&rows, sizeof ones));
    CUDA_OK(cudaMemcpy(rows, ones, sizeof ones, cudaMemcpyDefault));
    if (is("too_short"))
        try_dynamic<int, 3>(2, 2);
    if (is("byte_too_short"))
        try_dynamic<signed char, 15>(14, 14);
    if (is("unwritten"))
        try_dynamic<int, 3>(3, 2);
    try_dynamic<int, 3>();
    try_dynamic<int, 7>();
    try_dynamic<short, 3>();
    try_dynamic<short, 7>();
    try_dynamic<unsigned char, 3>();
    try_dynamic<unsigned char, 7>();
    try_dynamic<unsigned char, 15>();
    try_dynamic<signed char, 7>();
    try_dynamic<signed char, 15>();
    sum_variables<<<1, 32>>>(out);
    expect_last(32, 18);
    sum_rows<<<1, 32>>>(out, rows);
    expect_last(32, 3);
    write_beside<<<1, 64>>>(out, is("race") ? 2 : 3);
    expect_last(64, 3);
}
