"""The tests of the page share one Chromium for as long as they follow each other."""

from contextlib import ExitStack

import pytest

from support.browser import Browser
from support.page import Page
from support.processes import Processes

_running = ExitStack()
_shared = []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_teardown(nextitem):
    yield
    if "page" not in getattr(nextitem, "fixturenames", ()):
        _running.close()


@pytest.fixture
def browser(tmp_path_factory):
    if not _shared:
        processes = _running.enter_context(Processes(tmp_path_factory.mktemp("browser")))
        _shared.append(Browser(processes))
        _running.callback(_shared.clear)
    return _shared[0]


@pytest.fixture
def page(browser, pyweft):
    """Whatever a test does, the page must not complain, or ask for anything but itself."""
    browser.errors.clear()
    browser.requests.clear()
    yield Page(browser, pyweft)
    browser.evaluate("0")
    assert browser.errors == []
    assert {url for url in browser.requests if ".html?" not in url} <= {"data:,"}
