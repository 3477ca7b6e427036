"""Serves each function in HANDLERS of the module $SERVED: in Flask, in FastAPI or in Celery.

`work` is the route /work/TOKEN, or the task "work". If the module has a coroutine function
`work_async`, FastAPI's `async def` endpoint awaits that.
"""

import importlib
import inspect
import os

import pyweft

served = importlib.import_module(os.environ["SERVED"])


def ready():
    pass


HANDLERS = {handler.__name__: handler for handler in (ready, *served.HANDLERS)}


def run_to_end(handler):
    """A handler that is a generator is a streamed response in Flask only."""
    result = handler()
    return "".join(result) if inspect.isgenerator(result) else "done"


def flask_app():
    import flask

    def view(handler):
        def respond(token):
            result = handler()
            return result if inspect.isgenerator(result) else "done"

        return respond

    app = flask.Flask(__name__)
    for name, handler in HANDLERS.items():
        app.add_url_rule(f"/{name}/<token>", name, view(handler))
    return pyweft.wsgi(app)


def fastapi_app(endpoint):
    """Each route is in an application of its own, which is mounted."""
    import fastapi

    app = fastapi.FastAPI()
    for name, handler in HANDLERS.items():
        part = fastapi.FastAPI()
        part.get("/{token}")(endpoint(handler))
        app.mount(f"/{name}", part)
    return pyweft.asgi(app)


def async_app():
    def endpoint(handler):
        coroutine = getattr(served, f"{handler.__name__}_async", None)

        async def respond(token: str):
            return await coroutine() if coroutine else run_to_end(handler)

        return respond

    return fastapi_app(endpoint)


def pooled_app():
    return fastapi_app(lambda handler: lambda token: run_to_end(handler))


def celery_app():
    import celery

    def task(handler):
        def respond():
            return run_to_end(handler)

        return respond

    app = celery.Celery(broker=os.environ["BROKER"], backend=os.environ["BROKER"])
    app.conf.worker_prefetch_multiplier = 1
    for name, handler in HANDLERS.items():
        app.task(name=name)(task(handler))
    return pyweft.celery(app)


if "BROKER" in os.environ:
    app = celery_app()
