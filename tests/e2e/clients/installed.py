"""Where the real clients are, and the mark of tests that need them."""

import os
from pathlib import Path

import pytest
from harness import BUILD

PYTHON = Path(os.environ.get("WARPSAN_CLIENTS", BUILD / "clients"), "bin", "python")

needs_clients = pytest.mark.skipif(
    not PYTHON.exists(), reason="needs Python's CUDA clients; scripts/test --python fetches them"
)
