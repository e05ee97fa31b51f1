"""How to run a search, as opposed to what to search for."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import numpy as np

from backgraft.runtime.budget import Budget
from backgraft.runtime.options import require_whole
from backgraft.runtime.progress import Reporter
from backgraft.runtime.workers import worker_count

_inherited: WeakSet[Any] = WeakSet()  # the clients of a parent process, whose threads a fork does not copy


@dataclass(frozen=True)
class Context:
    budget: Budget
    seed: np.random.SeedSequence
    n_jobs: int | None
    report: Reporter
    cluster: Any = None  # a Dask client or a scheduler's address, whose workers replace the local ones


def new_context(
    time_limit: float | None, seed: int | None, n_jobs: int | None, report: Reporter, cluster: str | None = None
) -> Context:
    """Check a user's settings and start the clock. An active Dask client is used, unless `n_jobs` is 1."""
    if seed is not None:
        require_whole("the seed", seed, 0)
    chosen = cluster or (None if n_jobs == 1 else _active_client())
    return Context(Budget(time_limit), np.random.SeedSequence(seed), worker_count(n_jobs), report, chosen)


def _active_client() -> Any:
    """None inside a Dask task, which would wait for workers that are all busy with its like."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            distributed.get_worker()
            return None
        with suppress(ValueError):
            client = distributed.default_client()
            return None if client.asynchronous or client in _inherited else client
    return None


def _disown_client() -> None:
    with suppress(ValueError, KeyError, AttributeError):  # there is no client, or Dask is not (fully) imported
        _inherited.add(sys.modules["distributed"].default_client())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_client)
