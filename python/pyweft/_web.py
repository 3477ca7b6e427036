"""Middleware that makes a span of each request.

A span is named by its route and never by its URL, which may hold secrets and has no bound on its
variety. The name is needed before the application has routed the request, so the framework's router
is asked once more. That is done even while nobody listens, within a budget, since a recorder may
attach to find out which request hangs.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from time import monotonic_ns
from typing import Any, Callable, Dict, Iterable, Iterator, Optional

from pyweft._marks import recorders
from pyweft._spans import abandon, await_in, span

_Request = Dict[str, Any]  # WSGI's environ, or ASGI's scope
_Router = Callable[[_Request], Optional[str]]

_METHODS = {"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"}
_MIDDLEWARE_LIMIT = 16
_UNHEARD_SHARE = 100  # one part in this many of the time may go to names that nobody hears
_SPAN_COST_NS, _COST_LIMIT_NS = 5_000, 2_000_000
_SAVINGS_NS = 5_000_000_000  # the time whose share a burst of requests may use


def _flask_route(app: Any, environ: _Request) -> str:
    adapter = app.url_map.bind_to_environ(environ, server_name=app.config["SERVER_NAME"])
    return str(adapter.match(return_rule=True)[0].rule)


def _django_route(request: _Request) -> str:
    if "PATH_INFO" in request:
        path = request["PATH_INFO"].encode("latin-1").decode()
    else:
        path, root = request["path"], request.get("root_path", "")
        path = path[len(root) :] if path.startswith(root) else path
    return f"/{sys.modules['django.urls'].resolve(path).route}"


def _starlette_route(app: Any, scope: _Request) -> str | None:
    for route in getattr(app, "routes", ()):
        match, changes = route.matches(scope)
        if match.name == "FULL":
            rest = _starlette_route(route, {**scope, **changes})
            return str(getattr(route, "path", "")) + (rest or "")
    return None


def _find_router(app: Any) -> _Router:
    """Looks through bound methods, and middleware that keeps what it wraps by a usual name."""
    for _ in range(_MIDDLEWARE_LIMIT):
        app = getattr(app, "__self__", app)
        if hasattr(app, "url_map"):
            return functools.partial(_flask_route, app)
        if hasattr(app, "routes"):
            return functools.partial(_starlette_route, app)
        if any(base.__module__.startswith("django.") for base in type(app).__mro__):
            return _django_route
        app = getattr(app, "app", None) or getattr(app, "application", None)
    return lambda request: None


class _Namer:
    def __init__(self, router: _Router) -> None:
        self._router = router
        self._paid_ns = 0  # when the budget will have made up for the names so far

    def name(self, method: str, request: _Request) -> str | None:
        """None if nobody listens, and the budget is spent."""
        now_ns = monotonic_ns()
        if not recorders.are_listening(now_ns) and now_ns < self._paid_ns:
            return None
        method, route = method if method in _METHODS else "HTTP", None
        with contextlib.suppress(Exception):  # routers raise for a path that they do not know
            route = self._router(request)
        # A wait for the GIL or a first import can take any time, which is not the usual cost.
        cost_ns = min(monotonic_ns() - now_ns, _COST_LIMIT_NS) + _SPAN_COST_NS
        if not recorders.links:
            self._paid_ns = max(self._paid_ns, now_ns - _SAVINGS_NS) + cost_ns * _UNHEARD_SHARE
        return f"{method} {route}" if route else method


class _Body:
    """A response that is still being made. The server closes it once that has been sent."""

    def __init__(self, chunks: Iterable[bytes], ending: contextlib.ExitStack, block: span) -> None:
        self._chunks, self._block = chunks, block
        if hasattr(chunks, "close"):
            ending.callback(chunks.close)
        self.close = ending.close

    def __iter__(self) -> Iterator[bytes]:
        """A generator, which keeps this object alive for a caller that holds only the iterator."""
        for chunk in self._chunks:  # noqa: UP028, since `yield from` would close it too
            yield chunk

    def __del__(self) -> None:
        abandon(self._block)  # some middleware and test clients never close a response


def wsgi(app: Callable[..., Any], route: _Router | None = None) -> Callable[..., Any]:
    """Wraps a WSGI application. `route` gives the route of an environ, for another framework."""
    namer = _Namer(route or _find_router(app))

    def serve(environ: _Request, start_response: Any) -> Any:
        name = namer.name(environ.get("REQUEST_METHOD", ""), environ)
        if not name:
            return app(environ, start_response)
        with contextlib.ExitStack() as ending:
            block = span(name)
            ending.enter_context(block)
            body = app(environ, start_response)
            # Servers know these by their type: they count the one, and use sendfile for the other.
            if hasattr(body, "__len__") or type(body) is environ.get("wsgi.file_wrapper"):
                return body
            return _Body(body, ending.pop_all(), block)

    return serve


def asgi(app: Callable[..., Any], route: _Router | None = None) -> Callable[..., Any]:
    """Wraps an ASGI application. `route` gives the route of a scope, for another framework."""
    namer = _Namer(route or _find_router(app))

    async def serve(scope: _Request, receive: Any, send: Any) -> Any:
        name = scope["type"] == "http" and namer.name(scope["method"], scope)
        if not name:
            return await app(scope, receive, send)
        return await await_in(span(name), app(scope, receive, send))

    return serve
