#!/usr/bin/env python3
"""Compares the texture and surface instructions of the present device with a real GPU's.

warpsan tests/hardware/textures.py      compare
tests/hardware/textures.py --record     on a Hopper GPU: write results/textures.txt
"""

import argparse
import ctypes
import hashlib
import math
import random
import struct
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache
from itertools import product
from pathlib import Path

from driver import Driver

RESULTS = Path(__file__).resolve().parent / "results" / "textures.txt"
LAYERED, SURFACE, CUBEMAP, GATHER = 1, 2, 4, 8
MODES = ["wrap", "clamp", "mirror", "border"]
FLAGS = {"integer": 1, "normalized": 2, "srgb": 0x10, "trilinear": 0x20, "seamless": 0x40}
FORMATS = {
    "u8": (1, "B"),
    "u16": (2, "H"),
    "u32": (3, "I"),
    "s8": (8, "b"),
    "s16": (9, "h"),
    "s32": (10, "i"),
    "f16": (16, "e"),
    "f32": (32, "f"),
}
# Width, height, depth and flags, as cuArray3DCreate takes them.
SHAPES = {
    "1d": (13, 0, 0, 0),
    "2d": (13, 7, 0, 0),
    "3d": (6, 5, 4, 0),
    "a1d": (13, 0, 3, LAYERED),
    "a2d": (13, 7, 3, LAYERED),
    "cube": (8, 8, 6, CUBEMAP),
    "acube": (8, 8, 12, CUBEMAP | LAYERED),
    "linear": (13, 0, 0, 0),
    "pitched": (13, 7, 0, 0),
}
PITCH = 256
COORDINATES = {
    "1d": "{%x}",
    "2d": "{%x,%y}",
    "3d": "{%x,%y,%z,%z}",
    "a1d": "{%layer,%x}",
    "a2d": "{%layer,%x,%y,%y}",
    "cube": "{%x,%y,%z,%z}",
    "acube": "{%layer,%x,%y,%z}",
}
ALL = "{%a,%b,%c,%d}"
KERNEL = """.version 8.7
.target sm_90
.address_size 64
.entry form(.param .u64 handle, .param .u64 rows, .param .u64 results) {
  .reg .b32 %a, %b, %c, %d, %x, %y, %z, %level, %i, %j, %k, %layer, %slope, %row, %block;
  .reg .b16 %e, %f, %g, %h;
  .reg .b64 %t, %at, %wide;
  .reg .pred %p;
  mov.u32 %row, %tid.x; mov.u32 %block, %ctaid.x; mad.lo.u32 %row, %block, 256, %row;
  ld.param.u64 %t, [handle]; ld.param.u64 %at, [rows]; mad.wide.u32 %at, %row, 48, %at;
  ld.global.v4.b32 {%x,%y,%z,%level}, [%at]; ld.global.v4.b32 {%i,%j,%k,%layer}, [%at+16];
  ld.global.b32 %slope, [%at+32];
  mov.b32 %a, 0; mov.b32 %b, 0; mov.b32 %c, 0; mov.b32 %d, 0;
  STATEMENTS;
  ld.param.u64 %at, [results]; mad.wide.u32 %at, %row, 16, %at;
  st.global.v4.b32 [%at], {%a,%b,%c,%d};
}"""


@dataclass(frozen=True)
class Case:
    statements: str
    shape: str = "2d"
    format: str = "f32"
    channels: int = 4
    mode: str = "clamp"
    options: str = ""  # words of FLAGS, and: filter, mipmapped, blend, biased, special
    stride: int = 0  # of a surface's x coordinate; 0 for a texture

    def __str__(self) -> str:
        return " | ".join(str(getattr(self, field.name)) for field in fields(self))

    def has(self, option: str) -> bool:
        return option in self.options.split()

    def size(self, level: int = 0) -> tuple[int, int, int]:
        width, height, depth, flags = SHAPES[self.shape]
        depth = depth if flags else depth >> level
        return max(width >> level, 1), max(height >> level, 1), max(depth, 1)

    def texel_size(self) -> int:
        return struct.calcsize(FORMATS[self.format][1]) * self.channels


@cache
def device() -> Driver:
    return Driver()


@cache
def module(statements: str) -> ctypes.c_void_p:
    return device().load(KERNEL.replace("STATEMENTS", statements))


def contents(case: Case, level: int) -> bytes:
    """Floating-point texels are small whole numbers, so that filtering them does not round."""
    generator = random.Random(level)
    count = math.prod(case.size(level)) * case.channels
    if not case.format.startswith("f"):
        return generator.randbytes(count * case.texel_size() // case.channels)
    most = 200 if case.format == "f32" else 4
    values = [generator.randrange(-most, most) for _ in range(count)]
    return struct.pack(f"{count}{FORMATS[case.format][1]}", *values)


def rows(case: Case) -> bytes:
    """Coordinates in and around the texture, every other one on or near a texel's edge."""
    generator = random.Random(1)
    specials = [math.nan, math.inf, -math.inf, -0.0, 1e30, -1e30, 1e-30, -1e-30, 1.0, 0.25, 7e4]

    def coordinate(size: int, row: int) -> float:
        if case.has("special"):
            return generator.choice(specials)
        if "cube" in case.shape:
            return generator.uniform(-1, 1) if row % 2 else generator.choice([-2, -1, 0, 0.5, 1, 2])
        value = generator.uniform(-1.2, 2.2) * size if row % 3 == 0 else generator.uniform(0, size)
        value = value if row % 2 else round(value * 2) / 2 + generator.randint(-2, 2) / 1024
        return value / size if case.has("normalized") else value

    data = b""
    for row in range(512):
        place = [coordinate(size, row) for size in case.size()]
        i, j, k = (generator.randint(-2, size + 1) for size in case.size())
        level, layer = generator.randint(-64, 320) / 64, generator.randint(-1, 4)
        slope = 2.0 ** generator.randint(-2, 4) / case.size()[0]
        data += struct.pack("4f4if12x", *place, level, i * (case.stride or 1), j, k, layer, slope)
    return data


def copy(case: Case, array: int, level: int, buffer: ctypes.Array[ctypes.c_char], up: bool) -> None:
    width, height, depth = case.size(level)
    row = width * case.texel_size()
    host = (0, 0, 0, 0, 1, ctypes.addressof(buffer), 0, 0, 0, row, height)
    texels = (0, 0, 0, 0, 3, 0, 0, array, 0, 0, 0)
    ends = (*host, *texels) if up else (*texels, *host)
    device().call("cuMemcpy3D_v2", struct.pack("25Q", *ends, row, height, depth))


def create(name: str, *arguments: object) -> int:
    handle = ctypes.c_uint64()
    device().call(name, ctypes.byref(handle), *arguments)
    return handle.value


def resource(case: Case) -> tuple[bytes, int]:
    """A CUDA_RESOURCE_DESC, and its array if it has one."""
    width, height, depth, flags = SHAPES[case.shape]
    element = (FORMATS[case.format][0], case.channels)
    data, row = contents(case, 0), width * case.texel_size()
    if case.shape == "linear":
        return struct.pack("2Q2IQ128x", 2, device().upload(data), *element, row), 0
    if case.shape == "pitched":
        data = b"".join(data[y * row : (y + 1) * row].ljust(PITCH) for y in range(height))
        address = device().upload(data)
        return struct.pack("2Q2I3Q128x", 3, address, *element, width, height, PITCH), 0
    flags |= SURFACE if case.stride else 0
    flags |= GATHER if "tld4" in case.statements and case.shape == "2d" else 0
    descriptor = struct.pack("3Q4I", width, height, depth, *element, flags, 0)
    if case.has("mipmapped"):
        handle = create("cuMipmappedArrayCreate", descriptor, 3)
        arrays = [create("cuMipmappedArrayGetLevel", ctypes.c_uint64(handle), n) for n in range(3)]
    else:
        handle = create("cuArray3DCreate_v2", descriptor)
        arrays = [handle]
    for level, array in enumerate(arrays):
        copy(case, array, level, ctypes.create_string_buffer(contents(case, level)), up=True)
    return struct.pack("2Q128x", case.has("mipmapped"), handle), arrays[0]


def sampling(case: Case) -> bytes:
    """A CUDA_TEXTURE_DESC."""
    flags = sum(bit for word, bit in FLAGS.items() if case.has(word))
    filters = (case.has("filter"), flags, 0, case.has("blend"))
    levels = (0.375, 0.25, 1.5) if case.has("biased") else (0, 0, 8)
    border = (0.25, -3, 1, 7) if case.has("colored") else (0, 0, 0, 0)
    return struct.pack("7I7f48x", *[MODES.index(case.mode)] * 3, *filters, *levels, *border)


def run(case: Case) -> bytes:
    described, array = resource(case)
    if case.stride:
        handle = create("cuSurfObjectCreate", described)
    else:
        handle = create("cuTexObjectCreate", described, sampling(case), None)
    inputs = rows(case)
    count = len(inputs) // 48
    output = device().allocate(16 * count)
    arguments = [handle, device().upload(inputs), output]
    device().launch(module(case.statements), "form", count, arguments)
    results = device().download(output, 16 * count)
    if case.stride:
        after = ctypes.create_string_buffer(len(contents(case, 0)))
        copy(case, array, 0, after, up=False)
        results += after.raw
    return results


def tex(geometry: str, kind: str = "f32", level: str = "", more: str = "") -> str:
    return f"tex{level}.{geometry}.v4.{kind}.f32 {ALL}, [%t, {COORDINATES[geometry]}]{more}"


def whole(geometry: str) -> str:
    return COORDINATES[geometry].replace("%x", "%i").replace("%y", "%j").replace("%z", "%k")


def addressing_cases() -> Iterator[Case]:
    for shape, mode, filter, normalized in product(
        [*COORDINATES, "pitched"], MODES, ["", "filter"], ["", "normalized"]
    ):
        statement = tex("2d" if shape == "pitched" else shape)
        yield Case(statement, shape, mode=mode, options=f"{filter} {normalized}")
        if shape == "2d":
            yield Case(statement, mode=mode, options=f"{filter} {normalized} special")
            yield Case(statement + ", {-3,2}", mode=mode, options=f"{filter} {normalized}")
    for shape, mode in product(["1d", "2d", "3d", "a1d", "a2d", "linear", "pitched"], MODES[1::2]):
        geometry = {"linear": "1d", "pitched": "2d"}.get(shape, shape)
        yield Case(f"tex.{geometry}.v4.f32.s32 {ALL}, [%t, {whole(geometry)}]", shape, mode=mode)
    yield Case(tex("2d"), "1d", options="filter")
    yield Case(tex("1d"), "2d", options="filter")
    yield Case(tex("1d"), "linear")
    yield Case(tex("cube"), "cube", options="normalized seamless")


def format_cases() -> Iterator[Case]:
    for format, channels in product(FORMATS, [1, 2, 4]):
        kind = format[0] + "32"
        for colored in ["", "colored"]:
            yield Case(tex("2d", kind), "2d", format, channels, "border", f"integer {colored}")
            if format[1:] != "32":
                yield Case(tex("2d"), "2d", format, channels, "border", colored)
        if format[1:] != "32" and format != "s8":
            yield Case(tex("2d"), "2d", format, channels, options="filter")
    yield Case(tex("2d").replace(ALL, ALL + "|%p") + "; selp.b32 %d, 1, 0, %p")
    yield Case("tex.2d.v2.f16x2.f32 {%a,%b}, [%t, {%x,%y}]")
    yield Case("tex.2d.v4.f16.f32 {%e,%f,%g,%h}, [%t, {%x,%y}]; mov.b32 %a, {%e,%h}")


def level_cases() -> Iterator[Case]:
    for shape, filter, blend in product(COORDINATES, ["", "filter"], ["", "blend trilinear"]):
        options = f"normalized mipmapped {filter} {blend}"
        if not (shape == "3d" and filter and blend):
            yield Case(tex(shape, level=".level", more=", %level"), shape, options=options)
    for options in ["", "blend", "blend trilinear", "biased", "biased blend trilinear"]:
        options = f"normalized mipmapped {options}"
        yield Case(tex("2d"), options=options)
        yield Case(tex("2d", level=".level", more=", %level"), options=options)
        slopes = ", {%slope,%a}, {%a,%a}"
        yield Case(tex("2d", level=".grad", more=slopes), options=options)
    yield Case(tex("2d", level=".level", more=", %level"))


def gather_and_query_cases() -> Iterator[Case]:
    for component, mode in zip("rgba", MODES, strict=True):
        for shape in ["2d", "a2d", "cube", "acube"]:
            statement = f"tld4.{component}.{shape}.v4.f32.f32 {ALL}, [%t, {COORDINATES[shape]}]"
            yield Case(statement, shape, mode=mode, options="normalized")
    yield Case(
        f"tld4.g.2d.v4.u32.f32 {ALL}, [%t, {{%x,%y}}], {{1,-2}}", "2d", "u8", 2, "clamp", "integer"
    )
    sizes = "q.width.b32 %a, [%t]; q.height.b32 %b, [%t]; q.depth.b32 %c, [%t]"
    for shape in SHAPES:
        yield Case(sizes.replace("q.", "txq."), shape)
        if shape in COORDINATES:
            yield Case(sizes.replace("q.", "suq."), shape, stride=16)
    at_level = sizes.replace("q.", "txq.level.").replace("]", "], %layer")
    yield Case(at_level, "3d", options="normalized mipmapped")


def surface_cases() -> Iterator[Case]:
    """Every store to one place has the same value, so that their order does not matter."""
    for shape, edge in product(["1d", "2d", "3d", "a1d", "a2d"], ["clamp", "zero"]):
        place = f"[%t, {whole(shape)}]"
        yield Case(f"suld.b.{shape}.v4.b32.{edge} {ALL}, {place}", shape, stride=16)
        yield Case(f"sust.b.{shape}.b32.{edge} {place}, 77", shape, "u32", 1, stride=4)
    yield Case(f"suld.b.a2d.v4.b32.zero {ALL}, [%t, {whole('a2d')}]", "cube", stride=16)
    place = "[%t, {%i,%j}]"
    for edge in ["clamp", "zero"]:
        for format, channels in [("u8", 1), ("u16", 1), ("u32", 1), ("u32", 4)]:
            for statement, stride in [
                (f"suld.b.2d.b8.{edge} {{%e}}, {place}; cvt.u32.u16 %a, %e", 1),
                (f"suld.b.2d.v2.b16.{edge} {{%e,%f}}, {place}; mov.b32 %a, {{%e,%f}}", 4),
                (f"suld.b.2d.b64.{edge} {{%wide}}, {place}; mov.b64 {{%a,%b}}, %wide", 8),
            ]:
                yield Case(statement, "2d", format, channels, stride=stride)
        for operation, kind in [
            ("add", "u32"),
            ("min", "u32"),
            ("max", "s32"),
            ("and", "b32"),
            ("or", "b32"),
        ]:
            statement = f"sured.b.{operation}.2d.{kind}.{edge} {place}, %x"
            yield Case(statement, "2d", "u32", 1, stride=4)
    for operation in ["add.2d.u64", "min.2d.s64", "max.2d.u64"]:
        statement = f"mov.b64 %wide, {{%y,%x}}; sured.b.{operation}.zero {place}, %wide"
        yield Case(statement, "2d", "u32", 2, stride=8)
    for format in ["u32", "s32"]:
        yield Case(f"sured.p.min.2d.b32.zero {place}, %x", "2d", format, 1, stride=1)
    for format in FORMATS:
        values = "mov.b32 %a, 0x3fc00fff; mov.b32 %b, -200; mov.b32 %c, 300; mov.b32 %d, 5"
        yield Case(f"{values}; sust.p.2d.v4.b32.zero {place}, {ALL}", "2d", format, stride=1)


def cases() -> Iterator[Case]:
    """README.md names the few lookups that are left out because they round differently."""
    for group in addressing_cases, format_cases, level_cases, gather_and_query_cases, surface_cases:
        yield from group()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--record", action="store_true", help="take this device's results as right")
    parser.add_argument("--save", type=Path, metavar="FILE", help="put all results in an archive")
    options = parser.parse_args()
    results = {str(case): run(case) for case in cases()}
    lines = [f"{hashlib.sha256(data).hexdigest()[:8]} {name}" for name, data in results.items()]
    if options.save:
        with zipfile.ZipFile(options.save, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in results.items():
                archive.writestr(name, data)
    if options.record:
        heading = f"# Written by textures.py --record on {device().device_name()}"
        RESULTS.write_text("\n".join([heading, *lines, ""]))
    right = set(RESULTS.read_text().splitlines())
    wrong = [line for line in lines if line not in right]
    print(*wrong, f"{len(lines) - len(wrong)} of {len(lines)} cases are right", sep="\n")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
