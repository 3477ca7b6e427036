"""Writes known captures, from docs/internals/capture-format.md and without pyweft's writer."""

import ctypes
import struct
from typing import NamedTuple, Optional, Sequence

MS = 1_000_000
START_NS = 5_000 * MS
WALL_OFFSET_NS = 1_700_000_000_000 * MS

_xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
_xxh3.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
_xxh3.restype = ctypes.c_uint64


class Module(NamedTuple):
    path: str
    flags: int = 0
    build_id: str = ""


class Frame(NamedTuple):
    kind: int
    name: str
    flags: int = 0
    file: str = ""
    line: int = 0
    first_line: int = 0
    module: Optional[Module] = None
    address: int = 0


INTERPRETER = Module("/usr/bin/python3.13", flags=3)
LIBC = Module("/usr/lib/libc.so.6")
EXTENSION = Module("/srv/fast.so", flags=2)
UNNAMED, INLINED = 2, 4


def py(name, line=2, file="/nonexistent/app.py", first_line=1):
    return Frame(0, name, file=file, line=line, first_line=first_line)


def native(name, module=INTERPRETER, **fields):
    return Frame(1, name, module=module, **fields)


def kernel(name):
    return Frame(3, name)


def gap(name):
    return Frame(4, name)


EVAL = native("_PyEval_EvalFrameDefault", flags=1)


def _varints(*values):
    out = bytearray()
    for value in values:
        while value >= 0x80:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def _zigzag(value):
    return 2 * value if value >= 0 else -2 * value - 1


def _record(kind, body):
    return _varints(kind, len(body)) + body


def _chunk(kind, records):
    # A Zstandard frame of raw blocks (RFC 8878): a single segment, with a four-byte size.
    payload = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(records))
    step = 1 << 17
    for start in range(0, max(len(records), 1), step):
        block = records[start : start + step]
        last = start + step >= len(records)
        payload += (len(block) << 3 | last).to_bytes(3, "little") + block
    return _sealed(kind, payload, len(records))


def _sealed(kind, payload, size):
    rest = struct.pack("<III", kind, len(payload), size) + payload
    return struct.pack("<Q", _xxh3(rest, len(rest))) + rest


class Call(NamedTuple):
    """Its times are nanoseconds from the start of the recording."""

    frame: Frame
    start: int
    end: Optional[int]  # None if the trace stops inside it
    inside: Sequence = ()  # of Call, Line and Lost
    args: Optional[Sequence[str]] = None
    result: Optional[str] = None
    ending: str = "returned"
    inherited: bool = False


class Line(NamedTuple):
    time: int
    number: int


class Lost(NamedTuple):
    time: int
    count: int


def _bytes(text):
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogatepass")


def _values(texts):
    if texts is None:
        return b""
    return _varints(len(texts)) + b"".join(_varints(len(t)) + t for t in map(_bytes, texts))


def _calls_chunk(thread, steps):
    times, codes, values = zip(*steps)
    deltas = [_varints(b - a) for a, b in zip(times[:1] + times, times)]
    columns = [
        _varints(*codes),
        b"".join(delta[:1] for delta in deltas),
        b"".join(delta[1:] for delta in deltas),
        b"".join(values),
    ]
    calls = sum(code & 3 < 2 for code in codes)
    payload = _varints(thread, len(steps), calls, START_NS + times[0], times[-1] - times[0])
    payload += b"".join(_varints(len(column), len(column)) + column for column in columns)
    return _sealed(3, payload, sum(map(len, columns)))


class Synthetic:
    """One process, 100, with one thread, 100, sampled every millisecond unless traced."""

    def __init__(self, backend="bpf", period_ns=MS, rank=None, host="host"):
        self._calls = []
        self._last_event = self._last_value = 0
        self._definitions = []
        self._events = []
        self._ids = {kind: {} for kind in (1, 2, 3, 17, 18)}
        self._stack_count = self._process_count = self._thread_count = 0
        self._last_time = self._last_weight = 0
        self._now = START_NS
        names = (self._string(text) for text in ("0.0", backend, host))
        self._define(
            7, *names, period_ns, START_NS, _zigzag(WALL_OFFSET_NS), 0 if rank is None else rank + 1
        )
        self.thread(100, self.process(100, "python", "app.py", "a b"), "MainThread")

    def _define(self, kind, *fields):
        self._definitions.append(_record(kind, _varints(*fields)))

    def _intern(self, kind, body):
        ids = self._ids[kind]
        if body not in ids:
            ids[body] = len(ids) + 1
            self._definitions.append(_record(kind, body))
        return ids[body]

    def _string(self, text):
        data = _bytes(text)
        return self._intern(1, data) if data else 0

    def _module(self, module):
        path, build_id = self._string(module.path), self._string(module.build_id)
        return self._intern(2, _varints(module.flags, path, build_id, 0, 0))

    def with_lines(self, module):
        """Says that the module has DWARF."""
        self._define(13, self._module(module), 4, 0, 0)
        return self

    def _frame(self, frame):
        module = self._module(frame.module) if frame.module else 0
        name, file = self._string(frame.name), self._string(frame.file)
        fields = (frame.flags, name, file, frame.line, frame.first_line, module, frame.address)
        return self._intern(3, _varints(frame.kind, *fields))

    def process(self, pid, *argv, version="3.13.1", parent=1, rank=None, costs=()):
        self._process_count += 1
        command = self._string("".join(word + "\0" for word in argv))
        place = 0, 0 if rank is None else rank + 1, *costs
        self._define(5, self._process_count, pid, parent, command, self._string(version), *place)
        return self._process_count

    def thread(self, tid, process=1, name=""):
        self._thread_count += 1
        self._define(6, self._thread_count, process, tid, self._string(name))
        return self._thread_count

    def stack(self, frames, parent=0):
        if not frames:
            return parent
        self._define(4, parent, *map(self._frame, frames))
        self._stack_count += len(frames)
        return self._stack_count

    def _labels(self, labels):
        strings = [self._string(text) for pair in labels.items() for text in pair]
        return self._intern(18, _varints(len(labels), *strings)) if labels else 0

    def measure(self, name, unit, counter=False, period=0):
        return self._intern(17, _varints(self._string(name), self._string(unit), counter, period))

    def value(self, measure, amount, stack=(), thread=1, at_ms=0, address=0, size=0, **labels):
        time = START_NS + at_ms * MS
        fields = thread, measure, self.stack(stack), self._labels(labels), amount, address
        delta = _zigzag(time - self._last_value)
        self._events.append(_record(34, _varints(*fields, delta, *([size] if size else []))))
        self._last_value = time
        self._now = max(self._now, time)
        return self

    def add(self, stack, ms=1, state="cpu", thread=1, flags=1, at_ms=None, syscall="", **labels):
        """One sample, of a list of frames or a stack's id. By default it follows the last one."""
        stack = stack if isinstance(stack, int) else self.stack(stack)
        time = self._now if at_ms is None else START_NS + at_ms * MS
        weight = round(ms * MS)
        deltas = _zigzag(time - self._last_time), _zigzag(weight - self._last_weight)
        state = ["cpu", "blocked", "gil_wait"].index(state)
        rest = [self._string(syscall)] if syscall or labels else []
        rest += [self._labels(labels)] if labels else []
        self._events.append(_record(32, _varints(thread, state, flags, stack, *deltas, *rest)))
        self._last_time, self._last_weight = time, weight
        self._now = max(self._now, time + weight)
        return self

    def _steps(self, call):
        if isinstance(call, (Lost, Line)):
            yield call.time, 19 if isinstance(call, Lost) else 23, _varints(call[1])
            return
        tag = 2 if call.inherited else int(call.args is not None)
        yield call.start, self._frame(call.frame) << 2 | tag, _values(call.args)
        for inner in call.inside:
            yield from self._steps(inner)
        if call.result is not None:
            yield call.end, 7, _values([call.result])
        elif call.end is not None:
            yield call.end, {"returned": 3, "unwound": 11, "unfinished": 15}[call.ending], b""

    def calls(self, *calls, thread=1, steps_a_chunk=5):
        steps = [step for call in calls for step in self._steps(call)]
        for start in range(0, len(steps), steps_a_chunk):
            self._calls.append(_calls_chunk(thread, steps[start : start + steps_a_chunk]))
        return self

    def event(self, name, start, duration=0, stack=(), thread=1, **fields):
        """Its times are as a call's. A field is an int, a str, a bool or a list of frames."""
        delta = _zigzag(START_NS + start - self._last_event)
        self._last_event = START_NS + start
        body = [thread, self._string(name), self.stack(stack), delta, duration, len(fields)]
        for key, value in fields.items():
            kind = [int, str, bool, list].index(type(value))
            number = [int, self._string, int, self.stack][kind](value)
            body += [self._string(key), kind, _zigzag(number)]
        self._events.append(_record(33, _varints(*body)))
        return self

    def patches(self, module, patched, unpatched):
        """`unpatched` maps names to reasons."""
        self._define(14, self._module(module), patched + len(unpatched), patched)
        for name, reason in unpatched.items():
            self._define(15, self._module(module), self._string(name), self._string(reason))

    def loss(self, cause, count):
        self._define(8, self._string(cause), count)

    def note(self, text):
        self._define(9, self._string(text))

    def write(self, path):
        definitions = b"".join(self._definitions) + _record(10, _varints(self._now))
        chunks = _chunk(1, definitions), _chunk(2, b"".join(self._events)), *self._calls
        end = _chunk(1, _record(11, b""))
        path.write_bytes(b"\x89WEFT\r\n\x1a" + struct.pack("<I", 1) + b"".join(chunks) + end)

    def save(self, pyweft):
        """Writes it as the test's profile.weft."""
        self.write(pyweft.directory / "profile.weft")
        return pyweft.capture()


def small_program():
    """100 ms of CPU time, with a recursion, two lines of one function, and one wait."""
    main, parse = py("main", 21, first_line=20), py("parse", 11, first_line=10)
    walk = py("walk", 31, first_line=30)
    strtod = native("PyOS_string_to_double", address=1)
    capture = Synthetic()
    capture.add([EVAL, main, parse, strtod], 30)
    capture.add([EVAL, main, parse._replace(line=12), strtod._replace(address=2)], 20)
    capture.add([EVAL, main, parse, native("PyObject_Vectorcall")], 15)
    capture.add([EVAL, main._replace(line=22), walk, walk, native("crc", EXTENSION)], 25)
    capture.add([EVAL, main._replace(line=22), walk, strtod], 10)
    return capture.add([EVAL, main, native("read", LIBC)], 50, "blocked", flags=0)


def measured_program(scale=1):
    """10 ms of CPU time, and measures that pyweft has never heard of."""
    main, pack, ship = py("main"), py("pack", 11, first_line=10), py("ship", 21, first_line=20)
    capture = Synthetic().add([main, pack], 4, shop="north").add([main, ship], 6)
    worker = capture.thread(101, name="worker")
    parcels, sent = capture.measure("shipped", "parcels"), capture.measure("sent", "bytes")
    capture.value(parcels, 1200 * scale, [EVAL, main, pack], at_ms=1, shop="north", day="mon")
    capture.value(sent, 1500, [main, ship], at_ms=2, address=0xF00)
    capture.value(parcels, 300, [main, ship], thread=worker, at_ms=5, shop="south")
    capture.value(parcels, 34, [main, pack], at_ms=3)
    queue = capture.measure("queue", "count", counter=True)
    return capture.value(queue, 7, at_ms=1).value(queue, 5, at_ms=2)


def trace(*calls):
    capture = Synthetic("agent", period_ns=0)
    return capture.calls(*calls)


def function(name, line=1):
    return py(name, line, first_line=line)


US = 1000


def small_trace():
    """1 ms: main calls parse twice, a recursive walk, and C that calls back into Python."""
    parse, walk = function("parse", 10), function("walk", 30)
    strtod = native("PyOS_string_to_double", address=0x1234)

    def call(frame, start, end, *inside, **rest):
        return Call(frame, start * US, end * US, inside, **rest)

    callback = call(native("PyObject_Vectorcall"), 710, 890, call(function("key", 40), 720, 880))
    return trace(
        call(
            function("main", 20),
            0,
            1000,
            call(parse, 10, 110, call(strtod, 20, 50, args=['"1.5"', "NULL"], result="1.5")),
            call(parse, 120, 420, call(strtod, 130, 140), args=["'x'"], result="None"),
            call(walk, 500, 700, call(walk, 550, 650)),
            call(native("sort", EXTENSION), 700, 900, callback),
        )
    )


def costly_trace():
    """Tracing adds 10 us inside each Python call, and 20 us to its caller."""
    capture = Synthetic("agent", 0)
    process = capture.process(200, "python3", costs=(10 * US, 20 * US))
    thread = capture.thread(200, process)
    small = [Call(function("small"), at * US, (at + 15) * US) for at in (100, 200, 300)]
    tidy = Call(function("tidy"), 620 * US, 650 * US)
    work = Call(function("work"), 500 * US, 900 * US, [tidy])
    capture.calls(Call(function("main"), 0, MS, [*small, work]), thread=thread)
    return capture, thread


HOSTILE_NAMES = [
    "caf\u00e9 \u51fd\u6570 \U0001f525",
    "a;b;c",
    "a\nb 999\rc\x85d\u2028e",
    "</script><b>&]]>",
    "\"q\"'s'\\",
    "x" * 5000,
    "\x01\t%s\0\x1b[2J\x9b2J\u202e",
    "\udcff\ud800 \uffff",
]


def hostile_program():
    """Each hostile name gets 10 ms between main and spin, and also names all else that has one."""
    capture = Synthetic()
    for number, name in enumerate(HOSTILE_NAMES):
        process = capture.process(200 + number, name)
        thread = capture.thread(200 + number, process, name)
        frame = py(name, file=f"/nonexistent/{name.replace('/', '')}.py")
        capture.add([py("main"), frame, py("spin")], 10, thread=thread)
        capture.note(name)
        capture.loss(name, 1)
    return capture


def hostile_trace():
    """Each hostile name is a function that takes 10 ms, its values, and an event inside it."""
    capture = Synthetic("agent", period_ns=0)
    for number, name in enumerate(HOSTILE_NAMES):
        thread = capture.thread(200 + number, capture.process(200 + number, name), name)
        frame = py(name, 1, file=f"/nonexistent/{name.replace('/', '')}.py")
        start = number * 10 * MS
        inner = Call(frame, start, start + 10 * MS, args=[name], result=name)
        capture.calls(Call(function("main"), start, start + 10 * MS, [inner]), thread=thread)
        capture.event(name, start + MS, MS, thread=thread, text=name)
    return capture
