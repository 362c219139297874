// For the cases with tensor cores, bulk copies and clusters: their PTX, and arrays on the device.
#pragma once
#include <cuda.h>
#include <cuda_fp16.h>
#include <cstdint>
#include <vector>
#include "check.h"

template <class T>
struct DeviceArray {
  T* data;
  size_t count;
  explicit DeviceArray(size_t n) : count(n) { CUDA_OK(cudaMalloc(&data, n * sizeof(T))); }
  template <class F>
  DeviceArray(size_t n, F value_at) : DeviceArray(n) {
    std::vector<T> values(n);
    for (size_t i = 0; i < n; ++i) values[i] = T(value_at(int(i)));
    CUDA_OK(cudaMemcpy(data, values.data(), n * sizeof(T), cudaMemcpyHostToDevice));
  }
  ~DeviceArray() { cudaFree(data); }
  std::vector<T> fetch() const {
    std::vector<T> values(count);
    CUDA_OK(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }
};

// A row-major matrix of halves, in boxes 64 wide: one span of the 128-byte swizzle.
inline CUtensorMap map_of_halves(half* data, uint64_t rows, uint64_t columns, uint32_t box_rows) {
  decltype(&cuTensorMapEncodeTiled) encode;
  CUDA_OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000,
                                           cudaEnableDefault));
  CUtensorMap map;
  cuuint64_t sizes[] = {columns, rows}, strides[] = {columns * sizeof(half)};
  cuuint32_t box[] = {64, box_rows}, steps[] = {1, 1};
  EXPECT(encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, data, sizes, strides, box, steps,
                CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS);
  return map;
}

#define PTX __device__ __forceinline__

PTX uint32_t shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }
PTX int swizzled(int row, int column) { return row * 64 + (column ^ row % 8 * 8); }
PTX void fence_async() { asm volatile("fence.proxy.async;" ::: "memory"); }

PTX uint32_t in_block(const void* pointer, int rank) {
  uint32_t address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared(pointer)), "r"(rank));
  return address;
}

PTX void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

PTX void mbarrier_init(uint64_t* barrier, int count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(barrier)), "r"(count) : "memory");
  fence_async();
}

PTX void mbarrier_expect(uint64_t* barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(barrier)), "r"(bytes)
               : "memory");
}

PTX void mbarrier_arrive_in(uint64_t* barrier, int rank) {
  asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(in_block(barrier, rank))
               : "memory");
}

PTX void mbarrier_wait(uint64_t* barrier, int parity) {
  for (uint32_t done = 0; !done;)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], %2;"
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(shared(barrier)), "r"(parity) : "memory");
}

PTX void bulk_load(void* to, const void* from, int bytes, uint64_t* barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               ::"r"(shared(to)), "l"(from), "r"(bytes), "r"(shared(barrier)) : "memory");
}

PTX void bulk_store(void* to, const void* from, int bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;"
               ::"l"(to), "r"(shared(from)), "r"(bytes) : "memory");
}

PTX void bulk_wait_until_read() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

PTX void box_load(void* to, const CUtensorMap& map, int row, int column, uint64_t* barrier,
                  uint16_t blocks) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
               ::"r"(shared(to)), "l"(&map), "r"(column), "r"(row), "r"(shared(barrier)), "h"(blocks)
               : "memory");
}

PTX void box_store(const CUtensorMap& map, int row, int column, const void* from) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
               "cp.async.bulk.commit_group;"
               ::"l"(&map), "r"(column), "r"(row), "r"(shared(from)) : "memory");
}

// Starts sums += A * B for 64 rows of A and 8 columns of B, each 64 swizzled halves long.
PTX void wgmma_start(float (&sums)[4], const half* a, const half* b) {
  const uint64_t layout = 1ull << 62 | 64ull << 32 | 1 << 16;
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  for (int k = 0; k < 64; k += 16)
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "l"(layout | (shared(a + k) & 0x3ffff) >> 4), "l"(layout | (shared(b + k) & 0x3ffff) >> 4)
                 : "memory");
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

PTX void wgmma_wait(float (&sums)[4]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) :: "memory");
}
