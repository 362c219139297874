"""pytest: adds the plugin where no installed wheel has."""

from __future__ import annotations

import importlib.util
from typing import Any

from . import LIBRARIES


def load_plugin() -> Any:
    path = LIBRARIES / "python" / "pytest_warpsan.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None
    assert spec.loader is not None
    plugin = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(plugin)
    return plugin


def patch_config(config: Any) -> None:
    original = config.PytestPluginManager.consider_env

    def consider_env(manager: Any) -> None:
        original(manager)
        if not manager.has_plugin("warpsan") and not manager.is_blocked("warpsan"):
            manager.register(load_plugin(), "warpsan")

    config.PytestPluginManager.consider_env = consider_env


PATCHES = {"_pytest.config": patch_config}
