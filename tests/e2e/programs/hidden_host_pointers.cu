// Host addresses that reach a kernel without a pointer in the source. The argument says how.
#include <cstring>

__device__ int counters[32];

struct Shape {
    __host__ __device__ virtual int corners() const
    {
        return 0;
    }
};

__global__ void clear(int *cells)
{
    cells[threadIdx.x] = 0;
}

__global__ void count_corners(const Shape *shape)
{
    counters[0] = shape->corners();
}

template <class Function> __global__ void call(Function function)
{
    function();
}

struct Filler {
    int value;
    void fill()
    {
        call<<<1, 1>>>([this] __device__() { counters[0] = value; });
    }
};

int main(int, char **arguments)
{
    Shape shape, *copy;
    cudaMalloc(&copy, sizeof shape);
    cudaMemcpy(copy, &shape, sizeof shape, cudaMemcpyHostToDevice);
    if (strcmp(arguments[1], "symbol") == 0)
        clear<<<1, 32>>>(counters);
    if (strcmp(arguments[1], "virtual") == 0)
        count_corners<<<1, 1>>>(copy);
    if (strcmp(arguments[1], "lambda") == 0)
        Filler{1}.fill();
    cudaDeviceSynchronize();
}
