// For caller.cu.
__device__ int element(const int *data, int index)
{
    return data[index];
}
