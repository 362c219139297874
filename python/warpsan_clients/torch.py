"""PyTorch."""

from __future__ import annotations

import os
from typing import Any

from . import private_cache


def prepare() -> None:
    os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    os.environ["PYTORCH_KERNEL_CACHE_PATH"] = private_cache("torch")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = private_cache("inductor")


PATCHES: dict[str, Any] = {}
