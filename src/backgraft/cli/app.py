"""The `backgraft` command. Each subcommand's module loads only when it is used."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from backgraft.runtime.errors import InputError

_HELP = """Find small formulas and circuits from examples.

  backgraft fit data.csv --target strength -o model.json
  backgraft predict model.json new.csv
  backgraft synth decoder.pla -o decoder.v

Each command has a --help of its own."""
# Name, function and summary. The summary is here so that `--help` imports no subcommand.
_COMMANDS = (
    ("fit", "backgraft.cli.fit:fit", "Find a formula for one column of a table."),
    ("predict", "backgraft.cli.predict:predict", "Apply a saved formula to a table."),
    ("export", "backgraft.cli.export:export", "Write a saved formula as code, as LaTeX or for a spreadsheet."),
    ("synth", "backgraft.cli.synth:synth", "Find a Boolean formula, a circuit or a term over an algebra."),
    ("verify", "backgraft.cli.verify:verify", "Check a circuit against a spec."),
    ("reproduce", "backgraft.cli.reproduce:app", "Repeat the experiments of a paper."),
)
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # the statuses that shells give these signals


def _dispatch(arguments: Sequence[str] | None) -> None:
    from cyclopts import App  # here, so that Ctrl-C during the import gives no traceback

    app = App(name="backgraft", help=_HELP, help_format="plaintext")
    for place, (name, function, summary) in enumerate(_COMMANDS):
        app.command(function, name=name, help=summary, sort_key=place)
    app(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # the collector's last passes over numba's objects are a tenth of a short run
    warnings.formatwarning = lambda message, *_, **__: f"backgraft: {message}\n"
    sys.stdout, sys.stderr = (stream or Path(os.devnull).open("w") for stream in (sys.stdout, sys.stderr))  # if closed  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # column names must survive any locale
    try:
        try:
            _dispatch(arguments)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        _leave(_BROKEN_PIPE)
    except InputError as error:
        _leave(1, str(error))
    except OSError as error:
        _leave(1, f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except MemoryError:
        _leave(1, "out of memory")


def _leave(status: int, message: str = "") -> NoReturn:
    with suppress(OSError):
        print(f"backgraft: {message}\n" if message else "", end="", file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python flushes once more as it exits, and would complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
