"""numba-cuda. What it links with nvJitLink is seen by the loader."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

from . import IS_CPU_ENGINE, private_cache
from .numba_indices import check_indices, name_of

# On a GPU the checks take registers, and a large block might then fail to launch.
CHECKS_INDICES = os.environ.get("NUMBA_BOUNDSCHECK", "1" if IS_CPU_ENGINE else "0") != "0"


def prepare() -> None:
    os.environ["NUMBA_CACHE_DIR"] = private_cache("numba-indices" if CHECKS_INDICES else "numba")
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


def place_calls(module: Any) -> None:
    """The linker breaks a function with lines if it inlines a call that has no place in it."""
    for function in module.functions:
        scope = function.metadata.get("dbg")
        for block in function.blocks if scope else ():
            for each in block.instructions:
                if each.opname == "call" and "dbg" not in each.metadata:
                    place = module.add_debug_info("DILocation", {"line": 0, "scope": scope})
                    each.set_metadata("dbg", place)


def patch_debuginfo(debuginfo: Any) -> None:
    """Keeps the lines that warpsan asks for from breaking kernels that compile without them."""
    builder = debuginfo.CUDADIBuilder
    finalize, describe_function = builder.finalize, builder._di_subroutine_type

    def finalize_for_linking(self: Any) -> None:
        finalize(self)
        place_calls(self.module)
        # NVRTC's modules link only with those that also call another version an error.
        flags = self.module.get_named_metadata("llvm.module.flags")
        version = ["Debug Info Version", self._const_int(self.DEBUG_INFO_VERSION)]
        error, warning = (self.module.add_metadata([self._const_int(n), *version]) for n in (1, 2))
        flags.operands[:] = [each for each in flags.operands if each not in (error, warning)]
        flags.add(error)

    def describe_for_lines(self: Any, line: int, function: Any, arguments: Any) -> Any:
        """Lines need no types, and Numba cannot describe all of them."""
        is_full = self.emission_kind == "FullDebug"
        return describe_function(self, line, function, arguments if is_full else {})

    builder.finalize, builder._di_subroutine_type = finalize_for_linking, describe_for_lines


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
        assigned[0] = name_of(getattr(instruction, "target", None))
        return original(self, instruction)

    lowering.Lower.lower_inst = lower_inst
    if CHECKS_INDICES:
        check_indices(lowering)


def patch_intrinsics(intrinsics: Any) -> None:
    """Names a shared array after its variable, mangled as C++ does a function's static one."""
    original = intrinsics._get_unique_smem_id

    def name_shared_array(prefix: str) -> str:
        unique: str = original(prefix)
        name = assigned[0]
        return f"_ZZ{len(unique)}{unique}vE{len(name)}{name}" if name else unique

    intrinsics._get_unique_smem_id = name_shared_array


PATCHES = {
    "numba.cuda.cudadrv.driver": patch_driver,
    "numba.cuda.cudaimpl": patch_intrinsics,
    "numba.cuda.debuginfo": patch_debuginfo,
    "numba.cuda.dispatcher": patch_dispatcher,
    "numba.cuda.lowering": patch_lowering,
}
