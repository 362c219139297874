"""The errors that the PTX ISA allows its approximate instructions."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from kernels import Form
from operands import FORMATS, is_skipped


def is_approximate(form: Form) -> bool:
    return ".approx" in form.text or ".full" in form.text


def value_of(bits: int, kind: str) -> float:
    exponent_bits, fraction_bits = FORMATS[kind]
    exponent, fraction = divmod(bits % (1 << exponent_bits + fraction_bits), 1 << fraction_bits)
    if exponent == (1 << exponent_bits) - 1:
        size = math.nan if fraction else math.inf
    else:
        whole = fraction + (1 << fraction_bits if exponent else 0)
        size = math.ldexp(whole * 2.0**-fraction_bits * smallest_normal(kind), max(exponent - 1, 0))
    return -size if bits >> exponent_bits + fraction_bits & 1 else size


def smallest_normal(kind: str) -> float:
    return math.ldexp(1, 2 - (1 << FORMATS[kind][0] - 1))


def ulp(value: float, kind: str) -> float:
    exponent = math.frexp(max(abs(value), smallest_normal(kind)))[1]
    return math.ldexp(1, exponent - 1 - FORMATS[kind][1])


EXACT: dict[str, Callable[..., float]] = {
    "div": lambda a, b: a / b,
    "rcp": lambda a: 1 / a,
    "sqrt": math.sqrt,
    "rsqrt": lambda a: 1 / math.sqrt(a),
    "sin": math.sin,
    "cos": math.cos,
    "lg2": math.log2,
    "ex2": lambda a: math.pow(2, min(a, 1000)),
    "tanh": math.tanh,
}


@dataclass(frozen=True)
class Approximation:
    function: str
    kind: str  # of one element
    suffixes: list[str]

    def allowed_error(self, inputs: list[float], exact: float) -> float:
        size, last_place = abs(inputs[-1]), ulp(exact, self.kind)
        if self.kind == "f64":
            # The manual names no error. With .ftz, input and result have 20 bits of fraction.
            return abs(exact) * 2**-19 if "ftz" in self.suffixes else 2 * last_place
        if self.kind != "f32" and self.function == "tanh":
            # For .bf16 the manual says -8, which an H100 misses by a hair.
            return math.pow(2, -10.987 if self.kind == "f16" else -7.999)
        if self.kind != "f32":
            return max(exact * math.pow(2, -9.9 if self.kind == "f16" else -7), last_place)
        if self.function in ("sin", "cos"):
            turns = size / math.tau
            return math.pow(2, -20.5 if turns <= 1 else -14.7 if turns <= 50 else 1)
        if self.function == "div" and "approx" in self.suffixes and size < 2**-126:
            return math.inf
        return {
            "div": 2 * last_place,
            "rcp": last_place,
            "sqrt": exact * 2**-23,
            "rsqrt": exact * math.pow(2, -22.9),
            "lg2": 2**-22 * (1 if 0.5 < size < 2 else abs(exact)),
            "ex2": 2.5 * last_place,  # two from the correctly rounded result
            "tanh": abs(exact) * 2**-11,
        }[self.function]

    def input_value(self, bits: int) -> float:
        if "ftz" not in self.suffixes:
            return value_of(bits, self.kind)
        value = value_of(bits >> 32 << 32 if self.kind == "f64" else bits, self.kind)
        return 0 if abs(value) < smallest_normal(self.kind) else value

    def is_special(self, inputs: list[float]) -> bool:
        """Whether the manual gives the result itself, and not an error."""
        if any(value == 0 or not math.isfinite(value) for value in inputs):
            return True
        if self.function == "div":
            return "approx" in self.suffixes and abs(inputs[1]) > 2**126
        return self.function in ("sqrt", "rsqrt", "lg2") and inputs[0] < 0

    def is_close(self, inputs: list[float], result: float) -> bool:
        exact = EXACT[self.function](*inputs)
        if math.isinf(exact):
            return result == exact
        allowed = self.allowed_error(inputs, exact)
        tiny = smallest_normal(self.kind)
        if math.isinf(result):
            return result * exact > 0 and (abs(exact) + allowed) * tiny >= 4 - ulp(2, self.kind)
        if result == 0 and "ftz" in self.suffixes:
            allowed += tiny
        return abs(result - exact) <= allowed


def judge(form: Form, results: bytes) -> tuple[bytes, list[str]]:
    """The results that must match bit for bit, and a complaint for each other one that is off."""
    function, *suffixes = form.text.split(".")
    approximation = Approximation(function, suffixes[-1].removesuffix("x2"), suffixes)
    halves = suffixes[-1].endswith("x2")
    fixed, complaints = [], []
    for row, (inputs, (result,)) in enumerate(form.rows(results)):
        for shift in [0, 16] if halves else [0]:
            bits = result >> shift & 0xFFFF if halves else result
            values = [approximation.input_value(value >> shift) for value in inputs]
            if is_skipped(row) or approximation.is_special(values):
                fixed.append(bits)
            elif not approximation.is_close(values, got := value_of(bits, approximation.kind)):
                exact = EXACT[function](*values)
                complaints.append(f"{values} gives {got}, which is too far from {exact}")
    return b"".join(bits.to_bytes(8, "little") for bits in fixed), complaints
