"""Tasks and outcomes as bytes, for workers in other processes. What many tasks share travels once."""

import io
import pickle
import pkgutil
import secrets
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cloudpickle

from backgraft.runtime.budget import Budget
from backgraft.runtime.context import Context
from backgraft.runtime.progress import silent
from backgraft.runtime.workers import single_threaded_blas

_running: WeakKeyDictionary[Budget, str] = WeakKeyDictionary()  # in a worker: the search that each task belongs to
_stopped: set[str] = set()


class Sealed:
    """A shared value's bytes, which each worker opens once."""

    def __init__(self, *pieces: bytes) -> None:
        self.content = b"".join(pieces)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Sealed, (self.content,)

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self.content)


class Parcel(NamedTuple):
    search: str
    content: bytes  # a function of no arguments
    needs: tuple[str, ...]  # the names of the shared values that it mentions
    time_limit: float | None
    elapsed: float


class Packer:
    """The search's end of the exchange. Its budget, reporter and shared values go and come back by name."""

    def __init__(self, context: Context) -> None:
        self.search = secrets.token_hex(8)
        self.sealed: dict[str, Sealed] = {}
        self._budget = context.budget
        self._values: dict[str, Any] = {"budget": context.budget, "report": context.report, "cluster": context.cluster}

    def share(self, value: Any) -> None:
        if not any(value is known for known in self._values.values()):
            name = f"{self.search}-{len(self.sealed)}"
            self.sealed[name] = Sealed(cloudpickle.dumps(value))
            self._values = self._values | {name: value}

    def pack(self, task: Callable[[], Any]) -> Parcel:
        content, named = _dump(task, self._values)
        return Parcel(self.search, content, (*named & {*self.sealed},), self._budget.time_limit, self._budget.elapsed)

    def unpack(self, outcome: bytes) -> Any:
        return _load(outcome, self._values)


def run_parcel(parcel: Parcel, shared: Mapping[str, Sealed]) -> bytes:
    """The worker's end. The task gets a budget with the time that the search's had left."""
    budget = Budget(parcel.time_limit, parcel.elapsed)
    _running[budget] = parcel.search
    budget.interrupted |= parcel.search in _stopped
    values = {"budget": budget, "report": silent, "cluster": None} | {name: shared[name].value for name in parcel.needs}
    task = _load(parcel.content, values)
    with single_threaded_blas():
        return _dump(task(), values)[0]


def stop_search(search: str) -> None:
    """In a worker, do to a search's tasks what Ctrl-C does."""
    _stopped.add(search)
    for budget, owner in list(_running.items()):
        budget.interrupted |= owner == search


@cache
def warm_up(function: str | None) -> None:
    """In a worker, call "module:function" once."""
    if function:
        pkgutil.resolve_name(function)()


def _dump(thing: Any, values: Mapping[str, Any]) -> tuple[bytes, set[str]]:
    names, named = {id(value): name for name, value in values.items() if value is not None}, set()

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            if name := names.get(id(part)):
                named.add(name)
            return name

    stream = io.BytesIO()
    Pickler(stream).dump(thing)
    return stream.getvalue(), named


def _load(content: bytes, values: Mapping[str, Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return values[name]

    return Unpickler(io.BytesIO(content)).load()
