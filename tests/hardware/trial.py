"""A trial: a whole kernel, for instructions that work on memory or among many threads.

Its statements may use these, which the kernel sets up:

    %t, %rank        the thread's number in its block, and the block's in the grid
    %in, %out, %map  the trial's input, its output, and a tensor map in global memory
    %tile, %signal   the shared addresses of TILE_BYTES bytes and of room for an mbarrier
    %r0.., %d0.., %p0..   registers of 32 and 64 bits, and predicates
"""

import ctypes
import random
from dataclasses import dataclass

from driver import Driver, DriverError
from kernels import HEADER

TILE_BYTES = 32768
UNTOUCHED = b"\x55"


@dataclass(frozen=True)
class Tensor:
    """The arguments of cuTensorMapEncodeTiled."""

    kind: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    steps: tuple[int, ...] = (1, 1, 1, 1, 1)
    swizzle: int = 0
    fill: int = 0
    is_output: bool = False


@dataclass(frozen=True)
class Trial:
    name: str
    statements: str
    input: bytes
    output: bytes  # before the kernel runs
    threads: int = 32
    blocks: int = 1  # all in one cluster
    tensor: Tensor | None = None
    declarations: str = ""
    may_fail: bool = False  # then the result is the error


def noise(seed: str, size: int) -> bytes:
    return random.Random(seed).getrandbits(8 * size).to_bytes(size, "little")


def names(prefix: str, first: int, count: int) -> list[str]:
    return [f"%{prefix}{at}" for at in range(first, first + count)]


def vector(registers: list[str]) -> str:
    return "{" + ", ".join(registers) + "}"


def width_of(register: str) -> int:
    return 8 if register.startswith("%d") else 4


def load(registers: list[str], threads: int = 32, offset: int = 0) -> str:
    """The input holds each register's values for all threads, and then the next one's."""
    size = width_of(registers[0])
    return f"mad.wide.u32 %at, %t, {size}, %in;" + "".join(
        f"ld.global.b{8 * size} {name}, [%at+{offset + at * size * threads}];"
        for at, name in enumerate(registers)
    )


def store(registers: list[str], threads: int = 32) -> str:
    """Likewise for the output, where each block has a part of its own."""
    size = width_of(registers[0])
    return (
        f"mad.lo.u32 %word, %rank, {len(registers) * threads}, %t;"
        f"mad.wide.u32 %at, %word, {size}, %out;"
    ) + "".join(
        f"st.global.b{8 * size} [%at+{at * size * threads}], {name};"
        for at, name in enumerate(registers)
    )


def each_word(size: int, threads: int, base: str, body: str) -> str:
    return (
        "{ .reg .b32 %offset, %near; shl.b32 %offset, %t, 2; NEXT: add.u32 %near, %tile, %offset;"
        f"{base} mad.wide.u32 %at, %offset, 1, %at; {body} add.u32 %offset, %offset, {4 * threads};"
        f"setp.lt.u32 %more, %offset, {size}; @%more bra NEXT; }}"
    )


def fill_tile(size: int, threads: int = 32, offset: int = 0) -> str:
    body = f"ld.global.b32 %word, [%at+{offset}]; st.shared.b32 [%near], %word;"
    return each_word(size, threads, "mov.b64 %at, %in;", body) + "fence.proxy.async; bar.sync 0;"


def dump_tile(size: int, threads: int = 32) -> str:
    body = "ld.shared.b32 %word, [%near]; st.global.b32 [%at], %word;"
    base = f"mad.wide.u32 %at, %rank, {size}, %out;"
    return "bar.sync 0;" + each_word(size, threads, base, body)


def entry(trial: Trial, name: str = "trial") -> str:
    cluster = f".reqnctapercluster {trial.blocks}" if trial.blocks > 1 else ""
    return (
        f"{trial.declarations} .visible .entry {name}"
        f"(.param .u64 input, .param .u64 output, .param .u64 tensor) {cluster} {{"
        f".shared .align 1024 .b8 tile[{TILE_BYTES}]; .shared .align 8 .b64 signal;"
        ".reg .b32 %t, %rank, %tile, %signal, %word, %r<80>; .reg .pred %first, %more, %p<4>;"
        ".reg .b64 %in, %out, %map, %at, %d<24>;"
        "ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; ld.param.u64 %map, [tensor];"
        "mov.u32 %t, %tid.x; mov.u32 %rank, %ctaid.x; setp.eq.u32 %first, %t, 0;"
        f"mov.u32 %tile, tile; mov.u32 %signal, signal; {trial.statements} ret; }}\n"
    )


def encode(device: Driver, tensor: Tensor, address: int) -> bytes:
    room = ctypes.create_string_buffer(192)
    start = -ctypes.addressof(room) % 64
    wides, words = ctypes.c_uint64 * 5, ctypes.c_uint32 * 5
    device.call(
        "cuTensorMapEncodeTiled",
        *(ctypes.byref(room, start), tensor.kind, len(tensor.sizes), ctypes.c_uint64(address)),
        *(wides(*tensor.sizes), wides(*tensor.strides), words(*tensor.box), words(*tensor.steps)),
        *(0, tensor.swizzle, 0, tensor.fill),
    )
    return room.raw[start : start + 128]


def run(device: Driver, trial: Trial) -> bytes:
    module, function = device.load(HEADER + entry(trial)), ctypes.c_void_p()
    device.call("cuModuleGetFunction", ctypes.byref(function), module, b"trial")
    buffers = [device.upload(trial.input or UNTOUCHED), device.upload(trial.output)]
    tensor = trial.tensor
    described = encode(device, tensor, buffers[tensor.is_output]) if tensor else UNTOUCHED
    values = [ctypes.c_uint64(address) for address in [*buffers, device.upload(described)]]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    shape = (trial.blocks, 1, 1, trial.threads, 1, 1)
    device.call("cuLaunchKernel", function, *shape, 0, None, pointers, None)
    try:
        return device.download(buffers[1], len(trial.output))
    except DriverError as error:
        if not trial.may_fail:
            raise
        return str(error).encode()
