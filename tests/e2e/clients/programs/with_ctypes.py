"""The driver through ctypes alone, for tests that need no installed client."""

import ctypes

PTX = b"""
.version 7.0
.target sm_70
.address_size 64
.entry fill(.param .u64 out)
{
    .reg .b64 %base, %at;
    .reg .b32 %index;
    ld.param.u64 %base, [out];
    mov.u32 %index, %tid.x;
    mad.wide.u32 %at, %index, 4, %base;
    st.global.u32 [%at], %index;
    ret;
}
"""

driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel, memory = (ctypes.c_void_p() for _ in range(4))
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuModuleLoadData(ctypes.byref(module), PTX)
driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"fill")
driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(32))  # <- allocated


def fill(threads):
    """Launches without waiting. More than 8 threads overrun."""
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    shape = (1, 1, 1, threads, 1, 1)
    assert driver.cuLaunchKernel(kernel, *shape, 0, None, arguments, None) == 0  # <- launched


if __name__ == "__main__":
    fill(9)  # <- launched
    driver.cuCtxSynchronize()
