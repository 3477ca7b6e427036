"""A chain of frames that has a cycle takes longer to walk than a period lasts."""

from support import on_backends, on_pythons

# The offsets are those of 3.11's f_frame and previous.
PROGRAM = """
import ctypes, sys
from ctypes import c_long, c_void_p
relink = ctypes.PyDLL(sys.argv[1]).relink
def own_caller():
    frame = c_void_p.from_address(id(sys._getframe()) + 24).value
    relink(c_void_p(frame + 48), c_void_p(frame), c_long(20_000_000))
own_caller()
print("done")
"""


@on_backends("in-process")
@on_pythons("3.11")
def test_the_program_gets_on(record, python, compiler):
    capture = record(python, "-c", PROGRAM, compiler.library("cycle"))
    assert capture.result.stdout == "done\n"
