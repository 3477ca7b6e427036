"""Times a page in headless Chromium, through its DevTools pipe."""

from __future__ import annotations

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

from bench.harness import Failure, find_tool

FLAGS = [
    "--headless",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # the sandbox refuses to run as root
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
    "--window-size=1400,900",
]
SETTLE_SECONDS = 2
PATIENCE_SECONDS = 30
# The slower of a zoom and a filter, in milliseconds. The page draws before an event returns, and
# asking for a height then has the browser lay the tables out.
REDRAW = """Math.max(...[
    () => timeline.dispatchEvent(new KeyboardEvent('keydown', {key: '+'})),
    () => { hide.value = '_*'; hide.dispatchEvent(new Event('change')); },
].map(act => {
    const start = performance.now();
    act();
    document.body.offsetHeight;
    return performance.now() - start;
}))"""


class PageTimes(NamedTuple):
    """In seconds. Opening is from the start of the navigation until every panel is drawn."""

    opening: float
    redraw: float


def time_page(page: Path) -> PageTimes:
    script = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'  # the pipe is descriptors 3 and 4
    profile = f"--user-data-dir={page.parent / 'chromium'}"
    command = ["sh", "-c", script, "sh", find_tool("chromium"), profile, *FLAGS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
        session: dict[str, str] = {}

        def call(method: str, **params: object) -> Any:
            assert browser.stdin and browser.stdout
            request = {"id": 1, "method": method, "params": params, **session}
            browser.stdin.write(json.dumps(request).encode() + b"\0")
            browser.stdin.flush()
            while True:
                text = b""
                while (byte := browser.stdout.read(1)) != b"\0":
                    if not byte:
                        raise Failure("Chromium has exited")
                    text += byte
                if "id" in (reply := json.loads(text)):
                    return reply.get("result", {})

        target = call("Target.createTarget", url="about:blank")
        session.update(call("Target.attachToTarget", flatten=True, **target))
        time.sleep(SETTLE_SECONDS)
        call("Page.navigate", url=page.as_uri())
        shown = "performance.getEntriesByName('shown')[0]?.startTime"
        for _ in range(10 * PATIENCE_SECONDS):
            if ms := call("Runtime.evaluate", expression=shown).get("result", {}).get("value"):
                redraw_ms = call("Runtime.evaluate", expression=REDRAW)["result"]["value"]
                return PageTimes(ms / 1000, redraw_ms / 1000)
            time.sleep(0.1)
    raise Failure(f"{page.name} did not open")
