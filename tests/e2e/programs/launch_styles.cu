// Kernels of every linkage, each writing through a null pointer, to see the stacks of their launches.
#include <cstdlib>

__global__ void plain(int *data) { *data = 0; }
extern "C" __global__ void unmangled(int *data) { *data = 1; }
namespace math {
template <class T> __global__ void generic(T *data) { *data = 2; }
}
namespace {
__global__ void hidden(int *data) { *data = 3; }
}
template <class Function> __global__ void apply(Function function) { function(); }

// A function of the user's with the name of the kernel that it launches.
struct Matrix {
    __attribute__((noinline, noclone)) static int plain()
    {
        int *data;
        cudaMalloc(&data, 1); // namesake allocates
        void *arguments[] = {&data};
        cudaLaunchKernel((void *)::plain, 1, 1, arguments); // namesake launches
        return cudaDeviceSynchronize();
    }
};

int main(int, char **arguments)
{
    int style = atoi(arguments[1]), *data = nullptr;
    auto store = [=] __device__() { *data = 4; };
    if (style == 0) plain<<<1, 1>>>(data);         // style 0
    if (style == 1) unmangled<<<1, 1>>>(data);     // style 1
    if (style == 2) math::generic<<<1, 1>>>(data); // style 2
    if (style == 3) hidden<<<1, 1>>>(data);        // style 3
    if (style == 4) apply<<<1, 1>>>(store);        // style 4
    return style == 5 ? Matrix::plain() : cudaDeviceSynchronize();
}
