"""Spans for Celery's tasks and for OpenTelemetry's traces. Neither is imported until it is used."""

from __future__ import annotations

import importlib
import weakref
from typing import Any, TypeVar

from pyweft._spans import abandon, span

_App = TypeVar("_App")


def celery(app: _App) -> _App:
    """Makes a span of each task that a Celery application runs, named as the task is."""
    signals = importlib.import_module("celery.signals")

    # A task's `request` is that of the run under way in this thread or greenlet.
    def begin(task: Any, **others: object) -> None:
        if task.app is app:
            task.request.pyweft_span = block = span(task.name)
            block.__enter__()

    def end(task: Any, **others: object) -> None:
        block = vars(task.request).pop("pyweft_span", None)
        if block:
            block.__exit__()

    signals.task_prerun.connect(begin, weak=False, dispatch_uid=f"pyweft-{id(app)}")
    signals.task_postrun.connect(end, weak=False, dispatch_uid="pyweft")
    return app


class _Processor:
    """A span's children are left out, since nothing tells a processor which of them is running."""

    def __init__(self) -> None:
        self._open: dict[int, tuple[span, object]] = {}

    def on_start(self, started: Any, parent_context: object = None) -> None:
        if started.parent is None or started.parent.is_remote:
            ids = started.context
            block = span(
                started.name, trace_id=f"{ids.trace_id:032x}", span_id=f"{ids.span_id:016x}"
            )

            def forget(reference: object) -> None:  # it was never ended
                self._open.pop(ids.span_id, None)
                abandon(block)

            self._open[ids.span_id] = block, weakref.ref(started, forget)
            block.__enter__()

    def on_end(self, ended: Any) -> None:
        block, _ = self._open.pop(ended.context.span_id, (None, None))
        if block:
            block.__exit__()


def span_processor() -> Any:
    """For an OpenTelemetry `TracerProvider`: labels samples with the trace that they belong to."""
    base = importlib.import_module("opentelemetry.sdk.trace").SpanProcessor
    return type("SpanProcessor", (_Processor, base), {})()
