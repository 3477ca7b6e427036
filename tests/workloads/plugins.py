"""Runs first.so and second.so, two builds of native/plugin.c, while their files change.

With `unload`, the second is loaded where the first was. With `replace` it takes the first one's
name, and with `overwrite` its inode too. With `alternate` they take hundreds of turns
there. Each runs from the function of its own name.
"""

import _ctypes
import ctypes
import mmap
import os
import shutil
import sys

from common import duration, tell


def load(name):
    library = ctypes.CDLL(os.path.abspath(name))
    return library, ctypes.cast(library.run, ctypes.c_void_p).value


def first(library):
    library.run(ctypes.c_double(duration()))


def second(library):
    library.run(ctypes.c_double(duration()))


def plug_holes_above(address):
    """The kernel takes the highest hole, and a sampler in the process may have left one."""
    plugs = [mmap.mmap(-1, 4096)]
    while ctypes.addressof(ctypes.c_char.from_buffer(plugs[-1])) > address:
        plugs.append(mmap.mmap(-1, 4096))
    return plugs


def alternate():
    for function in (first, second) * 150:
        library, _ = load(f"{function.__name__}.so")
        function(library)
        _ctypes.dlclose(library._handle)


def main(change):
    if change == "alternate":
        alternate()
        return
    library, first_address = load("first.so")
    first(library)
    plugs = plug_holes_above(first_address)
    _ctypes.dlclose(library._handle)
    if change == "replace":
        os.rename("second.so", "first.so")
    elif change == "overwrite":
        shutil.copyfile("second.so", "first.so")
    library, second_address = load("second.so" if change == "unload" else "first.so")
    del plugs
    second(library)
    tell(same_address=first_address == second_address)


main(sys.argv[2])
