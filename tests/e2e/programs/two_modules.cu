// With second_module.cu, two modules of the same shape. The argument says which one takes a
// function's address for a call in the second; "overrun" adds a bug to that call.
#include <cstring>

#include "check.h"

typedef int Function(const int *);

#ifdef SECOND
enum { FACTOR = 2 };
#else
enum { FACTOR = 1 };
#endif

static __device__ __noinline__ int scale(const int *value) { return FACTOR * *value; }
static __global__ void take(Function **place) { *place = scale; }
static __global__ void call(Function **place, int *value, int at) { *value = (*place)(value + at); }

void take_in_second(Function **place);
void call_in_second(Function **place, int *value, int at);

#ifdef SECOND
void take_in_second(Function **place) { take<<<1, 1>>>(place); }
void call_in_second(Function **place, int *value, int at) { call<<<1, 1>>>(place, value, at); }
#else
int main(int, char **arguments)
{
    Function **place;
    int *value;
    CUDA_OK(cudaMalloc(&place, sizeof *place));
    CUDA_OK(cudaMallocManaged(&value, sizeof *value));
    *value = 21;
    take<<<1, 1>>>(place);
    call<<<1, 1>>>(place, value, 0);
    if (strcmp(arguments[1], "first") != 0)
        take_in_second(place);
    call_in_second(place, value, strcmp(arguments[1], "overrun") == 0);
    cudaError_t error = cudaDeviceSynchronize();
    printf("%s %d\n", cudaGetErrorName(error), *value);
}
#endif
