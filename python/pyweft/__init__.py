"""Profiles and traces regions of a Python program, and reads captures, with the pyweft command."""

from __future__ import annotations

from typing import Any

from pyweft._capture import Allocation, Call, Capture, Event, Frame, Sample, Value, load
from pyweft._command import Error
from pyweft._integrations import celery, span_processor
from pyweft._marks import mark
from pyweft._region import Region, record, trace
from pyweft._spans import span
from pyweft._web import asgi, wsgi

__all__ = [
    "Allocation",
    "Call",
    "Capture",
    "Error",
    "Event",
    "Frame",
    "Region",
    "Sample",
    "Value",
    "asgi",
    "celery",
    "load",
    "mark",
    "record",
    "span",
    "span_processor",
    "trace",
    "wsgi",
]


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext pyweft`, which adds the magics `%%pyweft` and `%pyweft`."""
    from pyweft._magic import register

    register(shell)
