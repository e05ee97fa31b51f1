"""Workers on a Dask cluster. Dask is an optional extra, and is imported only when a cluster is used."""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from threading import Lock, Thread
from typing import Any

from backgraft.runtime import parcels
from backgraft.runtime.budget import Budget
from backgraft.runtime.errors import InputError

_PIECE = 2**23  # bytes; Dask warns of a larger task
_CONNECTING_SECONDS, _CLOSING_SECONDS, _GLANCE = 5, 0.3, 0.02
_PATIENCE = 1.0  # seconds between checks that the cluster still has a worker


class NoClusterError(InputError):
    """The cluster that was named cannot take any work."""


class Cluster:
    """One search's use of a cluster, given as the scheduler's address or as a client."""

    def __init__(self, cluster: Any, budget: Budget) -> None:
        if not isinstance(cluster, str) and not hasattr(cluster, "nthreads"):
            raise InputError(f"a cluster is a scheduler's address, such as tcp://127.0.0.1:8786, not {cluster!r}")
        self._address = cluster if isinstance(cluster, str) else None
        self.client: Any = None if self._address else cluster
        self._budget = budget
        self._sent: dict[str, Any] = {}
        self._lock = Lock()
        self._has_stopped = False

    def workers(self, most: int, warm_up: str | None) -> list["ClusterWorker"]:
        """Connect. A client that merely happens to be active is no reason to refuse, so it may give no workers."""
        try:
            with self._budget.paused():
                counts = self._thread_counts()
        except (OSError, ValueError, RuntimeError) as error:
            if self._budget.interrupted:
                return []
            if self._address:
                raise NoClusterError(f"cannot reach a Dask scheduler at {self._address}: {error}") from error
            warnings.warn(f"The active Dask client failed, so the search stays on this machine: {error}", stacklevel=1)
            return []
        if self._address and not counts:
            raise NoClusterError(f"the cluster at {self._address} has no workers")
        addresses = list(counts)  # a thread on each worker before a second on any
        places = range(min(most, sum(counts.values())))
        return [ClusterWorker(self, addresses[k % len(addresses)], warm_up) for k in places]

    def _thread_counts(self) -> dict[str, int]:
        ask = partial(_answer, seconds=_CONNECTING_SECONDS, budget=self._budget)
        if self._address:
            self.client = ask(
                partial(_client_class(), self._address, timeout=_CONNECTING_SECONDS, set_as_default=False)
            )
        if self.client.status != "running":
            raise ConnectionError("it has lost its scheduler")
        return dict(ask(self.client.nthreads))

    def holding(self, name: str, sealed: parcels.Sealed) -> Any:
        """The future of a shared value. It is made by tasks, not scattered, so the scheduler can replace a lost one."""
        with self._lock:
            if name not in self._sent:
                starts = range(0, len(sealed.content), _PIECE)
                pieces = [self.client.submit(bytes, sealed.content[at : at + _PIECE], pure=False) for at in starts]
                self._sent[name] = self.client.submit(parcels.Sealed, *pieces, pure=False)
            return self._sent[name]

    def stop(self, search: str) -> None:
        def broadcast() -> None:
            with suppress(Exception):  # a worker that cannot be reached is not waited for anyway
                self.client.run(parcels.stop_search, search, on_error="ignore")

        if not self._has_stopped:
            self._has_stopped = True
            Thread(target=broadcast, daemon=True).start()

    def close(self) -> None:
        self._sent.clear()
        if self._address and self.client:
            with suppress(OSError):
                _answer(self.client.close, _CLOSING_SECONDS)


class ClusterWorker:
    """One thread of the cluster. If its worker dies, Dask gives the task to another."""

    def __init__(self, cluster: Cluster, address: str, warm_up: str | None) -> None:
        self._cluster, self._address, self._warm_up = cluster, address, warm_up
        self._is_released = False

    def wait_until_ready(self) -> None:
        self._call(_prepare, version("backgraft"), self._warm_up)

    def run(self, task: Callable[[], Any], packer: parcels.Packer) -> Any:
        parcel = packer.pack(task)
        shared = {name: self._cluster.holding(name, packer.sealed[name]) for name in parcel.needs}
        return packer.unpack(self._call(parcels.run_parcel, parcel, shared))

    def stop(self, search: str) -> None:
        self._cluster.stop(search)

    def release(self) -> None:
        self._is_released = True

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        client = self._cluster.client
        future = client.submit(function, *arguments, pure=False, workers=[self._address], allow_other_workers=True)
        while not self._is_released:
            with suppress(TimeoutError):
                return future.result(_PATIENCE)
            if not client.nthreads():
                break
        raise RuntimeError("the cluster has no workers left")


def _prepare(wanted: str, warm_up: str | None) -> None:
    if version("backgraft") != wanted:
        raise RuntimeError(f"it has backgraft {version('backgraft')}, not {wanted}")
    parcels.warm_up(warm_up)


def _client_class() -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a cluster needs Dask: pip install 'backgraft[dask]'") from error
    return Client


def _answer(question: Callable[[], Any], seconds: float, budget: Budget | None = None) -> Any:
    """Ask from another thread: Dask waits for ever for a scheduler that has frozen, and hears nothing of Ctrl-C."""
    answer: Future[Any] = Future()

    def ask() -> None:
        try:
            answer.set_result(question())
        except Exception as error:
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()
    deadline = time.monotonic() + seconds
    while not wait([answer], _GLANCE).done:
        if time.monotonic() > deadline or (budget and budget.interrupted):
            raise TimeoutError(f"no answer in {seconds} s")
    return answer.result()
