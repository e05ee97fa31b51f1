"""Worker processes on this machine.

Each is a new interpreter at the end of a pipe, not a fork or a child of `multiprocessing`. So it inherits no locks,
never runs the user's script, and ends when the pipe closes, however its parent died. Idle ones await the next search.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any, cast

from backgraft.runtime import parcels

_IDLE_SECONDS = 120
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")

_alive: set["_Process"] = set()
_idle: deque["_Process"] = deque()


class _Process:
    def __init__(self) -> None:
        self._popen = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            bufsize=0,  # so that a forked child has nothing to flush
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # Ctrl-C is the parent's to handle
        )
        self.requests = cast(IO[bytes], self._popen.stdin)
        self._awaited: deque[Future[Any]] = deque()
        self._lock = Lock()
        _alive.add(self)
        Thread(target=self._listen, daemon=True).start()

    def ask(self, *request: Any) -> Future[Any]:
        answer: Future[Any] = Future()
        with self._lock:
            self._awaited.append(answer)
            try:
                self._write(request)
            except (OSError, ValueError):
                self._awaited.pop().set_exception(RuntimeError("it has ended"))
        return answer

    def tell(self, *request: Any) -> None:
        with self._lock, suppress(OSError, ValueError):
            self._write(request)

    def kill(self) -> None:
        self._popen.kill()

    def _write(self, request: tuple[Any, ...]) -> None:
        rest = memoryview(pickle.dumps(request))
        while rest:
            rest = rest[self.requests.write(rest) :]

    def _listen(self) -> None:
        replies = cast(IO[bytes], self._popen.stdout)
        with suppress(EOFError, pickle.UnpicklingError), open(replies.fileno(), "rb", closefd=False) as buffered:
            while True:
                outcome, fault = pickle.load(buffered)
                answer = self._awaited.popleft()
                answer.set_exception(RuntimeError(fault)) if fault else answer.set_result(outcome)
        _alive.discard(self)
        self.kill()
        with self._lock, self._popen:  # which closes the pipes
            while self._awaited:
                self._awaited.popleft().set_exception(RuntimeError(f"it ended with status {self._popen.wait()}"))


class ProcessWorker:
    """A process, on loan to one search."""

    def __init__(self, warm_up: str | None) -> None:
        self._process = _idle_process() or _Process()
        self._ready = self._process.ask("warm_up", warm_up)
        self._has: set[str] = set()
        self._is_busy = False

    def wait_until_ready(self) -> None:
        self._ready.result()

    def run(self, task: Callable[[], Any], packer: parcels.Packer) -> Any:
        self._is_busy = True
        parcel = packer.pack(task)
        new = {name: packer.sealed[name] for name in parcel.needs if name not in self._has}
        self._has.update(new)
        outcome = self._process.ask("run", parcel, new).result()
        self._is_busy = False
        return packer.unpack(outcome)

    def stop(self, search: str) -> None:
        self._process.tell("stop", search)

    def release(self) -> None:
        if self._is_busy:
            self._process.kill()
        else:
            self._process.tell("rest")
            _idle.append(self._process)


def _idle_process() -> _Process | None:
    with suppress(IndexError):
        while (process := _idle.popleft()) not in _alive:
            pass
        return process
    return None


def start_early(count: int, warm_up: str) -> None:
    """Let workers import and load kernels while this process does the same."""
    with suppress(OSError):  # the search meets this again, and reports it
        for worker in [ProcessWorker(warm_up) for _ in range(count)]:
            worker.release()


def _disown() -> None:
    """In a forked child: the workers are the parent's, and must still see their pipes close when it ends."""
    for process in _alive:
        process.requests.close()
    _alive.clear()


def _kill_all() -> None:
    for process in list(_alive):
        process.kill()


atexit.register(_kill_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


def _serve() -> None:
    """The worker. A thread reads the requests, so that it hears of Ctrl-C and of its parent's end during a task."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: SimpleQueue[tuple[Any, ...]] = SimpleQueue()

    def read() -> None:
        try:
            while True:
                request = pickle.load(sys.stdin.buffer)
                parcels.stop_search(request[1]) if request[0] == "stop" else requests.put(request)
        finally:
            os._exit(0)

    Thread(target=read, daemon=True).start()
    shared: dict[str, parcels.Sealed] = {}
    verb = "rest"
    while True:
        try:
            verb, *arguments = requests.get(timeout=_IDLE_SECONDS if verb == "rest" else None)
        except Empty:
            os._exit(0)
        if verb == "rest":
            shared.clear()
            continue
        outcome = fault = None
        try:
            if verb == "warm_up":
                parcels.warm_up(*arguments)
            else:
                shared.update(arguments[1])
                outcome = parcels.run_parcel(arguments[0], shared)
        except Exception as error:
            fault = repr(error)
        pickle.dump((outcome, fault), replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
