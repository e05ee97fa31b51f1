"""From a table to what a formula search is given. Each column or row left out adds a line to the table's notes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from backgraft.files.table import Table
from backgraft.files.table_rows import counted, line_list
from backgraft.formula.evaluate import Floats
from backgraft.formula.names import variable_names
from backgraft.regression.problem import Dataset
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import listed


def find_ignored(tables: Sequence[Table], names: Sequence[str]) -> list[list[int]]:
    """Each table's columns of these names, which may be joined by commas. A name that no table has is refused."""
    found: list[list[int]] = [[] for _ in tables]
    whole = {label for table in tables for label in table.names}
    for name in (part for word in names for part in ([word] if word in whole else word.split(","))):
        refusals = []
        for table, columns in zip(tables, found, strict=True):
            try:
                columns.append(table.find(name))
            except InputError as error:
                refusals.append(error)
        if len(refusals) == len(tables):
            raise refusals[0]
    return found


def find_target(table: Table, name: str | None, ignored: Sequence[int]) -> int:
    """The column of this name, or else the last one that is not ignored."""
    columns = range(len(table.names)) if name is None else [table.find(name)]
    column = max(set(columns).difference(ignored), default=None)
    if column is None:
        raise InputError(f"{table.source}: --ignore leaves out the target")
    if name is None and table.is_text(column):
        raise InputError(f"{table.source}: the last column, {table.names[column]!r}, holds text: name a --target")
    return column


def to_dataset(table: Table, target: int, ignore: Sequence[int] = ()) -> tuple[Dataset, list[str]]:
    """The numbers to fit, and the label of each input column."""
    if table.is_text(target):
        raise InputError(f"{table.source}: the target {table.names[target]!r} holds text, and a formula needs numbers")
    values = table.numbers(target)
    has_target = ~np.isnan(values)
    if not has_target.any():
        raise InputError(f"{table.source}: no rows have a value for the target {table.names[target]!r}")
    inputs = _input_columns(table, sorted(set(range(len(table.names))) - {target, *ignore}), has_target)
    labels = [table.names[column] for column in inputs]
    if repeated := [label for label, count in Counter([*labels, table.names[target]]).items() if count > 1]:
        raise InputError(f"{table.source}: more than one column is named {repeated[0]!r}: give them different names")
    complete = has_target
    for column in inputs.values():
        complete = complete & ~np.isnan(column)
    if not complete.any():
        raise InputError(f"{table.source}: every row has a gap. Leave out the columns with most gaps, with --ignore.")
    if not complete.all():
        gaps = table.lines[~complete]
        table.notes.append(
            f"Left out {counted(len(gaps), 'row')} with a missing or infinite value ({line_list(gaps)})."
        )
    matrix = np.empty((complete.sum(), len(inputs)))
    for place, index in enumerate(list(inputs)):
        matrix[:, place] = inputs.pop(index)[complete]
    return Dataset(matrix, values[complete], variable_names(labels)), labels


def _numbers(table: Table, column: int) -> Floats:
    try:
        return table.numbers(column)
    except InputError as error:
        raise InputError(f"{error} (--ignore leaves a column out)") from None


def _input_columns(table: Table, columns: list[int], has_target: np.ndarray) -> dict[int, Floats]:
    inputs = {}
    left_out: dict[str, list[str]] = {}
    for column in columns:
        if column == 0 and table.index_column:
            reason = "the saved row index"
        elif table.is_text(column):
            reason = "text"
        elif np.isnan((values := _numbers(table, column))[has_target]).mean() > 0.5:
            reason = "mostly empty"
        else:
            inputs[column] = values
            continue
        left_out.setdefault(reason, []).append(repr(table.names[column]))
    notes = [f"Left out as {reason}: {listed(labels)}." for reason, labels in left_out.items()]
    if not inputs:
        raise InputError(" ".join([f"{table.source}: no column of numbers besides the target.", *notes]))
    table.notes += notes
    return inputs
