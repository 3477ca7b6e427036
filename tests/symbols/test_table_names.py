"""Names for stripped code, from the tables by which Python calls it."""

import json
import re
from pathlib import Path

import pytest

from support import ROOT, unavailable
from support.processes import environment
from support.symbols import build_id, by_build_id, tool
from support.synthetic import UNNAMED, Module, Synthetic, native

WITHOUT_DEBUG_FILES = environment(PYWEFT_DEBUG_PATH="")

# The interpreter's own answer: the function behind each method and slot of its live objects.
LIVE_NAMES = """
import ctypes, gc, json, sys, types, warnings
warnings.simplefilter("ignore")
for name in sys.builtin_module_names: __import__(name)
word = lambda address: ctypes.c_size_t.from_address(address).value
names, classes = {}, [object]
for cls in classes:
    classes += type.__subclasses__(cls)
members = [each for owner in [*classes, *sys.modules.values()] for each in vars(owner).items()]
for name, each in members:
    each = each.__func__ if type(each) is staticmethod else each
    kind, at = type(each), id(each)
    if kind is types.BuiltinFunctionType: found = {word(word(at + 16) + 8): each.__name__}
    elif kind in (types.MethodDescriptorType, types.ClassMethodDescriptorType):
        found = {word(word(at + 40) + 8): name}
    elif kind is types.WrapperDescriptorType: found = {word(at + 48): name}
    elif kind is types.GetSetDescriptorType:
        found = {word(word(at + 40) + 8): "__get__", word(word(at + 40) + 16): "__set__"}
    else: continue
    for address, name in found.items(): names.setdefault(address, []).append(name)
json.dump(names, sys.stdout)
"""


@pytest.fixture
def stripped(python):
    binary = python.path.resolve()
    if " T main" in tool("nm", "--quiet", binary):
        unavailable("a system python3 that is stripped")
    return binary


def test_every_recovered_name_is_right(pyweft, processes, stripped):
    debug_file = by_build_id(Path("/usr/lib/debug"), stripped)
    if not debug_file.exists():
        unavailable("python3-dbg, for the debug file of the system's python3")
    symbols = {}
    for address, name in re.findall(r"(?m)^(\w+) [tT] (.+)", tool("nm", debug_file)):
        symbols.setdefault(int(address, 16), []).append(name.lower())
    module, capture = Module(str(stripped), 1, build_id(stripped)), Synthetic()
    for address in symbols:
        capture.add([native("?", module, flags=UNNAMED, address=address)])
    capture.save(pyweft)
    assert pyweft.run("symbolize", env=WITHOUT_DEBUG_FILES).returncode == 0
    names = [sample.frames[0].name for sample in pyweft.capture().samples("--frames", "all")]
    recovered = {
        address: name
        for address, name in zip(symbols, names)
        if "+0x" not in name
        and "@" not in name
        and name != "?"
        and name.lower() not in symbols[address]
    }
    assert len(recovered) > 2000
    assert {"zlib.compress", "Pattern.match", "builtins.sorted", "list.__getitem__"} <= set(
        recovered.values()
    )

    live = json.loads(processes.run(stripped, "-S", "-c", LIVE_NAMES).stdout)
    wrong = {
        name: symbols[address]
        for address, name in recovered.items()
        if not agrees(name, symbols[address], live.get(str(address), []))
    }
    assert not wrong, str(wrong)


C_WORDS = {
    "getitem": "item|subscript",
    "setitem": "ass_item|setitem",
    "getattribute": "getattr",
    "del": "finalize",
    "buffer": "getbuf",
    "release_buffer": "releasebuf|relbuf",
}


def agrees(name, symbols, live_names):
    """Whether the debug symbol has the name's last word, or a live object has that name."""
    owner, _, last = name.rpartition(".")
    if last == "__new__":  # Argument Clinic names a constructor after its class
        return any(re.search(f"new|vectorcall|{owner.split('_')[-1].lower()}", s) for s in symbols)
    word = re.sub("^tp_", "", last).strip("_").lower()
    return last in live_names or any(re.search(C_WORDS.get(word, word), each) for each in symbols)


def test_the_demo_without_debug_files(pyweft, stripped):
    program = ROOT / "examples" / "orders.py"
    capture = pyweft.record(stripped, program, 1, env=WITHOUT_DEBUG_FILES)
    assert "+0x" not in capture.result.stderr + pyweft.output(
        "report", "--tree", "--min-percent", 0
    )
    assert "+0x" in pyweft.output("report", "--frames", "all")
    named = {"zlib.compress", "Pattern.match", "builtins.sum", "builtins.sorted"}
    assert named <= set(capture.functions())

    def leaves_python(sample):
        last = max(i for i, frame in enumerate(sample.frames) if frame.kind == "python")
        return sample.frames[last + 1 :]

    in_native = capture.samples("--frames", "all").within("process").where(leaves_python)
    with_name = capture.samples().within("process").where(leaves_python)
    assert with_name.weight_ns > 0.9 * in_native.weight_ns


def test_the_loops_of_a_stripped_numpy(pyweft, stripped):
    code = """if True:
        import numpy, time
        a, end = numpy.arange(1, 100_000), time.process_time() + 0.3
        while time.process_time() < end: numpy.gcd(a, 5040), a.cumsum()"""
    capture = pyweft.record(stripped, "-c", code, env=WITHOUT_DEBUG_FILES)
    assert next(iter(capture.functions())) == "numpy.gcd[int64]"
    stacks = {tuple(sample.names[:3]) for sample in capture.samples().within("numpy.add[int64]")}
    assert ("<module>", "ndarray.cumsum", "numpy.add[int64]") in stacks
