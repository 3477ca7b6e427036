"""Generated code is called by PyObject_RichCompare, which `hot` calls. Its frame holds dead calls.

With that function renamed, this has the shape of JIT code under a tail-call interpreter's handler.
"""

import ctypes
import mmap
import struct
import time

TP_RICHCOMPARE = 67
CODE = (
    b"\x48\x81\xec\x00\x02\x00\x00"  # sub $512,%rsp
    b"\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc"  # mov $0x100000,%ecx; 1: dec %ecx; jnz 1b
    b"\x48\x81\xc4\x00\x02\x00\x00"  # add $512,%rsp
    b"\x48\xb8" + struct.pack("Q", id(True)) + b"\xc3"  # mov $True,%rax; ret
)


def address_of(buffer):
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(CODE)
name = bytearray(b"generated.Compared\0")
slots = bytearray(struct.pack("iPiP", TP_RICHCOMPARE, address_of(page), 0, 0))
spec = bytearray(struct.pack("PiiIP", address_of(name), 0, 0, 0, address_of(slots)))
ctypes.pythonapi.PyType_FromSpec.restype = ctypes.py_object
compared = ctypes.pythonapi.PyType_FromSpec(ctypes.c_void_p(address_of(spec)))()


def hot():
    end = time.process_time() + 0.2
    while time.process_time() < end:
        assert repr([[1.5]]) and compared < 1


hot()
