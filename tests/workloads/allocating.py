"""Usage: allocating.py LIBRARY SCENARIO...

Allocates known amounts. LIBRARY is tests/native/allocator.c.
"""

import ctypes
import os
import select
import signal
import sys
import threading

MIB = 1 << 20
kept = []
native = ctypes.CDLL(sys.argv[1])


def small_objects(count=20_000):
    """Each is one block of 200 bytes."""
    objects, size = [None] * count, 200 - sys.getsizeof(b"")
    for i in range(count):
        objects[i] = bytes(size)  # small
    return objects


def large_object(size=3 * MIB):
    return bytes(size - sys.getsizeof(b""))  # large


def python():
    kept.append(small_objects())
    kept.append(large_object())
    large_object(2 * MIB)


def ways():
    native.each_way()
    native.mappings()
    native.hand_over(5)


def operators():
    """Those of C++, from the preloaded allocator."""
    new, delete = ctypes.CDLL(None)._Znwm, ctypes.CDLL(None)._ZdlPvm
    new.restype, delete.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_size_t]
    new(MIB + 8)
    delete(new(MIB + 9), MIB + 9)


def estimates_in_child():
    if not os.fork():
        for _ in range(5):
            objects = small_objects()
            kept.append(objects)  # so few brief blocks would be thinned out to next to none
            for i in range(len(objects)):
                objects[i] = None
        native.alternate(200)
        os._exit(0)
    os.wait()


def flood():
    native.churn(1000, 20_000_000)
    native.churn(4 * MIB, 200_000)
    kept.append(large_object(300 * MIB))


def family():
    inherited = large_object(4 * MIB)
    if not os.fork():
        del inherited
        kept.append(large_object(5 * MIB))
        os.execv(sys.executable, [sys.executable, *sys.argv[:2], "python"])
    os.wait()
    kept.append(inherited)


def killed():
    kept.append(large_object(7 * MIB))
    os.kill(os.getpid(), signal.SIGKILL)


def start_tracemalloc():
    import tracemalloc

    tracemalloc.start()


def stop_tracemalloc():
    import tracemalloc

    objects = small_objects()
    traces = tracemalloc.take_snapshot().traces
    print(f"traced={sum(trace.size == 200 for trace in traces)}")
    tracemalloc.stop()
    del objects
    large_object()


def hooks():
    """What Python's allocators are, and what the loader gives for malloc."""
    words = (ctypes.c_void_p * 15)()
    for domain in range(3):
        ctypes.pythonapi.PyMem_GetAllocator(domain, ctypes.byref(words, domain * 40))
    malloc = ctypes.cast(ctypes.CDLL(None).malloc, ctypes.c_void_p)
    return [*words, malloc.value, ctypes.c_void_p.in_dll(native, "allocate").value]


def await_hooks():
    """Until the object domain's malloc is no longer the interpreter's own."""
    while "sampler" not in module_of(hooks()[11]):
        large_object(MIB // 2)


def module_of(address):
    info = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), info)
    return info[0].decode()


def busy():
    while True:
        assert len(set(small_objects(200))) == 1
        native.churn(50_000, 20)
        select.select([], [], [], 0.001)


def threads():
    for _ in range(3):
        threading.Thread(target=busy, daemon=True).start()


def serve():
    """Evaluates each line of its input, and answers with the result."""
    print("ready", flush=True)
    for line in sys.stdin:
        print(eval(line), flush=True)


for scenario in sys.argv[2:]:
    globals()[scenario]()
