"""Drives headless browsers, with real mouse and keyboard input."""

import base64
import json
import os
import socket
import subprocess

from support import need_command
from support.processes import environment, wait_until

FLAGS = [
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # the sandbox refuses to run as root
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
    # Each of these would start another process for every page.
    "--disable-site-isolation-trials",
    "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess",
    "--window-size=1400,720",
]
COMPLAINTS = ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"]


class Driver:
    """What is the same in every browser."""

    _visits = 0

    def open(self, path, fragment=""):
        self._visits += 1  # an address that differs only in its fragment would not be loaded anew
        self.navigate(f"{path.as_uri()}?{self._visits}{fragment}")
        loaded = f"location.search == '?{self._visits}' && document.readyState == 'complete'"
        wait_until(lambda: self.evaluate(loaded), f"{path} has loaded")

    def bounds(self, element):
        """Of the element that a JavaScript expression gives."""
        return self.evaluate(f"{element}.getBoundingClientRect().toJSON()")

    def click(self, element):
        box = self.bounds(element)
        point = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.drag(point, point)


class Browser(Driver):
    """Chromium, through its DevTools pipe."""

    def __init__(self, processes, gpu="--disable-gpu"):
        chromium = need_command("chromium-headless-shell")  # a quarter of the whole browser's work
        # The pipe is descriptors 3 and 4.
        script = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        profile = f"--user-data-dir={processes.directory / 'chromium'}"
        self._process = processes.start("sh", "-c", script, "sh", chromium, profile, gpu, *FLAGS)
        self._count = 0
        self._session = {}
        self.errors = []
        self.requests = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        text = []
        while (character := self._process.stdout.read(1)) != "\0":
            assert character, "Chromium has exited"
            text.append(character)
        return json.loads("".join(text))

    def call(self, method, **params):
        self._count += 1
        request = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request) + "\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._count:
            if message.get("method") in COMPLAINTS:
                self.errors.append(message["params"])
            elif message.get("method") == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
        assert "result" in message, message
        return message["result"]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def navigate(self, url):
        self.call("Page.navigate", url=url)

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def hover(self, point):
        self.mouse("mouseMoved", *point)

    def drag(self, start, end):
        self.hover(start)
        self.mouse("mousePressed", *start, button="left", clickCount=1)
        if end != start:
            self.mouse("mouseMoved", *end, button="left")
        self.mouse("mouseReleased", *end, button="left", clickCount=1)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def press(self, *keys):
        for key in keys:
            text = key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)


FIREFOX_PREFERENCES = {
    "marionette.port": 0,  # any that is free
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "browser.newtabpage.enabled": False,
}
WEBDRIVER_KEYS = {
    "Enter": "\ue006",
    "Escape": "\ue00c",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}


class FirefoxBrowser(Driver):
    """Through Marionette, on the loopback interface. It does not collect errors or requests."""

    errors = requests = ()

    def __init__(self, processes):
        profile = processes.directory / "firefox"
        profile.mkdir()
        lines = [f'user_pref("{k}", {json.dumps(v)});' for k, v in FIREFOX_PREFERENCES.items()]
        (profile / "user.js").write_text("\n".join(lines))
        command = [need_command("firefox-esr"), "--headless", "--marionette", "--profile", profile]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes.start(*command, env=environment(HOME=profile), **quiet)
        port = profile / "MarionetteActivePort"
        wait_until(lambda: port.exists() and port.read_text(), "Firefox listens")
        with socket.create_connection(("127.0.0.1", int(port.read_text()))) as connection:
            self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession")
        self.call("SetWindowRect", width=1400, height=900)

    def _receive(self):
        size = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox has exited"
            size += byte
        return json.loads(self._stream.read(int(size)))

    def call(self, command, **parameters):
        request = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(request), request))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def navigate(self, url):
        self.call("Navigate", url=url)

    def _perform(self, kind, *actions):
        self.call("PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    @staticmethod
    def _move(point):
        return {"type": "pointerMove", "x": round(point[0]), "y": round(point[1])}

    def hover(self, point):
        self._perform("pointer", self._move(point))

    def drag(self, start, end):
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform("pointer", self._move(start), down, self._move(end), up)

    def press(self, *keys):
        values = [WEBDRIVER_KEYS.get(key, key) for key in keys]
        steps = ({"type": step, "value": v} for v in values for step in ("keyDown", "keyUp"))
        self._perform("key", *steps)
