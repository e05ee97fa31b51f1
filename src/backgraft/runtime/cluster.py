"""Workers on a Dask cluster. Dask is an optional extra, and is imported only when a cluster is used."""

from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from threading import Lock, Thread
from typing import Any

from backgraft.runtime import parcels
from backgraft.runtime.errors import InputError

_PIECE = 2**23  # bytes; Dask warns of a larger task
_CONNECTING_SECONDS = 5
_PATIENCE = 1.0  # seconds between checks that the cluster still has a worker


class Cluster:
    """One search's use of a cluster, given as the scheduler's address or as a client."""

    def __init__(self, cluster: Any) -> None:
        self._is_own = isinstance(cluster, str)
        self.client = _connect(cluster) if self._is_own else cluster
        self._sent: dict[str, Any] = {}
        self._lock = Lock()
        self._has_stopped = False

    def workers(self, most: int, warm_up: str | None) -> list["ClusterWorker"]:
        threads = [address for address, count in self.client.nthreads().items() for _ in range(count)]
        if not threads and self._is_own:  # a client that merely happens to be active is no reason to refuse
            raise InputError(f"the cluster at {self.client.scheduler.address} has no workers")
        addresses = list(dict.fromkeys(threads))  # a thread on each worker before a second on any
        return [ClusterWorker(self, addresses[k % len(addresses)], warm_up) for k in range(min(most, len(threads)))]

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
        if self._is_own:
            self.client.close()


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


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a cluster needs Dask: pip install 'backgraft[dask]'") from error
    try:
        return Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
