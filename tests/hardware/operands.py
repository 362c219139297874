"""The values that every form is tried on: one row for each thread, the same on every machine.

The first rows pair each edge value of the first input with each of the second. The rest are seeded
random values, drawn so that ties, cancellation and the limits of narrower types are common.
"""

import random
from functools import cache

from table import TYPE_BITS

ROW_COUNT = 2048
EDGE_COUNT = 32
FIRST_DIVERGENT_ROW = ROW_COUNT - 256

# Bits of exponent and of fraction.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


def bits_of(kind: str) -> int:
    """The size of an operand's register. Only .b8 stands for an 8-bit one."""
    return 8 if kind == "b8" else 32 if kind == "pred" else max(TYPE_BITS[kind], 16)


def is_skipped(row: int) -> bool:
    """Whether the row's thread branches around the instruction. kernels.py says the same in PTX."""
    return row >= FIRST_DIVERGENT_ROW and row * row % 7 < 2


def integer_edges(bits: int) -> list[int]:
    top = 1 << bits - 1
    small = [0, 1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 33, 63, 64, 127, 128, 255, 256]
    large = [0x7FFF, 0x8000, 0xFFFF, 0x7FFFFF, 0x800000, top >> 1, top - 1, top, top + 1]
    return [value % (2 * top) for value in [*small, *large, -1, -2, -128, -129, -0x8001]]


def float_edges(exponent_bits: int, fraction_bits: int) -> list[int]:
    unit = 1 << fraction_bits
    sign, one = unit << exponent_bits, unit * ((1 << exponent_bits - 1) - 1)
    infinity = sign - unit
    both_signs = [
        0,
        1,
        unit - 1,
        unit,
        one - unit,
        one,
        one + unit * 3 // 2,
        infinity - 1,
        infinity,
    ]
    positive = [unit + 1, one - 2, one - 1, one + 1, one + unit // 2, one + unit, infinity - unit]
    ties = [one + unit + unit // 4, one - unit * (fraction_bits + 1)]
    nans = [infinity + 1, infinity + unit // 2, sign - 1, sign - 9, 2 * sign - unit // 4]
    return [*both_signs, *(sign | value for value in both_signs), *positive, *ties, *nans]


class Source:
    """Only getrandbits is promised to give the same numbers in every version of Python."""

    def __init__(self, seed: str) -> None:
        self.bits = random.Random(seed).getrandbits

    def between(self, low: int, high: int) -> int:
        return low + self.bits(32) % (high - low + 1)

    def among(self, values: list[int]) -> int:
        return values[self.between(0, len(values) - 1)]

    def pattern(self, bits: int) -> int:
        """Half of these end in a long run of zeros or ones."""
        if self.bits(1):
            return self.bits(bits)
        run = self.between(0, bits)
        return ((self.bits(bits) >> run << run) + self.among([0, 0, 1, -1])) % (1 << bits)

    def integer(self, bits: int) -> int:
        value = self.pattern(self.among([bits, bits, self.between(1, bits), 6]))
        return (value if self.bits(2) else -value) % (1 << bits)

    def floating(self, exponent_bits: int, fraction_bits: int) -> int:
        bias = (1 << exponent_bits - 1) - 1
        ranges = [(-3, 3), (-3, 3), (-27, 17), (-27, 17), (0, 65), (-152, -120), (120, 129)]
        ranges += [(-bias, 2 - bias), (-bias, bias), (-127, -127), (-15, -15)]
        low, high = ranges[self.between(0, len(ranges) - 1)]
        exponent = (bias + self.between(low, high)) % (2 * bias + 1)
        sign = self.bits(1) << exponent_bits
        almost_two = (1 << fraction_bits) - 1 - self.pattern(self.between(1, fraction_bits))
        fraction = self.pattern(fraction_bits) if self.bits(2) else almost_two
        return (sign | exponent) << fraction_bits | fraction


def element_column(kind: str, bits: int, position: int, is_alone: bool, seed: str) -> list[int]:
    source = Source(seed)
    form = FORMATS.get(kind)
    edges = float_edges(*form) if form else integer_edges(bits)
    assert len(edges) == EDGE_COUNT
    if is_alone:
        values = list(edges)
    elif position == 0:
        values = [edge for edge in edges for _ in edges]
    elif position == 1:
        values = edges * EDGE_COUNT
    else:
        values = [source.among(edges) for _ in range(EDGE_COUNT**2)]
    while len(values) < ROW_COUNT:
        values.append(source.floating(*form) if form else source.integer(bits))
    return values


@cache
def column(kind: str, position: int, is_alone: bool) -> list[int]:
    """The values of a form's input of type `kind`."""
    seed = f"{kind} {position}"
    if kind == "pred":
        source = Source(seed)
        return [source.bits(1) for _ in range(ROW_COUNT)]
    if not kind.endswith("16x2"):
        return element_column(kind, bits_of(kind), position, is_alone, seed)
    low = element_column(kind[:-2], 16, position, is_alone, seed)
    return [upper << 16 | lower for upper, lower in zip(reversed(low), low, strict=True)]
