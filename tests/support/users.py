"""Other users, by number, for tests that run as root."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from support import unavailable
from support.processes import Processes
from support.pyweft import Pyweft

NOBODY = 65534


def need_root():
    if os.geteuid() != 0:
        unavailable("root")


def plant(link, destination):
    """Leaves a link as nobody could have."""
    link.symlink_to(destination)
    os.lchown(link, NOBODY, NOBODY)


def copy_for_all(source, directory):
    copy = Path(shutil.copy(source, directory))
    copy.chmod(0o755)
    return copy


def copy_pyweft(pyweft_path, directory):
    """With its libraries, since the checkout may be closed to other users."""
    for library in ("libpyweft-agent.so", "libpyweft-sampler.so"):
        copy_for_all(pyweft_path.with_name(library), directory)
    return copy_for_all(pyweft_path, directory)


@contextlib.contextmanager
def ordinary_user(pyweft_path, *files):
    """Gives a `Pyweft` of that user, in a directory with copies of `files`."""
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="pyweft-") as name:
        directory = Path(name)
        for source in files:
            copy_for_all(source, directory)
        if identity:
            os.chown(directory, NOBODY, NOBODY)
        with Processes(directory, **identity) as processes:
            yield Pyweft(copy_pyweft(pyweft_path, directory), processes)
