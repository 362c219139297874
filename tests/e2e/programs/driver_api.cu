// Checks the answers of the driver API, which it finds at run time as language bindings do. A line
// that ends in "// <- here" is a mistake, which must give a finding; no other line may.
#include <cuda.h>
#include <dlfcn.h>
#include <cstring>
#include "check.h"

#define TEXT(name) #name
#define SYMBOL(name) TEXT(name)
#define CALL(name, ...) ((decltype(&name))dlsym(driver, SYMBOL(name)))(__VA_ARGS__)
#define OK(...) EXPECT(CALL(__VA_ARGS__) == CUDA_SUCCESS)

void* driver = dlopen("libcuda.so.1", RTLD_NOW);

const char caller[] = R"(.version 8.0
.target sm_80
.address_size 64
.extern .func (.param .u32 result) twice(.param .u32 value);
.visible .entry store(.param .u32 value, .param .u64 out) {
  .reg .b32 %r; .reg .b64 %d; .param .u32 given; .param .u32 returned;
  ld.param.u32 %r, [value]; st.param.u32 [given], %r;
  call (returned), twice, (given);
  ld.param.u32 %r, [returned]; ld.param.u64 %d, [out]; st.global.u32 [%d], %r; ret;
})";

const char callee[] = R"(.version 8.0
.target sm_80
.address_size 64
.visible .func (.param .u32 result) twice(.param .u32 value) {
  .reg .b32 %r; ld.param.u32 %r, [value]; add.u32 %r, %r, %r; st.param.u32 [result], %r; ret;
})";

void* address_of(const char* name, int version, int flags) {
  void* function;
  OK(cuGetProcAddress, name, &function, version, flags, nullptr);
  return function;
}

void look_up_by_version() {
  EXPECT(address_of("cuCtxCreate", 11000, 0) == dlsym(driver, "cuCtxCreate_v2"));
  EXPECT(address_of("cuCtxCreate", 11040, 0) == dlsym(driver, "cuCtxCreate_v3"));
  EXPECT(address_of("cuMemcpyHtoD", 12000, 2) == dlsym(driver, "cuMemcpyHtoD_v2_ptds"));
  EXPECT(address_of("cuInit", 12000, 2) == dlsym(driver, "cuInit"));
  EXPECT(!address_of("cuLibraryLoadData", 11080, 0) && !address_of("cuNothing", 12000, 0));
}

CUmodule link_units() {
  CUlinkState linker;
  CUmodule module;
  void* image;
  OK(cuLinkCreate, 0, nullptr, nullptr, &linker);
  for (const char* unit : {caller, callee})
    OK(cuLinkAddData, linker, CU_JIT_INPUT_PTX, (void*)unit, strlen(unit) + 1, "", 0, nullptr, nullptr);
  OK(cuLinkComplete, linker, &image, nullptr);
  OK(cuModuleLoadData, &module, image);
  OK(cuLinkDestroy, linker);
  return module;
}

// Memory keeps its contents when it moves into a larger range.
void grow_a_mapping() {
  CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle pieces[2];
  CUdeviceptr small, large;
  size_t size;
  char got[2];
  OK(cuMemGetAllocationGranularity, &size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  for (auto& piece : pieces) OK(cuMemCreate, &piece, size, &properties, 0);
  properties.location.id = 9;
  EXPECT(CALL(cuMemCreate, pieces, size, &properties, 0) == CUDA_ERROR_INVALID_DEVICE);  // <- here
  OK(cuMemAddressReserve, &small, size, 0, 0, 0);
  OK(cuMemAddressReserve, &large, 2 * size, 0, 0, 0);
  OK(cuMemMap, small, size, 0, pieces[0], 0);
  OK(cuMemsetD8, small, 5, size);
  OK(cuMemUnmap, small, size);
  EXPECT(CALL(cuMemsetD8, small, 0, 1) == CUDA_ERROR_INVALID_VALUE);  // <- here
  for (int at = 0; at < 2; ++at) OK(cuMemMap, large + at * size, size, 0, pieces[at], 0);
  for (auto piece : pieces) OK(cuMemRelease, piece);
  OK(cuMemsetD8, large + size, 6, 1);
  OK(cuMemcpyDtoH, got, large + size - 1, 2);
  EXPECT(got[0] == 5 && got[1] == 6);
  OK(cuMemUnmap, large, 2 * size);
  OK(cuMemAddressFree, small, size);
  OK(cuMemAddressFree, large, 2 * size);
}

// A thread's own stream in one context outlasts its use of another.
void keep_own_stream() {
  CUcontext second;
  unsigned long long before, other, after;
  OK(cuStreamGetId, CU_STREAM_PER_THREAD, &before);
  OK(cuCtxCreate, &second, nullptr, 0, 0);
  OK(cuStreamGetId, CU_STREAM_PER_THREAD, &other);
  OK(cuCtxDestroy, second);
  OK(cuStreamGetId, CU_STREAM_PER_THREAD, &after);
  EXPECT(before == after && before != other);
}

// Without the attribute, the copy would race with the fill before it.
void make_operations_synchronous() {
  CUdeviceptr data;
  CUstream stream;
  unsigned is_set = 1, got = 0;
  OK(cuMemAlloc, &data, sizeof got);
  OK(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  OK(cuPointerSetAttribute, &is_set, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, data);
  OK(cuPointerGetAttribute, &got, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, data);
  EXPECT(got == 1);
  OK(cuMemsetD32, data, 7, 1);
  OK(cuMemcpyDtoHAsync, &got, data, sizeof got, stream);
  EXPECT(got == 7);
  OK(cuMemFree, data);
}

void find_managed_variables() {
  CUlibrary library;
  CUdeviceptr address;
  const char* text = ".version 8.0\n.target sm_80\n.address_size 64\n.global .u32 plain;\n"
                     ".global .attribute(.managed) .u32 managed;";
  OK(cuLibraryLoadData, &library, text, nullptr, nullptr, 0, nullptr, nullptr, 0);
  OK(cuLibraryGetManaged, &address, nullptr, library, "managed");
  EXPECT(CALL(cuLibraryGetManaged, &address, nullptr, library, "plain") == CUDA_ERROR_NOT_FOUND);
  OK(cuLibraryUnload, library);
}

int main() {
  CUcontext context;
  CUdeviceptr out;
  CUfunction store;
  CUmodule broken;
  int count, got[2];
  look_up_by_version();
  EXPECT(CALL(cuDeviceGetCount, &count) == CUDA_ERROR_NOT_INITIALIZED);
  OK(cuInit, 0);
  EXPECT(CALL(cuMemAlloc, &out, 8) == CUDA_ERROR_INVALID_CONTEXT);  // <- here
  OK(cuDevicePrimaryCtxRetain, &context, 0);
  OK(cuCtxSetCurrent, context);
  EXPECT(CALL(cuModuleLoadData, &broken, ".version 8.0\n.entry (") == CUDA_ERROR_INVALID_PTX);  // <- here
  EXPECT(CALL(cuPointerGetAttribute, &count, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)got) ==
         CUDA_ERROR_INVALID_VALUE);

  CUmodule module = link_units();
  EXPECT(CALL(cuModuleGetFunction, &store, module, "absent") == CUDA_ERROR_NOT_FOUND);
  OK(cuModuleGetFunction, &store, module, "store");
  OK(cuMemAlloc, &out, sizeof got);
  OK(cuMemsetD16, out, 0x0102, 4);
  struct { int value; CUdeviceptr out; } packed = {21, out};
  size_t size = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, nullptr};
  OK(cuLaunchKernel, store, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
  OK(cuModuleUnload, module);
  OK(cuMemcpyDtoH, got, out, sizeof got);
  EXPECT(got[0] == 42 && got[1] == 0x01020102);
  EXPECT(CALL(cuFuncLoad, store) == CUDA_ERROR_INVALID_HANDLE);  // <- here
  grow_a_mapping();
  keep_own_stream();
  make_operations_synchronous();
  find_managed_variables();
  OK(cuDevicePrimaryCtxRelease, 0);
  puts("done");
}
