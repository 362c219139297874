"""Runs in every Python under warpsan: waits for a CUDA client's import, and otherwise stands aside.

It imports nothing that a starting interpreter has not loaded already, and any Python 3 can read it.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))

# For a client's module, the module of warpsan_clients whose PATCHES have a function for it.
CLIENTS = {
    "_pytest.config": "pytest",
    "cupy": "cupy",
    "numba": "numba",
    "numba.cuda.cudadrv.driver": "numba",
    "numba.cuda.cudaimpl": "numba",
    "numba.cuda.debuginfo": "numba",
    "numba.cuda.dispatcher": "numba",
    "numba.cuda.lowering": "numba",
    "pycuda._driver": "pycuda",
    "pycuda.compiler": "pycuda",
    "torch": "torch",
    "triton": "triton",
    "triton.backends.nvidia.compiler": "triton",
}


def import_glue(client: str) -> "ModuleType":
    """By its place, since this folder is not left on the program's path."""
    import importlib.machinery
    import importlib.util

    if "warpsan_clients" not in sys.modules:
        spec = importlib.machinery.PathFinder.find_spec("warpsan_clients", [HERE])
        assert spec is not None
        assert spec.loader is not None
        package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(package)
    return importlib.import_module("warpsan_clients." + client)


class ClientFinder:
    """Lets the other finders find a client's module, and has the glue run around its code."""

    def __init__(self) -> None:
        self.sought: set[str] = set()  # numba-cuda's finder asks all the others in turn

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in CLIENTS or name in self.sought or sys.version_info < (3, 9):
            return None
        self.sought.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self.sought.discard(name)
        if spec and spec.loader and spec.origin:
            glue = import_glue(CLIENTS[name])
            spec.loader = sys.modules["warpsan_clients"].PatchingLoader(spec.loader, glue)
        return spec


def run_users_sitecustomize() -> None:
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


# An outer warpsan's folder goes too.
sys.path[:] = [folder for folder in sys.path if not folder.endswith("/lib/warpsan/python")]
sys.meta_path.insert(0, ClientFinder())
run_users_sitecustomize()
