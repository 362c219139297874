"""Launches a kernel of a cubin through the driver API, with arguments as CUDA.jl passes them.

    launch_cubin.py CUBIN KERNEL BLOCKS THREADS SHARED_BYTES ARGUMENT...

An argument is `state` (CUDA.jl's own), or `pointer`, `array` or `host_array` with a length, as in
array=8. Elements are 64-bit zeroes. It prints the exception status and the first device array.
"""

import ctypes
import sys
from ctypes import byref, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    error = getattr(driver, name)(*arguments)
    if error:
        sys.exit(f"{name} failed with {error}")


def made_by(name, *arguments):
    result = c_void_p()
    call(name, byref(result), *arguments)
    return result


cubin, name, blocks, threads, shared_bytes, *descriptions = sys.argv[1:]
call("cuInit", 0)
call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
module = made_by("cuModuleLoadDataEx", Path(cubin).read_bytes(), 0, None, None)
kernel = made_by("cuModuleGetFunction", module, name.encode())
record = made_by("cuMemHostAlloc", c_size_t(48), 2)
ctypes.memset(record, 0, 48)
on_host = (c_int64 * 1024)()
arrays = []


def argument(description):
    kind, _, count = description.partition("=")
    if kind == "state":
        return (c_uint64 * 2)(record.value, 12345)
    length, address = int(count), ctypes.addressof(on_host)
    if kind != "host_array":
        address = made_by("cuMemAlloc_v2", c_size_t(8 * length)).value
        call("cuMemsetD8_v2", c_uint64(address), 0, c_size_t(8 * length))
        arrays.append((address, length))
    return (c_uint64 * 4)(address, 8 * length, length, length)


values = [argument(description) for description in descriptions]
pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
shape = (int(blocks), 1, 1, int(threads), 1, 1, int(shared_bytes))
call("cuLaunchKernel", kernel, *shape, None, pointers, None)
address, length = arrays[0]
call("cuMemcpyDtoH_v2", on_host, c_uint64(address), c_size_t(8 * length))
print(ctypes.c_int32.from_address(record.value).value, *on_host[:length])
