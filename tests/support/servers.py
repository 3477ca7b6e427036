"""Real servers on loopback, which run the functions of a workload as requests or as tasks.

    with operator(pyweft, "ordinary") as pyweft:
        server = Server(pyweft, "gthread", "shop", under=["record"])
        server.call("heavy", "light")  # at once
        server.stop()
        pyweft.capture().topic("--by", "span")

The workload lists its functions in HANDLERS: see tests/workloads/serving.py.
"""

import contextlib
import http.client
import importlib.machinery
import json
import shutil
import signal
import socket
import threading
from concurrent.futures import Future

from support import ROOT, need_command, unavailable, workload
from support.interpreters import SYSTEM
from support.processes import PATIENCE_SECONDS, children, environment, wait_until
from support.users import need_root, ordinary_user

GUNICORN = "gunicorn --bind fd://{fd} --workers {workers} --graceful-timeout 1"
UVICORN = "uvicorn --fd {fd} --factory --no-access-log"
CELERY = "celery --app serving worker --without-gossip --without-mingle --without-heartbeat"
SERVERS = {
    "sync": f"{GUNICORN} serving:flask_app()",
    "gthread": f"{GUNICORN} --threads 4 serving:flask_app()",
    "gevent": f"{GUNICORN} --worker-class gevent serving:flask_app()",
    "asyncio": f"{UVICORN} --loop asyncio serving:async_app",
    "uvloop": f"{UVICORN} --loop uvloop serving:async_app",
    "pooled": f"{UVICORN} --loop uvloop serving:pooled_app",  # FastAPI's `def` endpoints
    "celery": f"{CELERY} --concurrency {{workers}}",
    "celery-threads": f"{CELERY} --pool threads --concurrency 4",
}
USERS = ["root", "ordinary"]
TOKEN = "hunter2"  # in each URL, and in no span's name


@contextlib.contextmanager
def operator(pyweft, user):
    """Gives the `Pyweft` of one of USERS. A server that is started with it is that user's too."""
    if user == "root":
        need_root()
        yield pyweft
    else:
        with ordinary_user(pyweft.path) as theirs:
            yield theirs


class Server:
    """It has answered one call, of `ready`. `under` is a pyweft command to launch it with."""

    def __init__(self, pyweft, kind, module, under=(), workers=1, **variables):
        self.kind, self._directory = kind, pyweft.directory
        self._is_celery, self._is_launched = kind.startswith("celery"), bool(under)
        program = SERVERS[kind].split()[0]
        if not importlib.machinery.PathFinder.find_spec(program):
            unavailable(program)
        # The checkout may be closed to other users.
        package = pyweft.directory / "site-packages"
        shutil.copytree(ROOT / "python", package, dirs_exist_ok=True)
        for name in ("serving", "common", module):
            shutil.copy(workload(name), pyweft.directory)
        variables.update(PYTHONPATH=f"{package}:{pyweft.directory}", SERVED=module)
        if self._is_celery:
            variables["BROKER"] = self._start_redis(pyweft.processes)
        with socket.create_server(("127.0.0.1", 0)) as listener, self._log().open("w") as log:
            self.port = listener.getsockname()[1]
            words = SERVERS[kind].format(fd=listener.fileno(), workers=workers).split()
            self.process = pyweft.processes.start(
                *([pyweft.path, *under, "--"] if under else []),
                *(SYSTEM["system"], "-m", *words),
                env=environment(**variables),
                pass_fds=[listener.fileno()],
                stdout=log,
                stderr=log,
            )
        self.call("ready")

    def _log(self):
        return self._directory / f"{self.kind}.log"

    def _start_redis(self, processes):
        import celery
        import redis

        path = self._directory / "redis.sock"
        processes.start(
            *(need_command("redis-server"), "--port", 0, "--save", "", "--unixsocket", path)
        )
        wait_until(path.exists, "Redis listens")
        url = f"redis+socket://{path}"
        self._client = celery.Celery(broker=url, set_as_current=False)
        self._redis = redis.Redis(unix_socket_path=str(path))
        return url

    @property
    def pid(self):
        """The server's first process: gunicorn's master, or Celery's."""
        if not self._is_launched:
            return self.process.pid
        (pid,) = (pid for pid in children(self.process.pid) if not _is_helper(pid))
        return pid

    @property
    def workers(self):
        """The processes that run the handlers."""
        return sorted(children(self.pid)) or [self.pid]

    def span(self, handler):
        """The name of that handler's spans."""
        if self._is_celery:
            return handler
        return f"GET /{handler}/" + ("<token>" if "flask" in SERVERS[self.kind] else "{token}")

    def _get(self, handler):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        with contextlib.closing(connection):
            try:
                connection.request("GET", f"/{handler}/{TOKEN}?key={TOKEN}")
                response = connection.getresponse()
                response.read()
            except (OSError, http.client.HTTPException):
                return 0
            return response.status

    def _await_task(self, task_id):
        """A result object would talk to Redis when it is collected, long after that has gone."""
        with contextlib.suppress(Exception):  # Redis has gone, at the end of a test
            key = f"celery-task-meta-{task_id}"
            result = wait_until(lambda: self._redis.get(key), "the task has ended")
            return 200 if json.loads(result)["status"] == "SUCCESS" else 500
        return 0

    def send(self, handler):
        """Does not wait. The future gives an HTTP status, also for a task, or 0 for no answer."""
        task = self._client.send_task(handler).id if self._is_celery else None
        future = Future()

        def wait():
            future.set_result(self._await_task(task) if task else self._get(handler))

        threading.Thread(target=wait, daemon=True).start()
        return future

    def call(self, *handlers):
        """Calls them all at once, and waits until each has succeeded."""
        futures = [self.send(handler) for handler in handlers]
        assert {future.result() for future in futures} == {200}, self._log().read_text()

    def stop(self):
        """Returns what it has printed, along with the command that it was launched under."""
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(PATIENCE_SECONDS)
        return self._log().read_text()


def _is_helper(pid):
    with open(f"/proc/{pid}/comm") as name:
        return "weft" in name.read()
