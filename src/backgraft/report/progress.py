"""A search's progress, shown in the way that suits a terminal, a notebook or a log."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import TextIO

from backgraft.runtime import clock
from backgraft.runtime.progress import Progress, Reporter

COMPILING = "Compiling the search for this machine. This happens once, on first use."
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 1.0  # before a log's second line; the gaps then grow, so that a long run leaves a short log
_BAR_WIDTH = 20


class _Display:
    def __init__(self, stream: TextIO, redraws: bool) -> None:
        self._stream, self._redraws = stream, redraws
        self._started = clock.now()
        self._due = 0.0
        self._drawn = 0  # characters on the line that is being redrawn
        self._lock = Lock()

    def report(self, progress: Progress) -> None:
        with self._lock:
            if time.monotonic() < self._due:
                return
            elapsed = clock.now() - self._started
            fraction = min(max(progress.fraction, 0.0), 1.0)
            text = f"{fraction:4.0%} {elapsed:5.1f} s  {progress.status}"
            if self._redraws:
                done = round(fraction * _BAR_WIDTH)
                self._draw(f"[{'#' * done:-<{_BAR_WIDTH}}] {text}"[: shutil.get_terminal_size().columns - 1])
            else:
                self._write(text + "\n")
            self._due = time.monotonic() + (_REDRAW_SECONDS if self._redraws else max(_LOG_SECONDS, elapsed / 4))

    def announce_compilation(self) -> None:
        self.clear()
        self._write(COMPILING + "\n")

    def clear(self) -> None:
        if self._drawn:
            self._draw("")
            self._write("\r")

    def _draw(self, line: str) -> None:
        self._write("\r" + line.ljust(self._drawn))
        self._drawn = len(line)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a search outlives whoever was watching it
            self._stream.write(text)
            self._stream.flush()


@contextmanager
def progress_display() -> Iterator[Reporter]:
    """A reporter that redraws one line in a terminal or a notebook, and writes a line now and then to a pipe."""
    in_notebook = type(sys.stdout).__module__.startswith("ipykernel")  # where standard error looks like a warning
    stream = sys.stdout if in_notebook else sys.stderr
    display = _Display(stream, redraws=in_notebook or stream.isatty())
    try:
        with clock.on_compilation(display.announce_compilation):
            yield display.report
    finally:
        display.clear()
