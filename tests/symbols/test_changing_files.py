"""Frames are named from the file that ran, whatever has happened to its path since."""

import shutil

import pytest

from support import need_command, on_pythons, unavailable, workload
from support.native import SOURCES
from support.symbols import (
    assert_chain,
    at,
    between,
    build_inlined,
    described,
    usual_chain,
    warnings,
)

PLUGIN = SOURCES / "plugin.c"


def assert_named_square_root(capture):
    crunching = capture.samples().within("crunch")
    crunching.assert_stacks(lambda sample: sample.python[:3] == ["<module>", "main", "crunch"])
    crunching.assert_share(0.9, lambda sample: any("sqrt" in name for name in sample.names))
    frames = {f for sample in crunching for f in sample.frames if "_decimal" in (f.module or "")}
    assert frames
    assert all(f.name.endswith("@plt") or (f.line and not f.unnamed) for f in frames)
    return crunching


@on_pythons("3.13")
def test_a_deleted_library_reads_as_one_that_is_kept(record, python):
    def commonest_entry(capture):
        samples = assert_named_square_root(capture)
        entries = [tuple(sample.below("crunch")[:1]) for sample in samples]
        return max(entries, key=entries.count)

    deleted = commonest_entry(record(python, workload("deleted_so"), 0.3))
    assert deleted == commonest_entry(record(python, workload("deleted_so"), 0.3, "keep"))


@on_pythons("3.13")
def test_attaching_after_the_library_was_deleted(attach, python, processes):
    target = processes.start_ready(python, workload("deleted_so"), 100, "wait")
    assert_named_square_root(attach(target.pid, 0.3))


@pytest.fixture
def run_plugins(record, python, compiler, tmp_path):
    def run(change, seconds=0.15):
        for name in ("first", "second"):
            library = compiler.library("plugin", "-g", f"-DWORK={name}_work")
            shutil.copy(library, tmp_path / f"{name}.so")
        return record(python, workload("plugins"), seconds, change)

    return run


def assert_plugin(capture, name, with_lines=True):
    chain = [at("run", PLUGIN, "    WORK(seconds)"), at(f"{name}_work", PLUGIN, "burn(seconds)")]
    chain = chain if with_lines else [(frame[0], None, None, False) for frame in chain]
    samples = capture.samples().within(name).within("burn")
    samples.assert_stacks(lambda sample: described(between(sample, "run", "burn")) == chain)


@pytest.mark.parametrize("change", ["unload", "replace"])
def test_another_library_at_the_same_address(run_plugins, change):
    capture = run_plugins(change)
    assert capture.told("same_address")
    assert_plugin(capture, "first")
    assert_plugin(capture, "second")


def test_libraries_that_take_turns_at_one_address(run_plugins):
    """A sample is decoded after its thread has gone on, perhaps into the other library."""
    samples = run_plugins("alternate", 0.003).samples()
    for name, other in ("first", "second"), ("second", "first"):
        samples.within(name).assert_all(
            lambda sample, wrong=f"{other}_work": wrong not in sample.names
        )
        assert samples.within(name).within(f"{name}_work").seconds > 0.3


def test_a_library_overwritten_in_place_keeps_its_recorded_names(run_plugins):
    capture = run_plugins("overwrite")
    assert "first.so is not from the build that was recorded" in warnings(capture.result)[0]
    assert_plugin(capture, "first", with_lines=False)
    assert_plugin(capture, "second")


def test_a_program_that_only_its_mount_namespace_has(record, processes, tmp_path):
    need_command("unshare")
    if processes.run("unshare", "--mount", "true").returncode != 0:
        unavailable("the right to create namespaces")
    build_inlined(tmp_path / "built")
    build_inlined(tmp_path / "seen", "-Douter=impostor")
    script = "mount -t tmpfs none seen && mv built/inlined seen && exec seen/inlined"
    assert_chain(record("unshare", "--mount", "sh", "-c", script), usual_chain())
