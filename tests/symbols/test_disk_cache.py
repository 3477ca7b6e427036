"""The cache of unpacked and indexed debug information never changes a name."""

import os
import shutil

import pytest

from support import on_pythons, unavailable, workload
from support.processes import environment
from support.symbols import warnings
from support.users import NOBODY, need_root


@pytest.fixture
def name_frames(pyweft, tmp_path, python):
    """Gives the stacks of one recording, named anew with this cache directory."""
    capture = pyweft.record(python, workload("steady"), 0.2, options=["--no-symbolize"])

    def run(caches, *wrapper):
        shutil.copy(capture.path, tmp_path / "named.weft")
        variables = environment(XDG_CACHE_HOME=caches)
        result = pyweft.processes.run(
            *wrapper, pyweft.path, "symbolize", "named.weft", env=variables
        )
        assert result.returncode == 0, result.stderr
        assert not warnings(result)
        return pyweft.run("export", "-f", "folded", "--frames", "all", "named.weft").stdout

    return run


def identities(cache):
    return {entry.name: entry.stat().st_ino for entry in cache.iterdir()}


@on_pythons("3.13")
def test_names_are_the_same_whatever_the_cache_holds(name_frames, tmp_path):
    caches, cache = tmp_path / "caches", tmp_path / "caches/pyweft/symbols"
    expected = name_frames("/dev/null/none")
    if "libc_start_call_main.h:" not in expected:
        unavailable("libc6-dbg")
    assert "ceval.c:" in expected

    assert name_frames(caches, "sh", "-c", 'umask 0; exec "$@"', "sh") == expected
    kinds = {entry.suffix.rstrip("0123456789") for entry in cache.iterdir()}
    assert kinds >= {".section", ".units", ".functions", ".lines"}
    assert not any(path.stat().st_mode & 0o077 for path in [caches, *caches.rglob("*")])
    first = identities(cache)
    assert name_frames(caches) == expected
    assert identities(cache) == first

    whole = {entry: entry.read_bytes() for entry in cache.iterdir()}
    for number, (entry, contents) in enumerate(sorted(whole.items())):
        half = len(contents) // 2
        damaged = [contents[:half] + b"\xa5" * 64 + contents[half + 64 :], contents[:-9], b""]
        entry.write_bytes(damaged[number % len(damaged)])
    assert name_frames(caches) == expected
    assert all(entry.read_bytes() == contents for entry, contents in whole.items())


@on_pythons("3.13")
def test_the_cache_is_bounded_and_private(name_frames, tmp_path):
    need_root()
    caches, cache = tmp_path / "caches", tmp_path / "caches/pyweft/symbols"
    cache.mkdir(parents=True, mode=0o700)
    for name, used in [("older", 1000), ("newer", 2000)]:
        with open(cache / name, "wb") as sparse:
            sparse.truncate(200 << 20)
        os.utime(cache / name, (used, used))
    expected = name_frames(caches)
    assert "newer" in identities(cache)
    assert "older" not in identities(cache)

    # An entry that another user owns or can write is replaced, however sound it is.
    given, opened = sorted(cache.glob("*-*"))[:2]
    os.chown(given, NOBODY, NOBODY)
    opened.chmod(0o666)
    assert name_frames(caches) == expected
    assert (given.stat().st_uid, opened.stat().st_mode & 0o777) == (0, 0o600)

    shutil.rmtree(cache)
    cache.mkdir()
    for owner, mode in [(NOBODY, 0o700), (0, 0o1777)]:
        os.chown(cache, owner, owner)
        cache.chmod(mode)
        assert name_frames(caches) == expected
        assert not identities(cache)

    cache.chmod(0o700)
    assert name_frames(caches, "prlimit", f"--fsize={1 << 20}") == expected
