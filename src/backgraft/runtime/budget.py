"""When a search must stop: its clock limit and Ctrl-C. Each search counts its own work."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from backgraft.runtime import clock
from backgraft.runtime.options import require_positive

_WORTH_KEEPING = 2.0  # seconds of search, whose result Ctrl-C waits out a compilation for


class Budget:
    """A deadline and a stop flag, shared by all the workers of one search. The clock starts on creation."""

    def __init__(self, time_limit: float | None = None, elapsed: float = 0.0) -> None:
        if time_limit is not None:
            require_positive("the time limit", time_limit)
        self.time_limit = time_limit
        self.interrupted = False
        self._started = clock.now() - elapsed

    @property
    def elapsed(self) -> float:
        return clock.now() - self._started

    @property
    def expired(self) -> bool:
        return self.interrupted or (self.time_limit is not None and self.elapsed >= self.time_limit)

    def advance(self, seconds: float) -> None:
        """Count time that an earlier run of the same search spent."""
        self._started -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave this block's time uncounted. It is for importing the compiler, before any worker has started."""
        elapsed = self.elapsed
        try:
            yield
        finally:
            self._started = clock.now() - elapsed

    @contextmanager
    def interruptible(self) -> Iterator["Budget"]:
        """Let Ctrl-C set the stop flag, so that the search ends with its best result.

        A second Ctrl-C raises KeyboardInterrupt as usual. So does one that would otherwise have to wait for the
        compiler with next to nothing found. Loading a cached kernel is quick, and is waited for.
        """
        has_compiled = False

        def notice_compilation() -> None:
            nonlocal has_compiled
            has_compiled = True
            if self.interrupted and self.elapsed < _WORTH_KEEPING:
                raise KeyboardInterrupt

        def interrupt(_signal: int, _frame: FrameType | None) -> None:
            insisting, self.interrupted = self.interrupted, True
            if insisting or (has_compiled and clock.compiling() and self.elapsed < _WORTH_KEEPING):
                raise KeyboardInterrupt

        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield self
            return
        signal.signal(signal.SIGINT, interrupt)
        try:
            with clock.on_compilation(notice_compilation):
                yield self
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
