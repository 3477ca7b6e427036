"""Spans, and telling the recorders which one each thread is in.

The current span is a context variable, so each thread, asyncio task and greenlet has its own. A
recorder sees only threads, so it is told whenever a thread goes from one span to another: as a span
begins or ends, and at each switch between tasks or greenlets. Switches are followed only from the
first span that is recorded.

A recorder that attaches later reads the open spans from the contexts, so the variable is set even
while nobody listens. To keep that cheap, a frequent name's spans then note only their start.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import os
import sys
import types
from time import monotonic_ns
from typing import Any, Awaitable, Callable, ContextManager, Generator, TypeVar, cast

from pyweft._link import LABELS, LAST_SPAN, SPAN
from pyweft._marks import encode, recorders

_Function = TypeVar("_Function", bound=Callable[..., Any])

# A capture has room for 32 labels, and a message for 8 kB.
_DEPTH_LIMIT, _LABELS_LIMIT, _TEXT_LIMIT, _MESSAGE_LIMIT = 12, 16, 200, 8000
_TEMPLATE_LIMIT = 1024
_INSIDE = b"pyweft.inside\0%d %s\0"
_PLAIN_TYPES = (str, int, float, bool, type(None))
_NO_LABELS: dict[str, object] = {}


class _Entered:
    """One time that a span was entered.

    pyweft reads `end_ns`, `message`, `parent` and `start_ns` from outside.
    """

    __slots__ = ("end_ns", "labels", "message", "name", "others", "parent", "start_ns", "thread")

    name: bytes
    start_ns: int
    parent: _Entered | None
    labels: dict[str, object]
    message: bytes
    end_ns: int  # 0 until it is over
    thread: int  # that entered it
    others: tuple[int, ...]  # the other threads that it has labelled


_templates: dict[str, tuple[bytes, bytes]] = {}


def _add_template(label: str) -> tuple[bytes, bytes]:
    """A span's name, and the format of its labels, which takes its start."""
    if len(_templates) >= _TEMPLATE_LIMIT:
        _templates.clear()
    name = encode(label)
    text = name.replace(b"\0", b" ").replace(b"%", b"%%")
    found = _templates[label] = name, b"span\0%s\0pyweft.inside\0%%d %s\0" % (text, text)
    return found


def _text(value: object) -> str:
    try:
        return f"{value!s:.{_TEXT_LIMIT}}".replace("\0", " ")
    except Exception:  # a recording must not make the program fail
        return f"<{type(value).__name__}>"


def _keywords(labels: dict[str, object], is_heard: bool) -> bytes:
    """While nobody listens, no `__str__` of the program's is run. It might query a database."""
    texts = [
        _text(part)
        for key, value in list(labels.items())[:_LABELS_LIMIT]
        if key != "span" and (is_heard or type(value) in _PLAIN_TYPES)
        for part in (key, value)
    ]
    return "\0".join([*texts, ""]).encode(errors="surrogatepass")


def _complete(entered: _Entered, is_heard: bool) -> None:
    """Adds the keywords and the spans around it: past the limit on depth, the outermost ones."""
    key, name, inside = entered.message.split(b"\0", 2)
    around, labels, outer = [], entered.labels, entered.parent
    while outer:
        around.append(outer)
        labels = {**outer.labels, **labels} if outer.labels else labels
        # Tasks that each start the next would otherwise make an endless chain of ended spans.
        outer.parent = _innermost(outer.parent)
        outer = outer.parent
    for outer in around[1 - _DEPTH_LIMIT :]:
        inside = _INSIDE % (outer.start_ns, outer.name.replace(b"\0", b" ")) + inside
    keywords = _keywords(labels, is_heard) if labels else b""
    entered.message = (b"%s\0%s\0%s%s" % (key, name, inside, keywords))[:_MESSAGE_LIMIT]


_current: contextvars.ContextVar[_Entered | None] = contextvars.ContextVar("span", default=None)
_announced: dict[int, _Entered] = {}  # by thread, unless it is outside all spans
_stepping: set[int] = set()  # the threads that are inside a step of _follow_steps


def _leave_parents_spans() -> None:
    """A worker never learns that the span in which it was forked has ended."""
    _announced.clear()
    if _current.get():
        _current.set(None)


os.register_at_fork(after_in_child=_leave_parents_spans)


def _innermost(entered: _Entered | None) -> _Entered | None:
    """A task may outlive the span in which it was made."""
    while entered and entered.end_ns:
        entered = entered.parent
    return entered


def _announce(entered: _Entered | None, thread: int = 0) -> None:
    entered, thread = _innermost(entered), thread or recorders.thread.id
    if entered is _announced.get(thread):
        return
    if entered:
        _announced[thread] = entered
        if thread != entered.thread and thread not in entered.others:
            entered.others += (thread,)
    else:
        _announced.pop(thread, None)
    recorders.send(LABELS, entered.message if entered else b"", monotonic_ns(), 0, thread)


def _is_standard(loop: object) -> bool:
    return isinstance(loop, sys.modules["asyncio"].BaseEventLoop)


def _announce_current() -> None:
    """On a loop whose switches cannot be seen, a label would go on to cover other tasks."""
    loop = _libraries.running_loop()
    is_followed = not loop or _is_standard(loop) or recorders.thread.id in _stepping
    _announce(_current.get() if is_followed else None)


class _TaskSwitches:
    """Every step of a task, and every callback, of asyncio's own loops goes through Handle._run."""

    def __init__(self) -> None:
        self._is_following = False

    def follow(self, loop: Any) -> None:
        if self._is_following:
            return
        self._is_following = True
        handle_type = sys.modules["asyncio"].Handle
        run = handle_type._run

        def run_in_span(handle: Any) -> None:
            _announce(handle._context.get(_current))
            try:
                run(handle)
            finally:
                _announce(_current.get())
                if handle_type._run is run_in_span and not recorders.are_listening(monotonic_ns()):
                    handle_type._run = run
                    self._is_following = False

        handle_type._run = run_in_span
        loop.call_soon(int)  # the step that is under way will end unseen, so one has to follow it


class _GreenletSwitches:
    """A thread's trace function for greenlet, which calls it in the greenlet that goes on."""

    def __init__(self, greenlet: Any) -> None:
        self._greenlet = greenlet
        self._previous = greenlet.settrace(self)

    def __call__(self, event: str, arguments: object) -> None:
        _announce_current()
        if self._greenlet.gettrace() is self and not recorders.are_listening(monotonic_ns()):
            self._greenlet.settrace(self._previous)
        if self._previous:
            self._previous(event, arguments)


class _TrioSwitches:
    """An instrument of Trio's, which calls it around each step of a task."""

    def before_task_step(self, task: Any) -> None:
        _announce(task.context.get(_current))

    def after_task_step(self, task: Any) -> None:
        _announce(_current.get())
        if not recorders.are_listening(monotonic_ns()):
            _libraries.trio.remove_instrument(self)


def _call_in_span(
    entered: _Entered, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
) -> Any:
    token = _current.set(entered)
    _announce(entered)
    try:
        return function(*arguments, **keywords)
    finally:
        _current.reset(token)
        _announce(None)


def _is_interpreter_pool(executor: object) -> bool:
    """It is a ThreadPoolExecutor, but its work is copied to another interpreter."""
    module = sys.modules.get("concurrent.futures.interpreter")
    return isinstance(executor, getattr(module, "InterpreterPoolExecutor", ()))


class _HandOver:
    """Wraps a function whose argument at `position` is work for a thread pool."""

    def __init__(self, position: int) -> None:
        self._position = position
        self.is_following = False

    def follow(self, owner: Any, name: str) -> None:
        self.is_following = True
        hand_over, position = getattr(owner, name), self._position

        @functools.wraps(hand_over)
        def hand_over_in_span(*arguments: Any, **keywords: Any) -> Any:
            entered = _innermost(_current.get())
            if getattr(owner, name) is hand_over_in_span and not is_recorded():
                setattr(owner, name, hand_over)
                self.is_following = False
                _libraries.module_count = 0
            elif entered and len(arguments) > position and not _is_interpreter_pool(arguments[0]):
                work = functools.partial(_call_in_span, entered, arguments[position])
                arguments = (*arguments[:position], work, *arguments[position + 1 :])
            return hand_over(*arguments, **keywords)

        setattr(owner, name, hand_over_in_span)


_task_switches, _trio_switches = _TaskSwitches(), _TrioSwitches()
_executors, _anyio_threads = _HandOver(1), _HandOver(0)


class _Libraries:
    """Those that switch between spans, as far as the program has imported them."""

    __slots__ = ("greenlet", "may_switch", "module_count", "running_loop", "trio")

    def __init__(self) -> None:
        self.module_count = 0  # at the last look
        self.running_loop: Callable[[], Any] = type(None)
        self.greenlet: Any = None
        self.trio: Any = None  # its module `lowlevel`
        self.may_switch = False

    def runs_trio(self) -> bool:
        try:
            return bool(self.trio and self.trio.current_trio_token())
        except RuntimeError:
            return False

    def look(self) -> None:
        modules = sys.modules
        self.running_loop = getattr(modules.get("asyncio"), "_get_running_loop", type(None))
        self.greenlet = (
            modules.get("greenlet") if hasattr(modules.get("greenlet"), "gettrace") else None
        )
        self.trio = getattr(modules.get("trio"), "lowlevel", None)
        self.may_switch = "asyncio" in modules or "greenlet" in modules or "trio" in modules
        if not _executors.is_following and "concurrent.futures" in modules:
            # The class is imported at its first use, which fails while Python shuts down.
            with contextlib.suppress(AttributeError, RuntimeError):
                _executors.follow(modules["concurrent.futures"].ThreadPoolExecutor, "submit")
        if not _anyio_threads.is_following and hasattr(modules.get("anyio.to_thread"), "run_sync"):
            _anyio_threads.follow(modules["anyio.to_thread"], "run_sync")
        self.module_count = len(modules)


_libraries = _Libraries()


def _follow_switches() -> None:
    loop, greenlet = _libraries.running_loop(), _libraries.greenlet
    if loop and _is_standard(loop):
        _task_switches.follow(loop)
    if greenlet and not isinstance(greenlet.gettrace(), _GreenletSwitches):
        _GreenletSwitches(greenlet)
    if not loop and _libraries.runs_trio():
        _libraries.trio.add_instrument(_trio_switches)


def _follow_steps(steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Runs a generator, whose spans hold only while it runs. That works on any event loop."""
    inside = _current.get()
    resume: Callable[[Any], Any] = steps.send
    given: Any = None
    while True:
        outside, thread = _current.get(), recorders.thread.id
        is_outermost = thread not in _stepping
        _stepping.add(thread)
        _current.set(inside)
        _announce(inside)
        try:
            item = resume(given)
        except StopIteration as stop:
            return stop.value
        finally:
            inside, given = _current.get(), None
            _current.set(outside)
            if is_outermost:
                _stepping.discard(thread)
            _announce_current()
        try:
            resume, given = steps.send, (yield item)
        except BaseException as error:
            resume, given = steps.throw, error


@types.coroutine
def _follow_coroutine(coroutine: Any) -> Generator[Any, Any, Any]:
    return (yield from _follow_steps(coroutine))


def is_recorded() -> bool:
    return recorders.are_listening(monotonic_ns())


class _Timed:
    """For steps that are not followed, and share their context with other work: gives no labels."""

    def __init__(self, block: span) -> None:
        self._name = block._name

    def __enter__(self) -> None:
        self._start_ns = monotonic_ns()

    def __exit__(self, *exception: object) -> None:
        _send_span(encode(self._name), self._start_ns, monotonic_ns())


def _has_context_for_each_task() -> bool:
    running_loop = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return bool(running_loop and running_loop()) or "trio" in sys.modules


def await_in(block: span, awaitable: Awaitable[Any]) -> Awaitable[Any]:
    async def wait(manager: ContextManager[None]) -> Any:
        with manager:
            return await awaitable

    if is_recorded():
        return _follow_coroutine(wait(block))
    return wait(block) if _has_context_for_each_task() else wait(_Timed(block))


def abandon(block: span) -> None:
    """Ends the labels of a span that was never left. It is safe in a finalizer."""
    for entered in block._entries:
        entered.end_ns, entered.labels = monotonic_ns(), _NO_LABELS
        _withdraw(entered)


def _send_span(name: bytes, start_ns: int, end_ns: int) -> None:
    if recorders.are_listening(end_ns):
        recorders.send(SPAN, name, start_ns, end_ns - start_ns, recorders.thread.id)


def _withdraw(entered: _Entered) -> None:
    """Takes the labels of a span that is over from the other threads that still have them."""
    for thread in (entered.thread, *entered.others):
        if _announced.get(thread) is entered:
            _announce(entered, thread)


class span:
    """Names a `with` block, or each call of a decorated function, and labels what happens in it."""

    # `make bench` holds these methods to a budget, so their usual paths make few calls.

    __slots__ = ("_entries", "_labels", "_name", "_start_ns")

    def __init__(self, label: str, **labels: object) -> None:
        self._name = label
        self._labels = labels
        self._entries: list[_Entered] = []
        self._start_ns = 0  # of an entry that has no _Entered

    def __enter__(self) -> None:
        now_ns = monotonic_ns()
        if (
            now_ns < recorders.quiet_until_ns
            and self._name in recorders.frequent
            and not (self._start_ns or self._entries)
        ):
            self._start_ns = now_ns
            return
        label, is_heard = str(self._name), True
        if now_ns >= recorders.next_search_ns or not recorders.links:
            _libraries.module_count = 0  # an import may have been under way at the last look
            is_heard = recorders.are_listening(now_ns)
        if not is_heard:
            recorders.count_unheard(label)
        elif len(sys.modules) != _libraries.module_count:
            _libraries.look()

        entered = _Entered()
        entered.name, template = _templates.get(label) or _add_template(label)
        entered.start_ns = now_ns
        entered.message = template % now_ns
        entered.labels = self._labels
        entered.end_ns = 0
        entered.thread = thread = recorders.thread.id
        entered.others = ()
        parent = _current.get()
        while parent and parent.end_ns:
            parent = parent.parent
        entered.parent = parent
        if parent or entered.labels:
            _complete(entered, is_heard)

        self._entries.append(entered)
        _current.set(entered)
        if not is_heard:
            return
        if _libraries.may_switch and (
            _libraries.greenlet or _libraries.running_loop() or _libraries.runs_trio()
        ):
            _follow_switches()
            _announce_current()
        else:
            _announced[thread] = entered
            recorders.send(LABELS, entered.message, now_ns, 0, thread)

    def __exit__(self, kind: object = None, error: object = None, traceback: object = None) -> None:
        now_ns = monotonic_ns()
        if now_ns < recorders.quiet_until_ns and not self._entries:
            self._start_ns = 0
            return
        current: Any = _current.get()
        while current and current.end_ns:
            current = current.parent
        entered = current
        try:  # threads and tasks may share one object, and leave it in any order
            self._entries.remove(current)
        except ValueError:
            if self._start_ns or not self._entries:
                start_ns, self._start_ns = self._start_ns or now_ns, 0
                _send_span(encode(self._name), start_ns, now_ns)
                return
            entered = self._entries.pop()

        entered.end_ns = now_ns
        entered.labels = _NO_LABELS  # a context may keep it for long
        thread, start_ns = recorders.thread.id, entered.start_ns
        if entered is current and not entered.parent and _announced.get(thread) is entered:
            _announced.pop(thread, None)  # `_current` may keep a span that is over
            if now_ns >= recorders.next_search_ns:
                recorders.are_listening(now_ns)
            recorders.send(LAST_SPAN, entered.name, start_ns, now_ns - start_ns, thread)
        else:
            if recorders.are_listening(now_ns):  # perhaps only since this span began
                if len(sys.modules) != _libraries.module_count:
                    _libraries.look()
                _follow_switches()
                _announced[thread] = entered  # as it is for a recorder that has read the context
                _announce_current()
                recorders.send(SPAN, entered.name, start_ns, now_ns - start_ns, thread)
            else:
                _announced.pop(thread, None)
            _current.set(_innermost(current))  # only now, since pyweft may be reading the context
        if entered.others or entered.thread != thread:
            _withdraw(entered)

    def __call__(self, function: _Function) -> _Function:
        """A coroutine's or a generator's span lasts until that has finished."""
        import inspect

        if inspect.isasyncgenfunction(function):
            raise TypeError("span cannot decorate an asynchronous generator; use `with` inside it")

        def call(*arguments: Any, **keywords: Any) -> Any:
            with span(self._name, **self._labels):
                return function(*arguments, **keywords)

        def generate_in_span(*arguments: Any, **keywords: Any) -> Any:
            with span(self._name, **self._labels):
                return (yield from function(*arguments, **keywords))

        def generate(*arguments: Any, **keywords: Any) -> Any:
            if is_recorded():
                return (yield from _follow_steps(generate_in_span(*arguments, **keywords)))
            with _Timed(self):
                return (yield from function(*arguments, **keywords))

        async def wait(*arguments: Any, **keywords: Any) -> Any:
            return await await_in(
                span(self._name, **self._labels), function(*arguments, **keywords)
            )

        wrapper: Callable[..., Any] = generate if inspect.isgeneratorfunction(function) else call
        wrapper = wait if inspect.iscoroutinefunction(function) else wrapper
        return cast(_Function, functools.wraps(function)(wrapper))
