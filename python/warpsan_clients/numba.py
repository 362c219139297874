"""numba-cuda. What it links with nvJitLink is seen by the loader."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

from . import private_cache


def prepare() -> None:
    os.environ["NUMBA_CACHE_DIR"] = private_cache("numba")
    os.environ["NUMBA_CUDA_MAX_PENDING_DEALLOCS_COUNT"] = "0"


def patch_dispatcher(dispatcher: Any) -> None:
    """Every kernel and device function has a dispatcher, however it was declared."""
    original = dispatcher.CUDADispatcher.__init__

    @functools.wraps(original)
    def with_lines(self: Any, *arguments: Any, **named: Any) -> None:
        original(self, *arguments, **named)
        if not self.targetoptions.get("debug"):
            self.targetoptions["lineinfo"] = True

    dispatcher.CUDADispatcher.__init__ = with_lines


def patch_driver(driver: Any) -> None:
    """After a bad access every call fails, and a traceback for each array would bury the report."""
    original = driver._PendingDeallocs.add_item

    def add_item(*arguments: Any, **named: Any) -> None:
        with contextlib.suppress(driver.CudaAPIError):
            original(*arguments, **named)

    driver._PendingDeallocs.add_item = add_item


assigned = [""]  # the variable that is being compiled; Numba compiles under a lock


def patch_lowering(lowering: Any) -> None:
    original = lowering.Lower.lower_inst

    def lower_inst(self: Any, instruction: Any) -> Any:
        name = getattr(getattr(instruction, "target", None), "name", "")
        assigned[0] = name.partition(".")[0]
        return original(self, instruction)

    lowering.Lower.lower_inst = lower_inst


def patch_intrinsics(intrinsics: Any) -> None:
    """Names a shared array after its variable, mangled as C++ does a function's static one."""
    original = intrinsics._get_unique_smem_id

    def name_shared_array(prefix: str) -> str:
        unique: str = original(prefix)
        name = assigned[0]
        is_usable = name.isidentifier() and name.isascii()
        return f"_ZZ{len(unique)}{unique}vE{len(name)}{name}" if is_usable else unique

    intrinsics._get_unique_smem_id = name_shared_array


PATCHES = {
    "numba.cuda.cudadrv.driver": patch_driver,
    "numba.cuda.cudaimpl": patch_intrinsics,
    "numba.cuda.dispatcher": patch_dispatcher,
    "numba.cuda.lowering": patch_lowering,
}
