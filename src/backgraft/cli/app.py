"""The `backgraft` command. Each subcommand's module loads only when it is used."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from backgraft.runtime.errors import InputError

# Name, function and summary. The summary is here so that `--help` imports no subcommand.
_COMMANDS = (
    ("fit", "backgraft.cli.fit:fit", "Find a formula for one column of a table."),
    ("predict", "backgraft.cli.predict:predict", "Apply a saved formula to a table."),
    ("export", "backgraft.cli.export:export", "Write a saved formula as Python, SymPy or LaTeX."),
    ("synth", "backgraft.cli.synth:synth", "Find a Boolean formula, a circuit or a term over an algebra."),
    ("verify", "backgraft.cli.verify:verify", "Check a circuit against a spec."),
    ("reproduce", "backgraft.cli.reproduce:app", "Repeat the experiments of a paper."),
)
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # the statuses that shells give these signals


def _dispatch(arguments: Sequence[str] | None) -> None:
    from cyclopts import App  # here, so that Ctrl-C during the import gives no traceback

    app = App(name="backgraft", help="Find small formulas and circuits from examples.", help_format="plaintext")
    for place, (name, function, summary) in enumerate(_COMMANDS):
        app.command(function, name=name, help=summary, sort_key=place)
    app(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # the collector's last passes over numba's objects are a tenth of a short run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # column names must survive any locale
    try:
        try:
            _dispatch(arguments)
        finally:
            sys.stdout.flush()
    except InputError as error:
        print(f"backgraft: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        sys.exit(_BROKEN_PIPE)
