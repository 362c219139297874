"""CuPy. What it compiles with NVRTC is seen by the loader."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from . import private_cache, with_kept_copy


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


def keep_sources(compiler: Any) -> None:
    run_nvcc, start_program = compiler.compile_using_nvcc, compiler._NVRTCProgram.__init__

    def compile_using_nvcc(source: str, options: Any = (), *others: Any, **named: Any) -> Any:
        return run_nvcc(with_kept_copy(source, "cupy"), (*options, "-lineinfo"), *others, **named)

    def start_labeled(program: Any, source: str | bytes, *others: Any, **named: Any) -> None:
        text = source.decode() if isinstance(source, bytes) else source
        start_program(program, with_kept_copy(text, "cupy"), *others, **named)
        program.src = text  # which a CompileException lists by line

    compiler.compile_using_nvcc = compile_using_nvcc
    compiler._NVRTCProgram.__init__ = start_labeled


def patch_package(cupy: Any) -> None:
    turn_pools_off(cupy.cuda)
    keep_sources(cupy.cuda.compiler)


PATCHES = {"cupy": patch_package}
