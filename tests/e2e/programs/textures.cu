// Textures and surfaces through the runtime: right use, then one mistake chosen by the argument.
#include <cstdio>
#include <string>

#define EXPECT(condition) ((condition) || fprintf(stderr, "wrong result at line %d\n", __LINE__))

enum { WIDTH = 8, HEIGHT = 4 };

__global__ void paint(cudaSurfaceObject_t surface, int columns, int step)
{
    if (threadIdx.x < columns)
        surf2Dwrite(10.0f * threadIdx.y + threadIdx.x, surface, step * threadIdx.x, threadIdx.y);
}

__global__ void sample(cudaTextureObject_t texture, float x, float y, float *result)
{
    *result = tex2D<float>(texture, x, y);
}

__global__ void fetch(cudaTextureObject_t texture, int index, float *result)
{
    result[threadIdx.x] = tex1Dfetch<float>(texture, index) + 1;
}

static cudaTextureObject_t texture_of(const cudaResourceDesc &resource)
{
    cudaTextureDesc sampling = {};
    sampling.filterMode = cudaFilterModeLinear;
    cudaTextureObject_t texture;
    EXPECT(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr) == cudaSuccess);
    return texture;
}

static void copy_boxes()
{
    cudaChannelFormatDesc format = cudaCreateChannelDesc<short2>();
    cudaArray_t volume;
    cudaMalloc3DArray(&volume, &format, {4, 3, 2});
    short2 all[2][3][4], part[2];
    for (short at = 0; at < 24; at++)
        all[at / 12][at / 4 % 3][at % 4] = {at, 7};
    cudaMemcpy3DParms in = {.srcPtr = {all, sizeof all[0][0], 4, 3}, .dstArray = volume,
                            .extent = {4, 3, 2}, .kind = cudaMemcpyHostToDevice};
    cudaMemcpy3DParms out = {.srcArray = volume, .srcPos = {1, 2, 1}, .dstPtr = {part, 8, 2, 1},
                             .extent = {2, 1, 1}, .kind = cudaMemcpyDeviceToHost};
    cudaMemcpy3D(&in);
    cudaMemcpy3D(&out);
    EXPECT(part[0].x == 21 && part[1].x == 22 && part[1].y == 7);
    cudaFreeArray(volume);
}

int main(int count, char **arguments)
{
    std::string mistake = count > 1 ? arguments[1] : "";
    copy_boxes();
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc image = {cudaResourceTypeArray}, buffer = {cudaResourceTypeLinear};
    cudaMallocArray(&image.res.array.array, &format, WIDTH, HEIGHT, cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t surface;
    cudaCreateSurfaceObject(&surface, &image);
    cudaTextureObject_t texture = texture_of(image);
    float *cells, got = 0;
    cudaMalloc(&cells, 8 * sizeof(float));
    cudaMemset(cells, 0, 8 * sizeof(float));

    // The last column is never written, and never has any weight.
    int columns = mistake == "outside" ? WIDTH + 1 : WIDTH - 1;
    int step = mistake == "x in elements" ? 1 : mistake == "one texel" ? 0 : sizeof(float);
    paint<<<1, dim3(2 * WIDTH, HEIGHT)>>>(surface, columns, step);
    if (mistake == "destroyed")
        cudaDestroyTextureObject(texture);
    if (mistake == "freed")
        cudaFreeArray(image.res.array.array);
    float x = mistake == "unwritten" ? 6.75f : mistake == "one texel" ? 0.5f : 6.5f;
    sample<<<1, 1>>>(mistake == "surface" ? surface : texture, x, 1.75f, cells);
    cudaMemcpy(&got, cells, sizeof got, cudaMemcpyDeviceToHost);
    if (mistake == "too long" || mistake == "in place") {
        buffer.res.linear = {cells, format, 16 * sizeof(float)};
        fetch<<<1, 2>>>(texture_of(buffer), mistake == "too long" ? 8 : 0, cells);
    }
    if (mistake != "")
        return cudaDeviceSynchronize();
    EXPECT(got == 18.5f);
    cudaDestroyTextureObject(texture);
    cudaDestroySurfaceObject(surface);
    cudaFreeArray(image.res.array.array);
    return cudaFree(cells);
}
