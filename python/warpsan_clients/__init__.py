"""Prepares Python's CUDA clients for checking: line information on, pools off, caches private.

Each client has a module here. Its `prepare()` runs before the client's code does, and its PATCHES
name a function to run after the code of each of the client's modules. Nothing depends on the engine
unless it says so.
"""

from __future__ import annotations

import os
import sys
import tempfile
import zlib
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

LIBRARIES = Path(__file__).resolve().parents[2]
IS_CPU_ENGINE = os.environ.get("WARPSAN_ENGINE") == "0"  # as src/base/settings.c exports it


def private_cache(client: str) -> str:
    """What is compiled under warpsan differs, and its PTX is known only to warpsan's store."""
    folder = Path(os.environ["WARPSAN_CACHE"], client)
    folder.mkdir(exist_ok=True)
    return str(folder)


def keep_copy(text: str, name: str) -> Path:
    """A lasting file with that text, named as the loader names those of NVRTC's sources."""
    data = text.encode()
    path = Path(private_cache("sources"), f"{zlib.crc32(data):08x}-{len(data)}-{name}")
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(data)
    os.replace(draft.name, path)
    return path


def line_directive(path: Path) -> str:
    quoted = str(path).replace("\\", "\\\\").replace('"', '\\"')
    return f'#line 1 "{quoted}"\n'


def with_kept_copy(source: str, client: str) -> str:
    """The source behind a directive that names a copy, whose name tells whose words to use."""
    source = source.removeprefix("\ufeff")
    return line_directive(keep_copy(source, f"{client}.cu")) + source


def note(text: str) -> None:
    print(f"warpsan: note: {text}", file=sys.stderr)


class PatchingLoader:
    """Stands in for a module's loader until the module is run."""

    def __init__(self, loader: Any, glue: ModuleType) -> None:
        self.loader = loader
        self.glue = glue

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        spec: ModuleSpec | None = module.__spec__
        assert spec is not None
        module.__loader__ = spec.loader = self.loader
        if "WARPSAN_CACHE" not in os.environ:  # the program passed on only part of its environment
            self.loader.exec_module(module)
            return
        if hasattr(self.glue, "prepare"):
            self.glue.prepare()
        self.loader.exec_module(module)
        try:
            if spec.name in self.glue.PATCHES:
                self.glue.PATCHES[spec.name](module)
        except AttributeError as error:
            note(f"this version of {spec.name} is not known, so reports may say less ({error})")
