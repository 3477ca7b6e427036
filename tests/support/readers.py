"""Loads exports into programs that are not pyweft's."""

import ast
import base64
import json
import os
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from support import ROOT, need_command, unavailable
from support.processes import finish, wait_until

TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pyweft" / "tools"


def from_npm(path):
    found = TOOLS / "readers" / "node_modules" / path
    return found if found.exists() else unavailable(f"{path}; run scripts/install-npm")


def output(processes, *command, **keywords):
    result = processes.run(*command, **keywords)
    assert result.returncode == 0, result.stderr
    return result.stdout


def pprof(processes, path, *flags):
    return output(processes, need_command("go"), "tool", "pprof", "-symbolize=none", *flags, path)


def pprof_functions(processes, path, *flags):
    """Name to (flat, cumulative)."""
    text = pprof(processes, path, "-top", "-unit=ns", "-nodefraction=0", *flags)
    rows = re.findall(r"(?m)^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)$", text)
    return {re.sub(r" \((partial-)?inline\)$", "", n): (int(a), int(b)) for a, b, n in rows}


class Firefox:
    """The Firefox Profiler's own command line, which keeps a daemon while a file is loaded."""

    SESSION = ("--session", "test")

    def __init__(self, processes, path):
        program = from_npm("@firefox-devtools/profiler-cli/dist/profiler-cli.js")
        node = TOOLS / "node" / "bin" / "node"
        # Relative, because the path of a socket must be short.
        self._command = ["env", "PROFILER_CLI_SESSION_DIR=pq", node if node.exists() else "node"]
        self._command.append(program)
        self._processes, self._path = processes, path

    def __enter__(self):
        # In the foreground: its `load` allows a detached daemon only half a second to start.
        self._daemon = self._processes.start(*self._command, "--daemon", self._path, *self.SESSION)
        announced = self._processes.directory / "pq" / "test.json"

        def has_loaded():
            assert self._daemon.poll() is None, self._daemon.stderr.read()
            if not announced.exists():
                return False
            result = self._processes.run(*self._command, "status", *self.SESSION)
            assert result.returncode == 0 or "loading" in result.stderr, result.stderr
            return result.returncode == 0

        wait_until(has_loaded, f"the Firefox Profiler has loaded {self._path.name}")
        return self

    def __exit__(self, *exception):
        self._daemon.terminate()
        finish(self._daemon)

    def query(self, *words):
        return json.loads(output(self._processes, *self._command, *words, "--json", *self.SESSION))


def speedscope_rows(browser, path):
    """The Sandwich view of the profile that speedscope opens: name, self and total, as texts."""
    page = from_npm("speedscope/dist/release/index.html")
    loader = path.with_suffix(".js")
    data = json.dumps(base64.b64encode(path.read_bytes()).decode())
    loader.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, {data})")
    browser.open(page, f"#localProfilePath={loader}&view=sandwich")
    rows = "[...document.querySelectorAll('tr:has(td)')]"
    cells = f"{rows}.map(row => [...row.cells].map(cell => cell.innerText))"
    wait_until(lambda: browser.evaluate(cells), f"speedscope has loaded {path.name}")
    return [
        (name, own.split()[0], total.split()[0]) for total, own, name in browser.evaluate(cells)
    ]


def _parse_text_format(lines):
    message = defaultdict(list)
    for line in lines:
        if line.strip() == "}":
            break
        key, value = line.split(None, 1)
        assert not key[0].isdigit(), f"field {key} is not in the schema"
        if value == "{":
            value = _parse_text_format(lines)
        elif value[0] == '"':
            value = ast.literal_eval("b" + value).decode()
        elif value.lstrip("-").isdigit():
            value = int(value)
        message[key.rstrip(":")].append(value)
    return message


class Slice(NamedTuple):
    track: object  # a tid, or (tid, name) for a track below a thread
    stack: tuple
    start: int
    duration: int
    details: dict


def perfetto_packets(processes, path):
    command = [need_command("protoc"), "-I", ROOT / "tests" / "readers", "--decode=Trace"]
    with path.open("rb") as file:
        text = output(processes, *command, "perfetto.proto", stdin=file)
    return _parse_text_format(iter(text.splitlines()))["packet"]


def perfetto_slices(processes, path):
    """Decodes with protoc, and follows the rules for interning and nesting."""
    packets = perfetto_packets(processes, path)
    assert packets[0]["sequence_flags"] == [1]
    tables, tracks, stacks, latest, slices = defaultdict(dict), {}, defaultdict(list), {}, []
    for packet in packets:
        assert packet["trusted_packet_sequence_id"] == [1]
        for data in packet["interned_data"]:
            for table, entries in data.items():
                tables[table].update((entry["iid"][0], entry) for entry in entries)
        for track in packet["track_descriptor"]:
            parent = tracks[track["parent_uuid"][0]] if track["parent_uuid"] else None
            label = track["thread"][0]["tid"][0] if track["thread"] else (parent, *track["name"])
            tracks[track["uuid"][0]] = label
        for event in packet["track_event"]:
            (time,), (uuid,), (kind,) = packet["timestamp"], event["track_uuid"], event["type"]
            assert packet["sequence_flags"] == [2] and time >= latest.get(uuid, 0)
            latest[uuid], stack = time, stacks[uuid]
            if kind == "COUNTER":
                continue
            if kind != "SLICE_END":
                assert len(stack) < 512, "Perfetto would drop this slice, and honour its end"
                names = stack[-1].stack if stack else ()
                names += tuple(tables["event_names"][event["name_iid"][0]]["name"])
                stack.append(Slice(tracks[uuid], names, time, 0, {}))
            details = stack[-1].details
            for iid in event["category_iids"]:
                details["category"] = tables["event_categories"][iid]["name"][0]
            for iid in event["source_location_iid"]:
                place = tables["source_locations"][iid]
                details["source"] = (*place["file_name"], *place["line_number"])
            for note in event["debug_annotations"]:
                (name,) = note.pop("name")
                ((details[name],),) = note.values()
            if kind != "SLICE_BEGIN":
                begun = stack.pop()
                slices.append(begun._replace(duration=time - begun.start))
    assert not any(stacks.values())
    return slices


def slice_functions(slices):
    """Name to (self, total), from the slices that lie on threads."""
    own, total = Counter(), Counter()
    for piece in slices:
        if isinstance(piece.track, int):
            *callers, name = piece.stack
            weight = piece.details.get("weight_ns", piece.duration)
            own[name] += weight
            total[name] += 0 if name in callers else weight
            if callers:
                own[callers[-1]] -= weight
    return {name: (own[name], total[name]) for name in total}
