"""The `backgraft` command. Each subcommand's module loads only when it is used."""

import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App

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

app = App(name="backgraft", help="Find small formulas and circuits from examples.", help_format="plaintext")
for _place, (_name, _function, _summary) in enumerate(_COMMANDS):
    app.command(_function, name=_name, help=_summary, sort_key=_place)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # column names must survive any locale
    try:
        try:
            app(arguments)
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
