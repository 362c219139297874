"""PyCUDA. It runs nvcc, whose ptxas is seen by the loader."""

from __future__ import annotations

import os
import weakref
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


def patch_driver(driver: Any) -> None:
    class PooledDeviceAllocation(driver.PointerHolderBase):  # type: ignore[misc]
        def __init__(self, memory: Any, size: int, active: weakref.WeakSet[Any]) -> None:
            super().__init__()
            self._memory, self._size, self._active = memory, size, active
            active.add(self)

        def get_pointer(self) -> int:
            return int(self._memory)

        __int__ = __index__ = get_pointer

        def __len__(self) -> int:
            return self._size

        def free(self) -> None:
            self._memory.free()
            self._active.discard(self)

    class DeviceMemoryPool(driver.DeviceMemoryPool):  # type: ignore[misc]
        """Holds nothing back and rounds nothing up, so it hides no stale pointer or overrun."""

        def __init__(self) -> None:
            super().__init__()
            self.__context = driver.Context.get_current()
            self.__active: weakref.WeakSet[Any] = weakref.WeakSet()

        def allocate(self, size: int) -> Any:
            is_exact = size and driver.Context.get_current() == self.__context
            memory = driver.mem_alloc(size) if is_exact else super().allocate(size)
            return PooledDeviceAllocation(memory, size, self.__active)

        @property
        def active_blocks(self) -> int:
            return len(self.__active)

    driver.DeviceMemoryPool = DeviceMemoryPool
    driver.PooledDeviceAllocation = PooledDeviceAllocation


PATCHES = {"pycuda._driver": patch_driver, "pycuda.compiler": patch_compiler}
