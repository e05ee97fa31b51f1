"""The finished runs of `reproduce psxo`, as a CSV file from which it resumes."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

import msgspec

from backgraft.files.atomic import write_atomically
from backgraft.files.text import read_text
from backgraft.regression.tasks.study import Outcome, Trial
from backgraft.runtime.errors import InputError

_HEADER = [*Trial._fields, *Outcome._fields]


def load_trials(path: Path) -> dict[Trial, Outcome]:
    """Nothing if there is no such file."""
    if not path.exists():
        return {}
    outcomes = {}
    rows = csv.reader(io.StringIO(read_text(path), newline=None))
    try:
        if next(rows, _HEADER) != _HEADER:
            raise ValueError("these are not the columns of saved runs")
        for cells in filter(any, rows):
            halves = cells[: len(Trial._fields)], cells[len(Trial._fields) :]
            trial, outcome = msgspec.convert(halves, tuple[Trial, Outcome], strict=False)
            outcomes[trial] = outcome
    except (ValueError, csv.Error, msgspec.ValidationError) as error:
        raise InputError(f"{path}, line {rows.line_num}: {error}. Remove the file or choose another --out") from error
    return outcomes


def save_trials(path: Path, outcomes: Mapping[Trial, Outcome]) -> None:
    text = io.StringIO()
    rows = [(*trial, *outcome) for trial, outcome in sorted(outcomes.items())]
    csv.writer(text, lineterminator="\n").writerows([_HEADER, *rows])
    write_atomically(path, text.getvalue().encode())
