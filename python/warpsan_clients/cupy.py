"""CuPy. What it compiles with NVRTC is seen by the loader."""

from __future__ import annotations

import contextlib
import gc
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import keep_copy, line_directive, private_cache, with_kept_copy

POOL_UNIT = 512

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


def quiet_allocator(cuda: Any) -> Any:
    # Not globals: arrays may outlive the modules.
    release, suppress, error = cuda.runtime.free, contextlib.suppress, cuda.runtime.CUDARuntimeError

    def free(pointer: int, device: int) -> None:
        # After a bad access every call fails, and a traceback for each array would bury the report.
        with suppress(error):
            release(pointer)

    return cuda.PythonFunctionAllocator(lambda size, device: cuda.runtime.malloc(size), free).malloc


def is_capturing(cuda: Any) -> bool:
    """A graph goes on using the arrays that die in its capture, which only a pool keeps alive."""
    stream = cuda.get_current_stream()
    with contextlib.suppress(cuda.runtime.CUDARuntimeError):
        return stream.ptr not in (0, cuda.runtime.streamLegacy) and stream.is_capturing()
    return False


class Loan:
    """Ends with the memory that it is attached to."""

    def __init__(self, end: Callable[[], None]) -> None:
        self.end = end

    def __del__(self) -> None:
        self.end()


def exact_pool_class(cuda: Any) -> Any:
    plain_source, new_pool = quiet_allocator(cuda), cuda.memory.SingleDeviceMemoryPool
    is_finalizing = sys.is_finalizing  # arrays may outlive the modules

    class MemoryPool(cuda.MemoryPool):  # type: ignore[misc]
        """Counts as a pool does, but gives each array an allocation of exactly its size."""

        def __init__(self, allocator: Any = None) -> None:
            super().__init__(allocator)
            self.__source = allocator or plain_source
            self.__ledgers: dict[int, dict[int, int]] = {}  # the sizes in use on each device
            self.__held: list[Any] = []

        def __ledger(self) -> dict[int, int]:
            return self.__ledgers.setdefault(cuda.runtime.getDevice(), {})

        def __is_within_limit(self, size: int) -> bool:
            limit = self.get_limit()
            return not limit or self.total_bytes() + size <= limit

        def malloc(self, size: int) -> Any:
            if not size or is_capturing(cuda):
                return super().malloc(size)
            rounded = -(-size // POOL_UNIT) * POOL_UNIT
            if not self.__is_within_limit(rounded):
                gc.collect()
                self.free_all_blocks()
            if not self.__is_within_limit(rounded):
                raise cuda.memory.OutOfMemoryError(rounded, self.total_bytes(), self.get_limit())
            return self.__lend(size)

        def __lend(self, size: int) -> Any:
            """From a pool that serves one array, so that the memory has a pooled one's methods."""
            source, ledger, held = self.__source, self.__ledger(), self.__held
            pool = new_pool(lambda rounded: source(size))
            pool.set_limit(0)  # not that of the environment
            pointer = pool.malloc(size)
            ledger[id(pool)] = pool.used_bytes()

            def end() -> None:
                del ledger[id(pool)]
                if not is_finalizing() and is_capturing(cuda):
                    held.append(pool)
                else:
                    pool.free_all_blocks()

            pointer.mem.size, pointer.mem.loan = size, Loan(end)
            return pointer

        def free_all_blocks(self, stream: Any = None) -> None:
            super().free_all_blocks(stream)
            for pool in self.__held:
                pool.free_all_blocks(stream)

        def used_bytes(self) -> int:
            return int(super().used_bytes()) + sum(self.__ledger().values())

        def total_bytes(self) -> int:
            return int(super().total_bytes()) + sum(self.__ledger().values())

    return MemoryPool


def turn_pools_off(cupy: Any) -> None:
    cuda = cupy.cuda
    cuda.MemoryPool = cuda.memory.MemoryPool = exact_pool_class(cuda)
    cupy._default_memory_pool = cuda.MemoryPool()
    cuda.set_allocator(cupy._default_memory_pool.malloc)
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
    turn_pools_off(cupy)
    keep_sources(cupy.cuda.compiler, exact_atomics(Path(cupy.__file__).parent))


PATCHES = {"cupy": patch_package}
