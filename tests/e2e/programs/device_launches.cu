// Kernels that launch, copy and allocate: right use, or the mistake that is named.
#include <cstdio>
#include <string>

__managed__ int cells[8], copied[8], error;

__global__ void count_down(int *counter, int depth)
{
    atomicAdd(counter, 1);
    if (depth)
        count_down<<<1, 2, 0, cudaStreamFireAndForget>>>(counter, depth - 1);
}

__global__ void scale(int *cell, int factor) { cell[threadIdx.z] *= factor; }

__global__ void finish(int *counter)
{
    cells[0] = *counter;
    cudaFree(counter);
}

__global__ void parent(int depth, size_t bytes)
{
    int *counter;
    cudaMalloc(&counter, sizeof(int));
    *counter = 0;
    finish<<<1, 1, 0, cudaStreamTailLaunch>>>(counter);
    count_down<<<1, 1>>>(counter, 3);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cells[4] = cells[5] = cells[6] = cells[7] = 5;
    cudaMemsetAsync(cells + 5, 0, sizeof(int), stream);
    scale<<<1, dim3(1, 1, depth), 0, stream>>>(cells + 4, 2);
    error = cudaGetLastError();
    cudaMemcpyAsync(copied, cells + 4, bytes, cudaMemcpyDeviceToDevice, stream);
    cudaStreamDestroy(stream);
}

int main(int count, char **arguments)
{
    std::string mistake = count > 1 ? arguments[1] : "";
    int depth = mistake == "child overruns" ? 5 : mistake == "empty block" ? 0 : 3;
    parent<<<1, 1>>>(depth, mistake == "copy overruns" ? 20 : 16);
    if (cudaDeviceSynchronize() != cudaSuccess)
        return 1;
    bool is_right = cells[0] == 15 && !copied[1] && copied[2] == 10 && copied[3] == 5 && !error;
    if (depth ? !is_right : error != cudaErrorInvalidConfiguration)
        fprintf(stderr, "wrong result\n");
}
