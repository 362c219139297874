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


PATCHES = {"numba.cuda.cudadrv.driver": patch_driver, "numba.cuda.dispatcher": patch_dispatcher}
