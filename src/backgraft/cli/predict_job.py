"""The work of `backgraft predict`. It is apart from the flags, so that --help is quick."""

import csv
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from backgraft.cli.outcome import say
from backgraft.files.columns.dataset import read_weights
from backgraft.files.columns.encoding import row_notes
from backgraft.files.models.model import Model, load_model
from backgraft.files.tables.numerals import is_word
from backgraft.files.tables.reading import Reading
from backgraft.files.tables.table import read_table
from backgraft.formula.evaluate import Floats
from backgraft.runtime.errors import InputError

_ACTIVE = re.compile(r"[=@]|[-+](?![\d.]+$)")  # what a spreadsheet would take for a formula


def run(
    model: Path,
    file: str,
    reading: Reading | None,
    size: int | None,
    target: str | None,
    interval: float | None,
    weights: str | None,
) -> None:
    whole = load_model(model)
    try:
        saved = whole.select(size, target)
    except InputError as error:
        raise InputError(f"{model}: {error}") from None
    table = read_table(file, saved.encoding.columns, reading=reading)
    if not table.has_header:
        table.find_all(saved.encoding.columns)  # without names, only a table of the fitted width can be trusted
    encoded = saved.encoding.encode(table, list(saved.formulas.values()), whole.targets)
    values = [formula.predict(encoded.inputs) for formula in saved.formulas.values()]
    shares = None if weights is None else read_weights(table, table.find(weights))
    ends = [] if interval is None else saved.intervals(encoded.inputs, interval, shares)
    added = _classes(saved, encoded.inputs) if saved.classes else _numbers(saved, values, ends)
    columns = [_inert(table.portable_cells(column)) for column in range(len(table.names))]
    say(*table.notes + row_notes("No prediction for", table, saved.faults(values, encoded.faults)))
    headings = list(added)
    while not set(headings).isdisjoint(table.names):
        headings = [f"new {heading}" for heading in headings]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*_inert(list(table.names)), *headings])
    writer.writerows(zip(*columns, *added.values(), strict=True))


def _numbers(model: Model, values: list[Floats], ends: list[tuple[Floats, Floats]]) -> dict[str, list[str]]:
    columns = {}
    for place, target in enumerate(model.targets):
        whose = f" of {target}" if len(model.targets) > 1 else ""
        columns[f"prediction{whose}"] = _cells(values[place])
        if ends:
            columns[f"lower bound{whose}"], columns[f"upper bound{whose}"] = map(_cells, ends[place])
    return columns


def _classes(model: Model, inputs: Any) -> dict[str, list[str]]:
    labels = ["" if label is None else str(label) for label in model.likeliest(inputs).tolist()]
    chances = model.chances(inputs).T
    each = zip(model.classes, chances, strict=True)
    return {"prediction": _inert(labels)} | {f"probability of {label}": _cells(column) for label, column in each}


def _cells(values: Floats) -> list[str]:
    cells = list(map(repr, values.tolist()))
    for row in np.flatnonzero(~np.isfinite(values)):
        cells[row] = ""
    return cells


def _inert(cells: list[str]) -> list[str]:
    """An apostrophe keeps a spreadsheet from running text."""
    return [f"'{cell}" if cell[:1] in "=@+-\t\r" and _is_active(cell.lstrip()) else cell for cell in cells]


def _is_active(cell: str) -> bool:
    return bool(_ACTIVE.match(cell)) and is_word(cell)
