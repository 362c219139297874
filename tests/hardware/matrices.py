"""Trials of the matrix instructions. Floating-point factors are small integers, so that the order
of the additions does not matter; only .f64, whose order is that of k, gets any values."""

import random
import re
import struct
from collections.abc import Iterator
from functools import cache
from itertools import product

from suites import expand
from table import TYPE_BITS
from trial import (
    TILE_BYTES,
    UNTOUCHED,
    Trial,
    dump_tile,
    fill_tile,
    load,
    names,
    noise,
    store,
    vector,
)

FLOATS = {"f16": (5, 10), "bf16": (8, 7), "e4m3": (4, 3), "e5m2": (5, 2), "f32": (8, 23)}
SPARSE_NIBBLES = [0b0100, 0b1000, 0b1001, 0b1100, 0b1101, 0b1110]
EIGHT, FOUR, TINY = "(s8|u8).(s8|u8)", "(s4|u4).(s4|u4)", "(e4m3|e5m2).(e4m3|e5m2)"
HALVES = "(f16.f16.f16.f16|f32.f16.f16.f32|f32.bf16.bf16.f32)"
WIDE_SHAPES = "(m16n16k16|m8n32k16|m32n8k16)"

MMA = [
    "m8n8k4.(row|col).(row|col).(f16.f16.f16.f16|f32.f16.f16.(f16|f32))",
    f"m16n8k(8|16).row.col.{HALVES}",
    "m16n8k(4|8).row.col.f32.tf32.tf32.f32",
    f"m16n8k(16|32).row.col.(f32.{TINY}.f32|f16.e4m3.e5m2.f16)",
    "(m8n8k4|m16n8k(4|8|16)).row.col.f64.f64.f64.f64(|.rz|.rm|.rp)",
    f"(m8n8k16|m16n8k(16|32)).row.col(|.satfinite).s32.{EIGHT}.s32",
    f"(m8n8k32|m16n8k(32|64)).row.col(|.satfinite).s32.{FOUR}.s32",
    "(m8n8k128|m16n8k(128|256)).row.col.s32.b1.b1.s32.(xor|and).popc",
]
SPARSE_MMA = [
    f"m16n8k(16|32).row.col.{HALVES}",
    "m16n8k(8|16).row.col.f32.tf32.tf32.f32",
    "m16n8k64.row.col.f32.e4m3.e5m2.f32",
    "m16n8k(32|64).row.col.s32.s8.u8.s32",
    "m16n8k(64|128).row.col.s32.u4.s4.s32",
]
WMMA_MMA = [
    f"sync.aligned.(row|col).(row|col).{WIDE_SHAPES}.(f32.f32|s32.s8.s8.s32|f32.bf16.bf16.f32)",
    f"sync.aligned.row.col.{WIDE_SHAPES}.(f16.f16|f16.f32|f32.f16|s32.u8.u8.s32.satfinite)",
    "sync.aligned.(row|col).(row|col).(m16n16k8.f32.tf32.tf32.f32|m8n8k4.rz.f64.f64.f64.f64)",
    "sync.aligned.row.col.m8n8k32.s32.(s4.s4|u4.u4).s32",
    "(xor|and).popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32",
]
WMMA_FACTORS = [
    f"(a|b).sync.aligned.(row|col).({WIDE_SHAPES}.(f16|bf16|s8)|m16n16k8.tf32|m8n8k4.f64)",
    "(a.sync.aligned.row|b.sync.aligned.col).(m8n8k32.s4|m8n8k128.b1)",
]
WMMA_SUMS = (
    f"sync.aligned.(row|col).({WIDE_SHAPES}.(f16|f32|s32)"
    "|m16n16k8.f32|m8n8k4.f64|m8n8k(32|128).s32)"
)
WGMMA = {
    16: "(f16.f16.f16|f32.f16.f16|f32.bf16.bf16)",
    8: "f32.tf32.tf32",
    32: "(f32.e4m3.e5m2|f16.e5m2.e4m3|s32.s8.u8|satfinite.s32.u8.s8)",
    256: "s32.b1.b1.and.popc",
}


def small_float(kind: str, number: int) -> int:
    exponent_bits, fraction_bits = FLOATS[kind]
    if not number:
        return 0
    exponent = abs(number).bit_length() - 1
    fraction = (abs(number) << fraction_bits >> exponent) % (1 << fraction_bits)
    biased = exponent + (1 << exponent_bits - 1) - 1
    return ((number < 0) << exponent_bits | biased) << fraction_bits | fraction


@cache
def elements(kind: str, size: int, seed: str) -> bytes:
    bits = random.Random(seed).getrandbits
    if kind == "f64":
        return b"".join(struct.pack("<d", (bits(53) - 2**52) / 2**50) for _ in range(size // 8))
    if kind == "s32":  # a quarter of them about to overflow
        numbers = [bits(32) if bits(2) else 2**31 + bits(8) - 128 for _ in range(size // 4)]
        return struct.pack(f"<{len(numbers)}I", *numbers)
    if kind != "tf32" and kind not in FLOATS:
        return noise(seed, size)
    width = TYPE_BITS[kind] // 8
    values = [small_float("f32" if kind == "tf32" else kind, n) for n in range(-4, 4)]
    ignored = 13 if kind == "tf32" else 0
    return b"".join(
        ((value := values[bits(3)]) | (bits(ignored) if value else 0)).to_bytes(width, "little")
        for _ in range(size // width)
    )


def metadata(kind: str, threads: int, seed: str) -> bytes:
    nibbles = [0b0100, 0b1110] if kind == "tf32" else SPARSE_NIBBLES
    return bytes(
        nibbles[byte % len(nibbles)] | nibbles[byte // 16 % len(nibbles)] << 4
        for byte in noise(seed, 4 * threads)
    )


def shape_of(mnemonic: str) -> tuple[int, int, int]:
    m, n, k = re.findall(r"m(\d+)n(\d+)k(\d+)", mnemonic)[0]
    return int(m), int(n), int(k)


def types_of(mnemonic: str) -> list[str]:
    return [suffix for suffix in mnemonic.split(".") if suffix in TYPE_BITS]


def fragment(kind: str, cells: int, first: int, threads: int = 32) -> list[str]:
    if kind == "f64":
        return names("d", first, cells // threads)
    return names("r", first, cells * TYPE_BITS[kind] // 32 // threads)


def bytes_of(registers: list[str], threads: int = 32) -> int:
    return len(registers) * threads * (8 if registers[0].startswith("%d") else 4)


def warp_product(mnemonic: str, selector: int | None = None) -> Trial:
    m, n, k = shape_of(mnemonic)
    kinds = types_of(mnemonic)
    d, a, b, c = kinds if len(kinds) == 4 else [kinds[0], "f16", "f16", kinds[1]]
    threads = 8 if (m, k, a) == (8, 4, "f16") else 32
    a_cells, b_cells = (512, 512) if len(kinds) == 2 else (m * k >> (selector is not None), k * n)
    data, statements, lists, first = b"", "", [], 0
    for kind, cells in [(a, a_cells), (b, b_cells), (c, m * n)]:
        registers = fragment(kind, cells, first, threads)
        statements += load(registers, offset=len(data))
        data += elements(kind, bytes_of(registers), f"{mnemonic} {first}")
        lists.append(vector(registers))
        first += len(registers)
    if selector is not None:
        statements += load(["%r79"], offset=len(data))
        data += metadata(a, 32, mnemonic)
        lists += ["%r79", str(selector)]
    results = fragment(d, m * n, first, threads)
    statements += f"{mnemonic} {vector(results)}, {', '.join(lists)}; {store(results)}"
    name = mnemonic if selector is None else f"{mnemonic} {selector}"
    return Trial(name, statements, data, UNTOUCHED * bytes_of(results))


def warp_products() -> Iterator[Trial]:
    for pattern in MMA:
        yield from map(warp_product, expand(f"mma.sync.aligned.{pattern}"))
    for pattern in WMMA_MMA:
        yield from map(warp_product, expand(f"wmma.mma.{pattern}"))
    for pattern in SPARSE_MMA:
        for mnemonic in expand(f"mma.sp(|::ordered_metadata).sync.aligned.{pattern}"):
            bits = TYPE_BITS[types_of(mnemonic)[1]]
            holders = shape_of(mnemonic)[2] * bits // (256 if bits > 8 else 128)
            selectors = range(4 // holders) if "ordered" in mnemonic else [0]
            yield from (warp_product(mnemonic, selector) for selector in selectors)


@cache
def counting(size: int) -> bytes:
    return struct.pack(f"<{size // 2}H", *(at * 257 % 65521 for at in range(size // 2)))


def wmma_accesses() -> Iterator[Trial]:
    patterns = [f"load.{factors}" for factors in WMMA_FACTORS] + [f"(load.c|store.d).{WMMA_SUMS}"]
    for mnemonic in (form for pattern in patterns for form in expand(f"wmma.{pattern}")):
        (m, n, k), (kind,) = shape_of(mnemonic), types_of(mnemonic)
        role = mnemonic.split(".")[2]
        cells = 512 if kind == "f16" and role in "ab" else {"a": m * k, "b": k * n}.get(role, m * n)
        registers = fragment(kind, cells, 0)
        for stride in ["", ", 256" if kind == "b1" else ", 64"]:
            if role == "d":
                text = f"{load(registers)} {mnemonic} [%out], {vector(registers)}{stride};"
            else:
                text = f"{mnemonic} {vector(registers)}, [%in]{stride}; {store(registers)}"
            yield Trial(mnemonic + stride, text, counting(8192), UNTOUCHED * 8192)


def tile_moves() -> Iterator[Trial]:
    scatter = "mul.lo.u32 %r9, %t, 7; and.b32 %r9, %r9, 63; mad.lo.u32 %r9, %r9, 16, %tile;"
    data, output = counting(1024), UNTOUCHED * 1024
    for count, transposes in product([1, 2, 4], ["", ".trans"]):
        registers = names("r", 0, count)
        suffix = f"sync.aligned.m8n8.x{count}{transposes}.shared.b16"
        start = fill_tile(1024) + scatter
        text = f"{start} ldmatrix.{suffix} {vector(registers)}, [%r9]; {store(registers)}"
        yield Trial(f"ldmatrix.{suffix}", text, data, output)
        text = f"{start} {load(registers)} stmatrix.{suffix} [%r9], {vector(registers)};"
        yield Trial(f"stmatrix.{suffix}", text + dump_tile(1024), data, output)
    mnemonic = "movmatrix.sync.aligned.m8n8.trans.b16"
    yield Trial(mnemonic, f"{load(['%r0'])} {mnemonic} %r1, %r0; {store(['%r1'])}", data, output)


def descriptor(register: str, start: int, swizzle: int) -> str:
    """The swizzle's pattern starts at the matrix, whatever that is aligned to."""
    fields = 2048 >> 4 << 16 | 1024 >> 4 << 32 | (start >> 7 & 7) << 49 | swizzle << 62
    return (
        f"add.u32 %word, %tile, {start}; bfe.u32 %word, %word, 4, 14;"
        f"cvt.u64.u32 {register}, %word; or.b64 {register}, {register}, {fields:#x};"
    )


def group_product(
    mnemonic: str, place: str, swizzle: int, constants: str, start: int = 0, selector: str = ""
) -> Trial:
    """`place` says where A is; `constants` are the operands from scale-d on."""
    (m, n, _), (d, a, b) = shape_of(mnemonic), types_of(mnemonic)
    half, seed = TILE_BYTES // 2, mnemonic
    rows, sums = names("r", 0, 4), fragment(d, m * n, 5, 128)
    data = elements(a, half, f"a {a}") + elements(b, half, f"b {b}") + elements(a, 2048, seed)
    data += metadata(a, 128, seed) + elements(d, bytes_of(sums, 128), seed)
    keeps, _, rest = constants.partition(",")
    operands = [vector(sums), "%d0" if place == "shared" else vector(rows), "%d1"]
    operands += ["%r4", selector] if selector else []
    text = (
        f"{fill_tile(TILE_BYTES, 128)} {load([*rows, '%r4', *sums], 128, TILE_BYTES)}"
        f"{descriptor('%d0', start, swizzle)} {descriptor('%d1', half + start, swizzle)}"
        f"setp.ne.u32 %p0, {keeps}, 0; wgmma.fence.sync.aligned;"
        f"{mnemonic} {', '.join(operands)}, %p0{',' if rest else ''}{rest};"
        f"wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; {store(sums, 128)}"
    )
    name = f"{mnemonic} {place} swizzle {swizzle} at {start}: {selector} {constants}"
    return Trial(name, text, data, UNTOUCHED * bytes_of(sums, 128), 128)


def group_products() -> Iterator[Trial]:
    for (k, pattern), sparse, place in product(WGMMA.items(), [0, 1], ["shared", "registers"]):
        if sparse and k == 256:
            continue
        prefix = f"wgmma.mma_async{'.sp' * sparse}.sync.aligned.m64n24k{k << sparse}"
        for at, mnemonic in enumerate(expand(f"{prefix}.{pattern}")):
            signs = "" if "s32" in mnemonic else [", 1, 1", ", -1, 1", ", -1, -1"][at % 3]
            across = (", 0, 0" if place == "shared" else ", 0") if k == 16 else ""
            selector = str(int(k < 32 and place == "shared")) if sparse else ""
            for swizzle in range(4) if at == 0 else [1]:
                constants = f"{int(swizzle != 2)}{signs}{across}"
                yield group_product(mnemonic, place, swizzle, constants, selector=selector)
    dense = "wgmma.mma_async.sync.aligned.m64n80k16.f32.f16.f16"
    thin = "wgmma.mma_async.sp.sync.aligned.m64n80k32.f32.f16.f16"
    for swizzle in range(4):
        for across in ["1, 0", "0, 1", "1, 1"]:
            yield group_product(dense, "shared", swizzle, f"1, 1, -1, {across}")
        yield group_product(thin, "shared", swizzle, "1, 1, 1, 1, 1", selector="0")
        yield group_product(dense, "registers", swizzle, "1, 1, 1, 1")
        for start in [32, 384]:
            yield group_product(dense, "shared", swizzle, "1, 1, 1, 0, 0", start)


def trials() -> list[Trial]:
    return [*tile_moves(), *warp_products(), *wmma_accesses(), *group_products()]
