"""`backgraft fit`."""

import sys
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from backgraft import regression
from backgraft.cli.method_flags import given, method_flags
from backgraft.cli.parameters import DecimalMark, IgnoredColumns, TableFile
from backgraft.files.atomic import check_writable
from backgraft.files.dataset import find_ignored, find_target, to_dataset
from backgraft.files.model import save_model
from backgraft.files.table import read_table
from backgraft.files.table_rows import counted
from backgraft.regression.graft.options import Graft
from backgraft.regression.methods import DEFAULT_SEARCH, METHODS
from backgraft.regression.semantic.history import EvolvedFit
from backgraft.regression.semantic.options import PAPER_METHODS
from backgraft.report.progress import progress_display
from backgraft.report.summary import constant_message, is_constant, summary_record, summary_text, with_labels
from backgraft.runtime.errors import InputError
from backgraft.runtime.options import method_named

_METHOD_HELP = f"The default search, or a method of the PSXO paper: {', '.join(PAPER_METHODS)}."
_PaperFlags = method_flags(PAPER_METHODS)


@dataclass(frozen=True)
class _GraftFlags(Graft):
    operators: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None  # as one word or several


def fit(
    file: TableFile | None = None,
    /,
    *,
    target: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    ignore: IgnoredColumns = (),
    time: float | None = None,
    options: Annotated[_GraftFlags | None, Parameter(name="*", negative="")] = None,
    method: Annotated[str, Parameter(help=_METHOD_HELP)] = DEFAULT_SEARCH,
    paper_options: _PaperFlags = None,  # type: ignore[valid-type]
    seed: int = 0,
    jobs: int = 1,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    json: Annotated[bool, Parameter(negative="")] = False,
    decimal: DecimalMark = None,
    example: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Find a formula for one column of a table. Ctrl-C ends the search and keeps the best result so far.

    Parameters
    ----------
    target
        The column to explain. If not given, the last one that is not ignored.
    ignore
        Columns to leave out.
    time
        Search for up to this many seconds, instead of for a fixed amount of work.
    seed
        The same seed gives the same result, unless --time ends the search.
    jobs
        Cores to use, or -1 for all.
    output
        Save the model to this file, for predict and export.
    json
        Print the result as one JSON object.
    example
        Fit the small table that comes with backgraft, in place of FILE.
    """
    if example == (file is not None):
        raise InputError("give either a table to fit, or --example")
    if options and method.lower() in PAPER_METHODS:
        raise InputError(f"--max-size, --operators and --effort belong to the default search, not to {method}")
    chosen = method_named(METHODS, method, given(options) | given(paper_options))
    file = file or str(files("backgraft") / "examples" / "pendulum.csv")
    if output:
        check_writable(output, ["/dev/stdin" if file == "-" else file])
    table = read_table(file, [target] if target else [], decimal)
    (ignored,) = find_ignored([table], ignore)
    column = find_target(table, target, ignored)
    label = table.names[column]
    dataset, labels = to_dataset(table, column, ignored)
    notes = table.notes
    del table  # its text is larger than the numbers
    rows, columns = dataset.inputs.shape
    print(
        *notes,
        f"Fitting {label!r} on {counted(rows, 'row')} and {counted(columns, 'column')}.",
        sep="\n",
        file=sys.stderr,
    )

    with progress_display() as report:
        result = regression.fit(dataset, chosen, time_limit=time, seed=seed, n_jobs=jobs, report=report)
    result = with_labels(result, labels)
    print(f"Searched for {result.seconds:.2f} s ({result.stop_reason}).", file=sys.stderr)
    try:
        if output:
            save_model(output, result, label)
            print(f"Saved the model to {output}.", file=sys.stderr)
    finally:  # a disk that has filled up must not cost the result
        if json:
            notes += [constant_message(result, dataset)] if is_constant(result) else []
            record = {**summary_record(result), "target": label, "rows": rows, "seed": seed, "notes": notes}
            if isinstance(result, EvolvedFit):
                record["history"] = [generation._asdict() for generation in result.history]
            print(msgspec.json.encode(record, enc_hook=float).decode())
        else:
            print(summary_text(result, dataset, label))
