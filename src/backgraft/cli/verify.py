"""`backgraft verify`."""

import sys
from pathlib import Path

from backgraft.cli.outcome import WRONG
from backgraft.cli.parameters import ReadingFlags, SpecTargets, SpecText


def verify(
    spec: SpecText,
    circuit: Path,
    /,
    *,
    target: SpecTargets = None,
    reading: ReadingFlags = None,
) -> None:
    """Check a circuit on every row that a spec cares about. The exit status is 0, or 3 with a counterexample.

    Parameters
    ----------
    spec
        Anything that synth takes, another circuit included.
    circuit
        An .aig, .aag, .blif, .v or .expr file. Its ports are matched by name, or failing that in order.
    """
    from backgraft.estimators.verification import verify as counterexample  # here, so that `--help` is quick
    from backgraft.files.specs.loading import load_spec

    if wrong := counterexample(load_spec(spec, target=target, reading=reading), circuit):
        print(f"NOT equivalent: {wrong}")
        sys.exit(WRONG)
    print("Equivalent on every row that matters.")
