"""`backgraft synth`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from backgraft.cli.method_flags import given, method_flags
from backgraft.files.atomic import check_writable
from backgraft.files.results import check_format, describe, save
from backgraft.files.specs import load_spec
from backgraft.logic.circuit import Circuit
from backgraft.report.progress import progress_display
from backgraft.synthesis.choice import choose_method
from backgraft.synthesis.door import synthesize
from backgraft.synthesis.methods import METHODS

INEXACT = 3  # the exit status of a search that ends with errors

_PROOFS = {"minimal": "none is smaller", "impossible": "no term fits"}
_Flags = method_flags(METHODS)


def synth(
    spec: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    form: str | None = None,
    method: Annotated[str | None, Parameter(help=f"One of {', '.join(METHODS)}.")] = None,
    target: Annotated[list[str] | None, Parameter(negative="")] = None,
    algebra: Path | None = None,
    time: float | None = None,
    seed: int = 0,
    jobs: int = 1,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    as_json: Annotated[bool, Parameter(name="--json", negative="")] = False,
    options: _Flags = None,  # type: ignore[valid-type]
) -> None:
    """Find a Boolean formula, a circuit or a term over an algebra. The exit status is 3 if it is not exact.

    Parameters
    ----------
    spec
        A .pla or .truth file, a circuit to shrink (.aig, .aag, .blif, .v, .expr), a table of examples, an expression
        such as "a & ~b | c", or a benchmark (cmpN, majN, muxN, parN).
    form
        circuit (the default), with shared gates; or formula, for the smallest tree.
    target
        The table's column to match. Repeat it for several outputs.
    algebra
        A JSON file of operation tables, to find a term over them instead of gates.
    time
        Search for this many seconds at most, instead of a fixed amount of work.
    seed
        The same seed gives the same result, unless a time limit ends the search.
    jobs
        Cores to use; -1 for all.
    output
        Save the result as .aig, .aag, .blif, .v, .dot, .c or .py; .json for the report; .txt for the formula.
    as_json
        Print the report as one JSON object.
    """
    loaded = load_spec(spec, target=target, algebra=algebra, note=_tell)
    chosen = choose_method(loaded, method, given(options), form)
    if output:
        check_writable(output, [spec, *([algebra] if algebra else [])])
        check_format(output, loaded)
    with progress_display() as report:
        result = synthesize(loaded, chosen, time_limit=time, seed=seed, n_jobs=jobs, report=report)
    saved = False
    try:  # the file first, in case the pipe is closed; and the text even if the disk is full
        saved = output is not None and save(result, loaded, output)
    finally:
        if as_json or not (saved and isinstance(result.program, Circuit)):
            _show(describe(result, loaded), as_json)
    how = f"{result.method}, {result.seconds:.3g} s{', interrupted' * result.interrupted}"
    proofs = "".join(f"; {text}" for fact, text in _PROOFS.items() if result.statistics.get(fact))
    _tell(f"Size {result.size:,}, depth {result.depth}, {result.verdict}{proofs} ({how})")
    if output and not saved:
        _tell(f"{output} was not written.")
    if not (result.exact or result.approximate):
        sys.exit(INEXACT)


def _show(facts: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(facts, ensure_ascii=False) if as_json else facts["formula"])
    for name, label in facts["legend"].items():
        _tell(f"{name} stands for {label!r}")


def _tell(line: str) -> None:
    print(line, file=sys.stderr)
