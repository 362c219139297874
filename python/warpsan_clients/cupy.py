"""CuPy. What it compiles with NVRTC is seen by the loader."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from . import keep_copy, line_directive, private_cache, with_kept_copy

ATOMICS = "#include <cupy/atomics.cuh>"
EXACT_ADDITION = """
unsigned short seen = *(unsigned short *)address, expected;
do {
    expected = seen;
    T sum = T::from_bits(expected) + val;
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;"
                 : "=h"(seen) : "l"(address), "h"(expected), "h"(sum.to_bits()) : "memory");
} while (seen != expected);
return T::from_bits(seen);
"""


def prepare() -> None:
    os.environ["CUPY_CACHE_DIR"] = private_cache("cupy")


def turn_pools_off(cuda: Any) -> None:
    runtime = cuda.runtime

    def free(pointer: int, device: int) -> None:
        # After a bad access every call fails, and a traceback for each array would bury the report.
        with contextlib.suppress(runtime.CUDARuntimeError):
            runtime.free(pointer)

    allocator = cuda.PythonFunctionAllocator(lambda size, device: runtime.malloc(size), free)
    cuda.set_allocator(allocator.malloc)
    cuda.set_pinned_memory_allocator(None)


def exact_atomics(package: Path) -> str:
    """An #include for CuPy's atomics in which a 16-bit addition touches only its own two bytes.

    CuPy's own swaps the enclosing word, which may lie half outside the array or be half unwritten.
    """
    header = package / "_core" / "include" / "cupy" / "atomics.cuh"
    text, count = re.subn(
        r"unsigned int \*aligned = .*?return T::from_bits\(old_as_us\);",
        lambda old: EXACT_ADDITION.replace("\n", " ") + "\n" * old[0].count("\n"),
        header.read_text(encoding="utf-8") if header.exists() else "",
        flags=re.DOTALL,
    )
    copy = keep_copy(line_directive(header) + text, "atomics.cuh")
    return f'#include "{copy}"' if count else ATOMICS


def keep_sources(compiler: Any, atomics: str) -> None:
    def label(source: str) -> str:
        return with_kept_copy(source.replace(ATOMICS, atomics), "cupy")

    run_nvcc, start_program = compiler.compile_using_nvcc, compiler._NVRTCProgram.__init__

    def compile_using_nvcc(source: str, options: Any = (), *others: Any, **named: Any) -> Any:
        return run_nvcc(label(source), (*options, "-lineinfo"), *others, **named)

    def start_labeled(program: Any, source: str | bytes, *others: Any, **named: Any) -> None:
        text = source.decode() if isinstance(source, bytes) else source
        start_program(program, label(text), *others, **named)
        program.src = text  # which a CompileException lists by line

    compiler.compile_using_nvcc = compile_using_nvcc
    compiler._NVRTCProgram.__init__ = start_labeled


def patch_package(cupy: Any) -> None:
    turn_pools_off(cupy.cuda)
    keep_sources(cupy.cuda.compiler, exact_atomics(Path(cupy.__file__).parent))


PATCHES = {"cupy": patch_package}
