"""Fixtures of the end-to-end tests. docs/internals/development.md shows how a test uses them."""

import json
import os
import signal
import zlib
from collections import defaultdict
from functools import partial
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import ROOT, unavailable  # noqa: E402
from support.interpreters import Interpreters  # noqa: E402
from support.native import Compiler  # noqa: E402
from support.processes import PATIENCE_SECONDS, Processes  # noqa: E402
from support.pyweft import Pyweft  # noqa: E402
from support.traces import run_trace  # noqa: E402

# No test may ask a real server, or depend on what it has.
os.environ.pop("DEBUGINFOD_URLS", None)
# A shell's background job inherits an ignored SIGINT, and would hand that on to every target.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--whole-matrix", action="store_true", help="each back end on each interpreter"
    )


def pytest_collection_modifyitems(config, items):
    """A test of several back ends and interpreters runs on each of both, but not on every pair.

    The interpreters take turns between the first two back ends, and ptrace gets one of them. The
    test's name chooses where that starts, so that all pairs occur somewhere in the suite.
    """
    if config.getoption("whole_matrix") or any("::" in argument for argument in config.args):
        return
    cases = defaultdict(lambda: defaultdict(list))
    for item in items:
        params = dict(getattr(getattr(item, "callspec", None), "params", {}))
        if params.pop("python", None) and (backend := params.pop("backend", None)):
            cases[f"{item.originalname} {item.path.name}", repr(params)][backend].append(item)
    left_out = set()
    for (name, _), by_backend in cases.items():
        start = zlib.crc32(name.encode())
        sharing = list(by_backend.values())[:2]
        for turn, group in enumerate(sharing):
            if len(group) > 1:
                kept = group[(start + turn) % len(sharing) :: len(sharing)]
                left_out.update(set(group) - set(kept))
        for group in list(by_backend.values())[2:]:
            left_out.update(set(group) - {group[start % len(group)]})
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def pyweft_path():
    path = Path(os.environ.get("PYWEFT", ROOT / "build" / "pyweft")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} is missing: run make, or name another build in PYWEFT", 1)
    return path


@pytest.fixture(autouse=True)
def _deadline():
    """A test that waits for a line that never comes fails, and does not hang the whole run."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(int(5 * PATIENCE_SECONDS))
    yield
    signal.alarm(0)


@pytest.fixture
def processes(tmp_path):
    """Starts processes in the test's directory, and ends what is left of them afterwards."""
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture
def pyweft(pyweft_path, processes):
    return Pyweft(pyweft_path, processes)


@pytest.fixture(scope="session")
def backend_states(pyweft_path, tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("doctor")) as started:
        return json.loads(started.run(pyweft_path, "doctor", "--json").stdout)["backends"]


@pytest.fixture(params=["bpf", "in-process", "ptrace"])
def backend(request, backend_states):
    """Each back end in turn, or those of `@on_backends`."""
    state = backend_states[request.param]
    if not state["available"]:
        unavailable(f"the {request.param} back end: {state['reason']}")
    return request.param


@pytest.fixture
def record(pyweft, backend):
    """`pyweft.record`, under each back end in turn."""

    def record_with_backend(*command, options=(), **keywords):
        return pyweft.record(*command, options=["--backend", backend, *options], **keywords)

    return record_with_backend


@pytest.fixture
def attach(pyweft, backend):
    """`pyweft.attach`, under each back end in turn."""

    def attach_with_backend(pid, seconds, options=()):
        return pyweft.attach(pid, seconds, options=["--backend", backend, *options])

    return attach_with_backend


@pytest.fixture
def trace(pyweft):
    """Runs a command under `pyweft trace`, and gives the capture as a `Trace`."""
    return partial(run_trace, pyweft)


@pytest.fixture(scope="session")
def compiler(tmp_path_factory):
    return Compiler(tmp_path_factory.mktemp("native"))


@pytest.fixture(scope="session")
def interpreters(compiler, tmp_path_factory):
    return Interpreters(compiler, tmp_path_factory.mktemp("pythons"))


@pytest.fixture
def python(request, interpreters):
    """The system's interpreter, or each of `@on_pythons` in turn."""
    return interpreters.get(getattr(request, "param", "system"))
