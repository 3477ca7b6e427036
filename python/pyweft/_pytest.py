"""The plugin behind `pytest --pyweft`, which records the session with a span for each test."""

from __future__ import annotations

from typing import Any, Iterator

import pytest

from pyweft._region import record
from pyweft._spans import span


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("pyweft")
    group.addoption("--pyweft", action="store_true", help="profile the tests, with a span for each")
    group.addoption("--pyweft-output", default="profile.weft", metavar="FILE", help="the capture")


class _Recording:
    def __init__(self, config: Any) -> None:
        self._region = record(config.getoption("pyweft_output"))
        # The workers of pytest-xdist are recorded as children of the controller.
        self._is_worker = hasattr(config, "workerinput")

    def pytest_sessionstart(self) -> None:
        if not self._is_worker:
            self._region.__enter__()

    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        with span(item.nodeid):
            yield

    def pytest_sessionfinish(self) -> None:
        self._region.__exit__()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"Next: pyweft report {self._region.path} --by span")


pytest.hookimpl(hookwrapper=True)(_Recording.pytest_runtest_protocol)


def pytest_configure(config: Any) -> None:
    if config.getoption("pyweft"):
        config.pluginmanager.register(_Recording(config))
