"""The pytest plugin: under warpsan, a finding fails the test in which it occurs.

The launcher saves each finding under the path that WARPSAN_JOURNAL starts, before the process that
made it goes on. The test's child processes inherit that variable, so theirs count too.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest


def wait_for_kernels() -> None:
    """A launch that the test did not wait for is still the test's."""
    with contextlib.suppress(OSError):  # no CUDA so far
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        context = ctypes.c_void_p()
        if driver.cuCtxGetCurrent(ctypes.byref(context)) == 0 and context:
            driver.cuCtxSynchronize()


class Journal:
    def __init__(self) -> None:
        # The launcher removes the folder around it, even if this process is killed.
        journals = Path(os.environ["WARPSAN_JOURNALS"])
        journals.mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(dir=journals))
        self.pages = itertools.count()

    def take_findings(self) -> str:
        wait_for_kernels()
        saved = sorted(self.folder.iterdir())
        text = "".join(path.read_text(encoding="utf-8", errors="replace") for path in saved)
        for path in saved:
            path.unlink()
        self.turn_page()
        return text.rstrip()

    def turn_page(self) -> None:
        """A process sends each finding once for each value of the variable."""
        os.environ["WARPSAN_JOURNAL"] = str(self.folder / f"{next(self.pages)}-")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        """What was found during collection is no test's; the launcher has reported it."""
        self.take_findings()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        findings = self.take_findings()
        if findings and (call.excinfo is None or call.excinfo.errisinstance(pytest.skip.Exception)):
            call.excinfo = pytest.CallInfo.from_call(
                lambda: pytest.fail(findings, pytrace=False), call.when
            ).excinfo
            findings = ""
        report = (yield).get_result()
        if findings:
            report.sections.append(("warpsan", findings))

    def pytest_unconfigure(self) -> None:
        os.environ.pop("WARPSAN_JOURNAL", None)


def is_under_warpsan() -> bool:
    return "WARPSAN_JOURNALS" in os.environ


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests() -> None:
    """A bad access would leave CUDA in its error state, and fail every later test as well."""
    if is_under_warpsan():
        os.environ["WARPSAN_KEEP_GOING"] = "1"


def pytest_configure(config: pytest.Config) -> None:
    if is_under_warpsan():
        config.pluginmanager.register(Journal(), "warpsan-journal")
