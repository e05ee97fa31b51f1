"""`backgraft predict`."""

import csv
import math
import re
import sys

import numpy as np

from backgraft.cli.parameters import DecimalMark, ModelFile, TableFile
from backgraft.files.model import load_model
from backgraft.files.numerals import is_word
from backgraft.files.table import Table, read_table
from backgraft.files.table_rows import counted, line_list
from backgraft.formula.evaluate import Floats
from backgraft.formula.formula import Formula

_ACTIVE = re.compile(r"[=@]|[-+](?![\d.]+$)")  # what a spreadsheet would take for a formula


def predict(model: ModelFile, file: TableFile, /, *, decimal: DecimalMark = None) -> None:
    """Print the table as CSV with the prediction in a last column. Columns are matched by name."""
    saved = load_model(model)
    formula = saved.formula
    table = read_table(file, formula.labels, decimal)
    predictions = _predictions(formula, table, [*formula.labels, saved.target or ""])
    columns = [_inert(table.portable_cells(column)) for column in range(len(table.names))]
    for note in table.notes:
        print(note, file=sys.stderr)
    heading = "prediction"
    while heading in table.names:
        heading = f"new {heading}"
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*_inert(list(table.names)), heading])
    columns.append([repr(value) if math.isfinite(value) else "" for value in predictions.tolist()])
    writer.writerows(zip(*columns, strict=True))


def _predictions(formula: Formula, table: Table, known: list[str]) -> Floats:
    """A prediction for each row: NaN, with a note, for gaps and for rows outside the formula's domain."""
    if not table.has_header:
        table.find_all(formula.labels)  # without names, only a table of the fitted width can be trusted
    labels = list(formula.variables.values())
    inputs = dict(zip(labels, map(table.numbers, table.find_all(labels, known)), strict=True))
    predictions = formula.predict(inputs or np.empty((len(table), len(formula.names))))
    gaps = np.zeros(len(table), bool)
    for values in inputs.values():
        gaps |= np.isnan(values)
    undefined = ~np.isfinite(predictions) & ~gaps
    for rows, reason in ((gaps, "with a missing or infinite value"), (undefined, "outside the formula's domain")):
        if rows.any():
            lines = table.lines[rows]
            table.notes.append(f"No prediction for {counted(len(lines), 'row')} {reason} ({line_list(lines)}).")
    return np.where(gaps, np.nan, predictions)


def _inert(cells: list[str]) -> list[str]:
    """An apostrophe keeps a spreadsheet from running text."""
    return [f"'{cell}" if cell[:1] in "=@+-" and _ACTIVE.match(cell) and is_word(cell) else cell for cell in cells]
