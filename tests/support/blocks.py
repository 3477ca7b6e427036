"""Synthetic captures of memory, as src/capture/memory.h describes them."""

from support.synthetic import EXTENSION, LIBC, Synthetic, native, py

MB = 1_000_000
INTERVAL = 500_000
MAIN = py("main", 3)
LOAD, LEAK, PARSE = (
    [MAIN, py(name, line)] for name, line in [("load", 10), ("leak", 20), ("parse", 30)]
)


class Blocks(Synthetic):
    def block(self, name, stack, at_ms, address, amount, size=0, thread=1):
        measure = self.measure(name, "bytes", period=INTERVAL)
        return self.value(measure, amount, stack, thread, at_ms, address, size or amount)

    def life(self, stack, born_ms, freed_ms, address, amount, size=0, thread=1):
        self.block("allocated", stack, born_ms, address, amount, size, thread)
        return self.block("freed", stack, freed_ms, address, amount, size, thread)

    def resident(self, at_ms, anonymous, file=0):
        for name, amount in ("_anonymous", anonymous), ("_file", file), ("", anonymous + file):
            self.value(self.measure(f"rss{name}", "bytes", counter=True), amount, at_ms=at_ms)
        return self


def leaky_program(leaks=1):
    """For 10 s, `leak` keeps 5 MB a second in blocks of 100 B, and `parse` drops 2 MB at once.

    `load` holds 100 MB from 2.05 s to 3.05 s.
    """
    capture = Blocks().add([MAIN])
    capture.life(LOAD, 2050, 3050, 1, 100 * MB)
    for step in range(100):
        for number in range(leaks):
            address = 1000 * (number + 1) + step
            capture.block("allocated", LEAK, 100 * step, address, INTERVAL, 100)
        capture.life(PARSE, 100 * step + 60, 100 * step + 61, 2, 200_000)
        held = 100 * MB if 21 <= step <= 30 else 0
        capture.resident(100 * step + 1, 4 * MB + leaks * INTERVAL * (step + 1) + held, 6 * MB)
    return capture.block("resident", LOAD, 2060, 4096, 90 * MB)


def allocating_program() -> Blocks:
    """Four stacks that end in allocators have 1, 2, 4 and 8 MB. `calloc` is Python code."""
    small = native("PyObject_Malloc")
    large = [small, *map(native, ["_PyObject_Malloc", "PyMem_RawMalloc", "_PyMem_RawMalloc"])]
    new = [native("operator new(unsigned long)", EXTENSION), native("malloc", LIBC)]
    stacks = [
        [*LOAD, native("PyUnicode_New"), *large],
        [*LOAD, native("PyType_GenericAlloc"), native("_PyType_AllocNoTrack"), small],
        [*LOAD, native("grow", EXTENSION), *new],
        [MAIN, py("calloc")],
    ]
    capture = Blocks()
    for index, stack in enumerate(stacks):
        capture.add(stack).block("allocated", stack, index, index + 1, MB << index)
    capture.block("resident", stacks[0], 4, 4096, MB)
    return capture
