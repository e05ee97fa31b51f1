"""`backgraft verify`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from backgraft.cli.parameters import ReadingFlags

WRONG = 3  # the exit status that `synth` also gives for a circuit with errors; 1 is for bad input


def verify(
    spec: Annotated[str, Parameter(allow_leading_hyphen=True)],
    circuit: Path,
    /,
    *,
    target: Annotated[list[str] | None, Parameter(negative="")] = None,
    reading: ReadingFlags = None,
) -> None:
    """Check a circuit on every row that a spec cares about. The exit status is 0, or 3 with a counterexample.

    Parameters
    ----------
    spec
        Anything that synth takes, another circuit included.
    circuit
        An .aig, .aag, .blif, .v or .expr file. Its ports are matched by name, or failing that in order.
    target
        The table's column to match. Repeat it for several outputs.
    """
    from backgraft.estimators.verification import verify as counterexample  # here, so that `--help` is quick
    from backgraft.files.specs import load_spec

    if wrong := counterexample(load_spec(spec, target=target, reading=reading), circuit):
        print(f"NOT equivalent: {wrong}")
        sys.exit(WRONG)
    print("Equivalent on every row that matters.")
