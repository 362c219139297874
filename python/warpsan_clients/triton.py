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


def patch_package(triton: Any) -> None:
    """A knob that has been assigned outlasts the program's later changes to the environment."""
    triton.knobs.cache.dir = private_cache("triton")
    triton.knobs.cache.manager_class = None
    triton.compiler.compiler.ASTSource.make_ir = noting_arguments(
        triton.compiler.compiler.ASTSource.make_ir
    )


# For the kernel being compiled under each name, the user's number of each parameter's argument.
argument_numbers: dict[str, list[int]] = {}


def count_parameters(signature: Any) -> int:
    if isinstance(signature, tuple):
        return sum(map(count_parameters, signature))
    return 0 if signature == "constexpr" else 1


def noting_arguments(make_ir: Any) -> Any:
    def wrapper(source: Any, *arguments: Any, **named: Any) -> Any:
        types = [source.signature.get(name, "constexpr") for name in source.fn.arg_names]
        numbers = [n for n, each in enumerate(types, 1) for _ in range(count_parameters(each))]
        is_known = not any("tensordesc" in str(each) for each in types)
        argument_numbers[source.name] = numbers if is_known else []
        return make_ir(source, *arguments, **named)

    return wrapper


def name_parameters(ptx: str, kernel: str) -> str:
    """Constants take no parameter, so each is renamed to end in the number of its argument."""
    numbers = argument_numbers.get(kernel, [])

    def rename(match: re.Match[str]) -> str:
        position = int(match[1])
        return f"{match[0]}_argument_{numbers[position]}" if position < len(numbers) else match[0]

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
