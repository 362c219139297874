// pools MODE: a pool that declares its pieces through NVTX.
#include <nvtx3/nvToolsExtMem.h>

#include <cstring>

__global__ void fill(char *bytes) { bytes[threadIdx.x] = 1; }

nvtxMemHeapHandle_t declare(char *start, size_t size) {
  nvtxMemVirtualRangeDesc_t range = {size, start};
  nvtxMemHeapDesc_t heap = {NVTX_EXT_COMPATID_MEM, sizeof heap};
  heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
  heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  heap.typeSpecificDescSize = sizeof range;
  heap.typeSpecificDesc = &range;
  return nvtxMemHeapRegister(nullptr, &heap);
}

char *take(nvtxMemHeapHandle_t heap, char *start, size_t size) {
  nvtxMemVirtualRangeDesc_t range = {size, start};
  nvtxMemRegionsRegisterBatch_t batch = {
      NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, 1, sizeof range, &range};
  nvtxMemRegionsRegister(nullptr, &batch);
  return start;
}

void resize(char *start, size_t size) {
  nvtxMemVirtualRangeDesc_t range = {size, start};
  nvtxMemRegionsResizeBatch_t batch = {
      NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof range, &range};
  nvtxMemRegionsResize(nullptr, &batch);
}

void give_back(char *start) {
  nvtxMemRegionRef_t region = {start};
  nvtxMemRegionsUnregisterBatch_t batch = {
      NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1, sizeof region, &region};
  nvtxMemRegionsUnregister(nullptr, &batch);
}

int main(int, char **arguments) {
  auto is = [&](const char *mode) { return strcmp(arguments[1], mode) == 0; };
  nvtxRangePushA("the rest of NVTX does nothing");
  char *memory;
  cudaMalloc(&memory, 4096);
  nvtxMemHeapHandle_t heap = declare(memory, 2048);
  char *first = take(heap, memory, 100), *second = take(heap, memory + 259, 50);

  if (is("overrun")) fill<<<1, 51>>>(second);
  if (is("underrun")) fill<<<1, 1>>>(second - 1);
  if (is("unassigned")) fill<<<1, 1>>>(memory + 1024);
  if (is("freed")) give_back(second);
  if (is("reset")) nvtxMemHeapReset(nullptr, heap);
  if (is("shrunk")) resize(second, 49);
  if (is("nested")) take(declare(second, 50), second, 20);
  if (!is("clean")) fill<<<1, 50>>>(second);

  if (is("clean")) {
    fill<<<1, 50>>>(second);
    give_back(second);  // while the launch may still be queued
    fill<<<1, 300>>>(take(heap, memory + 128, 300));
    resize(first, 128);
    fill<<<1, 428>>>(first);  // into the next piece, which no address can tell
    fill<<<1, 1024>>>(memory + 2048);
    nvtxMemHeapUnregister(nullptr, heap);
    fill<<<1, 1024>>>(memory + 1000);
  }
  cudaFree(memory);
}
