// Uses CUDA as Chapel's runtime and generated code do. It is built as a fatbin and as a program,
// which is given that fatbin and perhaps a fault to make: domain or race.
#include <cuda.h>
#include <fstream>
#include <sstream>
#include "check.h"

#define OK(call) EXPECT((call) == CUDA_SUCCESS)

struct Domain {
  long long rows, columns;
};
struct Descriptor {
  Domain* domain;
  long long* data;
};
struct Record {
  long long id;
  Descriptor* instance;
};

__device__ int chpl_nodeID;

extern "C" __global__ void chpl_gpu_kernel_grid_line_sum_line_12_(long long low, long long high,
                                                                  Record* array) {
  long long row = low + blockIdx.x * blockDim.x + threadIdx.x;
  if (row > high) return;
  long long columns = array->instance->domain->columns;
  for (long long column = 0; column < columns; column++)
    array->instance->data[row * columns + column] = row + chpl_nodeID;
}

extern "C" __global__ void chpl_gpu_kernel_grid_line_sum_line_20_2(long long* total) {
  *total += threadIdx.x;
}

CUstream start_device() {
  CUdevice device;
  CUcontext context;
  CUstream stream;
  int value;
  OK(cuInit(0));
  OK(cuDeviceGet(&device, 0));
  for (auto attribute : {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
                         CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, CU_DEVICE_ATTRIBUTE_CLOCK_RATE})
    OK(cuDeviceGetAttribute(&value, attribute, device));
  OK(cuDevicePrimaryCtxSetFlags(device, CU_CTX_SCHED_BLOCKING_SYNC));
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxSetCurrent(context));
  OK(cuDeviceCanAccessPeer(&value, device, device));
  OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  return stream;
}

CUmodule load(const char* path, int node) {
  std::stringstream fatbin;
  fatbin << std::ifstream(path).rdbuf();
  CUmodule module;
  CUdeviceptr variable;
  OK(cuModuleLoadData(&module, fatbin.str().data()));
  OK(cuModuleGetGlobal(&variable, nullptr, module, "chpl_nodeID"));
  OK(cuMemcpyHtoD(variable, &node, sizeof node));
  return module;
}

// A record goes by a shallow copy, which is freed without waiting for the kernel. The list of
// arguments is longer than the kernel's.
void run_loop(CUmodule module, CUstream stream, long long rows, Record record) {
  CUfunction kernel;
  CUdeviceptr copy;
  long long low = 0, high = rows - 1;
  OK(cuModuleGetFunction(&kernel, module, "chpl_gpu_kernel_grid_line_sum_line_12_"));
  OK(cuMemAlloc(&copy, sizeof record));
  OK(cuMemcpyAsync(copy, (CUdeviceptr)&record, sizeof record, stream));
  void* arguments[] = {&low, &high, &copy, (void*)1, (void*)1};
  OK(cuLaunchKernel(kernel, 1, 1, 1, 512, 1, 1, 0, stream, arguments, nullptr));
  cuMemFree(copy);
}

void race(CUmodule module, CUstream stream, CUdeviceptr total) {
  CUfunction kernel;
  void* arguments[] = {&total};
  OK(cuModuleGetFunction(&kernel, module, "chpl_gpu_kernel_grid_line_sum_line_20_2"));
  OK(cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, arguments, nullptr));
}

int main(int count, char** arguments) {
  std::string fault = count > 2 ? arguments[2] : "";
  CUstream stream = start_device();
  CUmodule module = load(arguments[1], 100);

  Domain on_stack{10, 3}, *domain;
  Descriptor* descriptor;
  CUdeviceptr data, base, managed;
  size_t size;
  unsigned type;
  OK(cuMemAllocHost((void**)&domain, sizeof *domain));
  OK(cuMemAllocHost((void**)&descriptor, sizeof *descriptor));
  OK(cuMemAllocManaged(&managed, 8, CU_MEM_ATTACH_GLOBAL));
  OK(cuMemAlloc(&data, 30 * sizeof(long long)));
  OK(cuMemGetAddressRange(&base, &size, data + 16));
  EXPECT(base == data && size == 30 * sizeof(long long));
  EXPECT(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&on_stack) ==
         CUDA_ERROR_INVALID_VALUE);
  *domain = on_stack;
  *descriptor = {fault == "domain" ? &on_stack : domain, (long long*)data};
  run_loop(module, stream, 10, Record{1, descriptor});
  if (fault == "domain") return 0;

  long long* result = new long long[31] + 1;
  OK(cuMemHostRegister(result, size, CU_MEMHOSTREGISTER_PORTABLE));
  OK(cuMemcpyAsync((CUdeviceptr)result, data, size, stream));
  if (fault == "race") race(module, stream, data);
  OK(cuStreamSynchronize(stream));
  for (int at = 0; at < 30; at++) EXPECT(result[at] == 100 + at / 3);
  OK(cuMemHostUnregister(result));
  CUDA_OK(cudaFree((void*)managed));
}
