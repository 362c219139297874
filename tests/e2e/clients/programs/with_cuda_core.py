"""cuda.core kernels, right and wrong. The arguments name the functions to run."""

import sys

import numpy as np
from cuda.core import Device, LaunchConfig, Linker, LinkerOptions, Program, ProgramOptions, launch
from device_array import DeviceArray

SOURCE = """
extern "C" __global__ void shift(float *out, const float *source, int count, int distance)
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count)
        out[index] = source[index + distance]; // <- overrun
}

extern "C" __global__ void reverse(float *data, bool waits)
{
    __shared__ float tile[64];
    tile[threadIdx.x] = data[threadIdx.x]; // <- race
    if (waits)
        __syncthreads();
    data[threadIdx.x] = tile[63 - threadIdx.x]; // <- race
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
ARCH = f"sm_{device.arch}"
module = Program(SOURCE, "c++", ProgramOptions(arch=ARCH)).compile("cubin")
shift, reverse = map(module.get_kernel, ["shift", "reverse"])
WIDE, ONE_BLOCK = LaunchConfig(grid=4, block=32), LaunchConfig(grid=1, block=64)


def upload(values):
    array = DeviceArray(np.asarray(values, np.float32))
    device.sync()
    return array


def correct():
    source, out = upload(range(100)), upload([0] * 99)
    launch(stream, WIDE, shift, out.pointer, source.pointer, np.int32(99), np.int32(1))
    launch(stream, ONE_BLOCK, reverse, source.pointer, True)
    stream.sync()
    assert list(out.get()) == list(range(1, 100))
    assert list(source.get()[:64]) == list(range(63, -1, -1))


def linked():
    """Each kind of input that nvJitLink takes from NVRTC, and a mix."""
    caller = """extern __device__ float twice(float);
        extern "C" __global__ void apply(float *x) { x[threadIdx.x] = twice(x[threadIdx.x]); }"""
    callee = "__device__ float twice(float x) { return 2 * x; }"

    def build(source, kind):
        options = ProgramOptions(
            arch=ARCH, relocatable_device_code=True, link_time_optimization=kind == "ltoir" or None
        )
        return Program(source, "c++", options).compile(kind)

    for kinds in [("ltoir", "ltoir"), ("cubin", "cubin"), ("ptx", "cubin"), ("ltoir", "ptx")]:
        options = LinkerOptions(arch=ARCH, link_time_optimization="ltoir" in kinds or None)
        code = Linker(*map(build, [caller, callee], kinds), options=options).link("cubin")
        data = upload(range(64))
        launch(stream, ONE_BLOCK, code.get_kernel("apply"), data.pointer)
        stream.sync()
        assert list(data.get()) == list(range(0, 128, 2)), kinds


def overrun():
    out = device.allocate(400, stream=stream)  # <- overrun allocated
    source = upload(range(200))
    arguments = (out, source.pointer, np.int32(101), np.int32(1))
    launch(stream, WIDE, shift, *arguments)  # <- overrun launched
    stream.sync()


def race():
    launch(stream, ONE_BLOCK, reverse, upload(range(64)).pointer, False)  # <- race launched
    stream.sync()


for name in sys.argv[1:]:
    globals()[name]()
