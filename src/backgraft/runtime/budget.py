"""When a search must stop: its clock limit and Ctrl-C. Each search counts its own work."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from backgraft.runtime import clock
from backgraft.runtime.errors import InputError


class Budget:
    """A deadline and a stop flag, shared by all the workers of one search. The clock starts on creation."""

    def __init__(self, time_limit: float | None = None) -> None:
        if time_limit is not None and not 0 < time_limit < math.inf:
            raise InputError(f"the time limit must be a positive number of seconds, not {time_limit}")
        self.time_limit = time_limit
        self.interrupted = False
        self._started = clock.now()

    @property
    def elapsed(self) -> float:
        return clock.now() - self._started

    @property
    def expired(self) -> bool:
        return self.interrupted or (self.time_limit is not None and self.elapsed >= self.time_limit)

    @contextmanager
    def interruptible(self) -> Iterator["Budget"]:
        """Let Ctrl-C set the stop flag, so that the search ends with its best result.

        A second Ctrl-C, or one during compilation, raises KeyboardInterrupt as usual.
        """

        def interrupt(_signal: int, _frame: FrameType | None) -> None:
            insisting, self.interrupted = self.interrupted, True
            if insisting or clock.compiling():
                raise KeyboardInterrupt

        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield self
            return
        signal.signal(signal.SIGINT, interrupt)
        try:
            yield self
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
