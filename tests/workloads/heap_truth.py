"""Usage: heap_truth.py builtins|django|pandas. Fills a heap, says `ready`, and then checks it.

A line of input names a file from `pyweft heap --objects`. The answer is a JSON object that lists
how that differs from gc.get_objects, sys.getsizeof and gc.get_referents.
"""

import array
import collections
import functools
import gc
import json
import os
import sys
import types

HEAP_TYPE = 1 << 9
KNOWN_SIZES = {
    *("object", "type", "int", "str", "bytes", "bytearray", "tuple", "list", "dict", "set"),
    *("frozenset", "code", "frame", "generator", "coroutine", "async_generator"),
    *("OrderedDict", "deque", "array", "ndarray"),
}


def use_builtins():
    import contextvars
    import datetime
    import decimal
    import re
    import weakref

    class Plain:
        def __init__(self):
            self.first, self.second = [1.5], "é" * 300

    class Slotted:
        __slots__ = ("first", "unset")

    def generate(argument):
        for item in [argument, [argument]]:  # noqa: UP028
            yield item

    async def wait(argument):
        await types.coroutine(generate)(argument)

    def catch(argument):
        try:
            raise KeyError(argument)
        except KeyError as error:
            return error

    with_dict, slotted, wide = Plain(), Slotted(), Plain()
    vars(with_dict)
    slotted.first = {"a": 1}
    for number in range(50):
        setattr(wide, f"field{number}", [number])
    generator, coroutine = generate([1]), wait([2])
    next(generator), coroutine.send(None)
    holes, sparse = {str(n): [n] for n in range(100)}, set(map(str, range(100)))
    for number in range(0, 100, 3):
        del holes[str(number)]
        sparse.remove(str(number))
    variable = contextvars.ContextVar("variable")
    variable.set([3])
    kept = [Plain(), with_dict, slotted, wide, generator, coroutine, catch([4]), holes, sparse]
    for base, value in [(int, 1 << 70), (tuple, [[]]), (str, "s€"), (bytes, 9), (list, "ab")]:
        kept.append(type("Derived", (base,), {})(value))
        kept[-1].extra = [base]
    numbers = [0, -1 << 200, 1.5, 2j, decimal.Decimal(3), datetime.datetime.now(), range(1 << 40)]
    texts = ["a" * 5000, "€" * 7, "😀" * 600, b"b" * 700, bytearray(5000), re.compile("a+b")]
    return [
        *(kept, numbers, texts, list(range(300, 3000)), tuple(map(float, range(900)))),
        *(frozenset(texts[:3]), {1.5: [], (1, 2): []}, array.array("d", range(500))),
        *(collections.deque(map(str, range(200)), 150), collections.OrderedDict(holes)),
        *(collections.defaultdict(list, a=[]), functools.partial(generate, [5]), os.stat(".")),
        *(weakref.ref(wide, print), contextvars.copy_context(), memoryview(b"m" * 99), iter(holes)),
    ]


def use_django():
    import django
    from django.conf import settings

    settings.configure(
        SECRET_KEY="test",
        ALLOWED_HOSTS=["testserver"],
        ROOT_URLCONF=__name__,
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    )
    django.setup()
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.http import HttpResponse
    from django.template import Context, Template
    from django.test import Client
    from django.urls import path

    def view(request):
        template = Template("{% for user in users %}{{ user.username|title }}{% endfor %}")
        return HttpResponse(template.render(Context({"users": User.objects.all()[:20]})))

    globals()["urlpatterns"] = [path("users", view)]
    call_command("migrate", verbosity=0)
    User.objects.bulk_create(User(username=f"user{number}") for number in range(2000))
    return [list(User.objects.all()), [Client().get("/users") for _ in range(10)]]


def use_pandas():
    import numpy as np
    import pandas as pd

    count = 20000
    frame = pd.DataFrame(
        {
            "value": np.arange(count) * 0.5,
            "name": pd.Series([f"name{number % 900}" for number in range(count)], dtype=object),
            "time": pd.date_range("2020-01-01", periods=count, freq="min"),
        }
    )
    means = frame.groupby("name")["value"].mean()
    arrays = [np.ones((300, 200)), np.ones(9, "i2")[2:], np.array(1.5), np.array([[], {}], object)]
    return [frame, means, frame.merge(means.reset_index(), on="name"), frame.describe(), arrays]


def size_of(each, owners):
    """None if it has a __sizeof__ of its own: pyweft knows the built-in ones, and NumPy's."""
    kind = type(each)
    if kind not in owners:
        owners[kind] = next(base for base in kind.__mro__ if "__sizeof__" in vars(base))
    if owners[kind].__name__ not in KNOWN_SIZES:
        return None
    if kind is types.CodeType and sys.version_info < (3, 11):  # hot code counts its caches then
        return None
    # Some versions count a collector's head for static types, which have none.
    is_static = issubclass(kind, type) and not each.__flags__ & HEAP_TYPE
    return type.__sizeof__(each) if is_static else sys.getsizeof(each)


def compare_edges(each, referents, listed, tracked_ids):
    kind, row, theirs = type(each), listed[id(each)], set(map(id, referents))
    ours = {*row["references"], *row["guesses"], id(kind), id(each)}  # the class is implied
    # tp_traverse may look through an object's own dict, and an lru_cache through its links too.
    for part in ("dict", "_lru_list_elem") if theirs - ours else ():
        for inner in [listed[address] for address in ours if address in listed]:
            if inner["type"].lower().endswith(part):
                ours.update(inner["references"], inner["guesses"])
    for other in referents:
        if id(other) not in ours:
            yield f"{kind.__name__} lacks {type(other).__name__}"
    # tp_traverse leaves out what cannot be in a cycle, such as a class's table of subclasses,
    # and NumPy's arrays have none.
    if (
        id(each) in tracked_ids
        and not issubclass(kind, type)
        and not hasattr(kind, "__array_struct__")
    ):
        for address in (set(row["references"]) - theirs) & tracked_ids:
            if listed[address]["type"] != "type":  # sqlite3.Connection only borrows its .Error
                yield f"{kind.__name__} has an extra {listed[address]['type']}"


def compare(path, tracked):
    """Nothing that can be reached from `tracked` has changed since pyweft read it."""
    with open(path) as file:
        listed = {row["address"]: row for row in json.loads(f"[{','.join(file)}]")}
    wrong, owners, tracked_ids = [], {}, set(map(id, tracked))
    ours = {address for address, row in listed.items() if row["tracked"]} - {id(tracked)}
    wrong += [f"also tracked: {listed[address]['type']}" for address in ours - tracked_ids]
    wrong += [f"not tracked: {type(each).__name__}" for each in tracked if id(each) not in ours]
    pending, seen = list(tracked), tracked_ids.copy()
    while pending:
        each = pending.pop()
        name = type(each).__name__
        if id(each) not in listed:
            wrong.append(f"missing: {name}")
            continue
        size, referents = size_of(each, owners), gc.get_referents(each)
        if size not in (None, listed[id(each)]["bytes"]):
            wrong.append(f"size of {name}: {listed[id(each)]['bytes'] - size:+}")
        wrong += compare_edges(each, referents, listed, tracked_ids)
        fresh = {id(other): other for other in referents if id(other) not in seen}
        seen.update(fresh)
        pending += fresh.values()
    result = {"objects": len(seen), "tracked": len(tracked), "wrong": collections.Counter(wrong)}
    print(json.dumps(result), flush=True)
    os._exit(0)


def main(kept):
    # Looking at a type that an extension has not made ready changes it, so that is done first.
    all(type(each).__mro__ for each in gc.get_referents(*gc.get_objects()))
    gc.collect()
    gc.disable()
    gc.unfreeze()
    tracked = gc.get_objects()
    os.write(1, b"ready\n")
    compare(os.read(0, 4096).strip(), tracked)


main(globals()[f"use_{sys.argv[1]}"]())
