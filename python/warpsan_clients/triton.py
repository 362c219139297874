"""Triton. It runs ptxas, which is seen by the loader."""

from __future__ import annotations

import os
import re
from typing import Any

from . import LIBRARIES, private_cache


def prepare() -> None:
    os.environ["TRITON_CACHE_DIR"] = private_cache("triton")
    os.environ["TRITON_DISABLE_LINE_INFO"] = "0"
    # Only for linking its launcher: the loader chooses the library that is run.
    os.environ["TRITON_LIBCUDA_PATH"] = str(min(LIBRARIES.glob("*/libcuda.so.1")).parent)


def run_once(launch: Any, quantiles: tuple[float, ...]) -> list[float]:
    """Times under warpsan mean nothing. Each configuration is checked, and the first one wins."""
    launch()
    return [1.0] * len(quantiles)


def patch_package(triton: Any) -> None:
    """A knob that has been assigned outlasts the program's later changes to the environment."""
    triton.knobs.cache.dir = private_cache("triton")
    triton.knobs.cache.manager_class = None
    triton.compiler.compiler.ASTSource.make_ir = noting_arguments(
        triton.compiler.compiler.ASTSource.make_ir
    )
    triton.runtime.autotuner.Autotuner.do_bench = staticmethod(run_once)


# For the kernel being compiled under each name, what is added to the name of each parameter.
endings: dict[str, list[str]] = {}


def endings_of(signature: Any, number: int) -> list[str]:
    """The size of a pointer's elements, as in `*fp16`, and the user's number of the argument."""
    if isinstance(signature, tuple):
        return [ending for part in signature for ending in endings_of(part, number)]
    bits = re.match(r"\*[a-z]+(\d+)", str(signature))
    element = f"$element_{(int(bits[1]) + 7) // 8}" if bits else ""
    return [] if signature == "constexpr" else [f"{element}_argument_{number}"]


def endings_of_all(types: list[Any]) -> list[str]:
    return [ending for number, each in enumerate(types, 1) for ending in endings_of(each, number)]


def noting_arguments(make_ir: Any) -> Any:
    def wrapper(source: Any, *arguments: Any, **named: Any) -> Any:
        types = [source.signature.get(name, "constexpr") for name in source.fn.arg_names]
        is_known = not any("tensordesc" in str(each) for each in types)
        endings[source.name] = endings_of_all(types) if is_known else []
        return make_ir(source, *arguments, **named)

    return wrapper


def name_parameters(ptx: str, kernel: str) -> str:
    """Constants take no parameter, so each is renamed to end in the number of its argument."""
    known = endings.get(kernel, [])

    def rename(match: re.Match[str]) -> str:
        position = int(match[1])
        return match[0] + known[position] if position < len(known) else match[0]

    return re.sub(rf"\b{re.escape(kernel)}_param_(\d+)\b", rename, ptx)


def without_lines_of_assembly(ptx: str) -> str:
    """LLVM counts each line of inline assembly as a further line of the Python source."""

    def strip(assembly: re.Match[str]) -> str:
        return re.sub(r"^\s*\.loc\b.*\n", "", assembly[0], flags=re.MULTILINE)

    return re.sub(r"// begin inline asm.*?// end inline asm", strip, ptx, flags=re.DOTALL)


def patch_backend(compiler: Any) -> None:
    original = compiler.CUDABackend.make_ptx

    def make_ptx(self: Any, source: Any, metadata: dict[str, Any], *others: Any) -> str:
        ptx = original(self, source, metadata, *others)
        return name_parameters(without_lines_of_assembly(ptx), metadata["name"])

    compiler.CUDABackend.make_ptx = make_ptx


PATCHES = {"triton": patch_package, "triton.backends.nvidia.compiler": patch_backend}
