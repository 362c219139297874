"""PyCUDA. It runs nvcc, whose ptxas is seen by the loader."""

from __future__ import annotations

import os
from typing import Any

from . import private_cache, with_kept_copy


def prepare() -> None:
    os.environ["PYCUDA_CACHE_DIR"] = private_cache("pycuda")


def patch_compiler(compiler: Any) -> None:
    original = compiler.compile_plain

    def compile_plain(
        source: str,
        options: list[str],
        keep: bool,
        nvcc: str,
        cache_dir: Any,
        target: str = "cubin",
    ) -> Any:
        if not {"-G", "--device-debug", "-lineinfo", "--generate-line-info"} & set(options):
            options = [*options, "-lineinfo"]
        cache_dir = cache_dir and private_cache("pycuda")
        return original(
            with_kept_copy(str(source), "pycuda"), options, keep, nvcc, cache_dir, target
        )

    compiler.compile_plain = compile_plain


PATCHES = {"pycuda.compiler": patch_compiler}
