"""When a search must stop: its clock limit and Ctrl-C. Each search counts its own work."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from backgraft.runtime import clock
from backgraft.runtime.options import require_positive

_WORTH_KEEPING = 2.0  # seconds of search, whose result Ctrl-C waits out a compilation for


class _Held:
    """A handler that notes the first Ctrl-C, and lets the second through."""

    is_pressed = False

    def __call__(self, _signal: int, _frame: FrameType | None) -> None:
        if self.is_pressed:
            raise KeyboardInterrupt
        self.is_pressed = True


@contextmanager
def results_at_stake() -> Iterator[None]:
    """Between searches, and until their results are saved, Ctrl-C loses nothing: it only ends the next search."""
    with _handling(_Held() if _handler() is signal.default_int_handler else None):
        yield


def _handler() -> object:
    """What Ctrl-C calls now, if this thread may change that."""
    return signal.getsignal(signal.SIGINT) if threading.current_thread() is threading.main_thread() else None


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], None] | None) -> Iterator[None]:
    previous = handler and signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        if previous:
            signal.signal(signal.SIGINT, previous)


class Budget:
    """A deadline and a stop flag, shared by all the workers of one search. The clock starts on creation."""

    def __init__(self, time_limit: float | None = None, elapsed: float = 0.0) -> None:
        if time_limit is not None:
            require_positive("the time limit", time_limit)
        self.time_limit = time_limit
        self.interrupted = self._is_paused = False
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
        """Leave this block's time uncounted. It is for imports and connections, before the search has begun."""
        elapsed, self._is_paused = self.elapsed, True
        try:
            yield
        finally:
            self._started, self._is_paused = clock.now() - elapsed, False

    @contextmanager
    def interruptible(self) -> Iterator["Budget"]:
        """Let Ctrl-C set the stop flag, so that the search ends with its best result.

        A second Ctrl-C raises KeyboardInterrupt as usual. So does one before the search has begun, or one that would
        have to wait for the compiler with next to nothing found, unless earlier results are at stake. Loading a cached
        kernel is quick, and is waited for.
        """
        outer, has_compiled = _handler(), False
        held = outer if isinstance(outer, _Held) else None

        def has_nothing_to_lose() -> bool:
            return not held and self.elapsed < _WORTH_KEEPING

        def notice_compilation() -> None:
            nonlocal has_compiled
            has_compiled = True
            if self.interrupted and has_nothing_to_lose():
                raise KeyboardInterrupt

        def interrupt(_signal: int, _frame: FrameType | None) -> None:
            insisting, self.interrupted = self.interrupted, True
            is_preparing = (self._is_paused and not held) or (
                has_compiled and clock.compiling() and has_nothing_to_lose()
            )
            if insisting or is_preparing:
                raise KeyboardInterrupt

        if not (held or outer is signal.default_int_handler):
            yield self
            return
        with _handling(interrupt), clock.on_compilation(notice_compilation):
            if held and held.is_pressed:
                self.interrupted, held.is_pressed = True, False
            yield self
