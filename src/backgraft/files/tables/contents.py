"""A table as it is stored, whatever the file's format."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from backgraft.files.tables import dates, numerals
from backgraft.files.tables.numerals import CELL_END
from backgraft.files.tables.source import Source
from backgraft.runtime.names import default_names

Floats = NDArray[np.float64]
TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_JUDGED_CHARACTERS, _JUDGED_CELLS = 1 << 15, 1000


@dataclass
class Column:
    position: int  # in the file
    text: str  # the cells between CELL_ENDs; only the first few unless `is_whole`
    is_whole: bool
    values: Floats | None  # of a long column of plain numerals, whose text would take more room

    @cached_property
    def spelling(self) -> Literal["numeral", "truth", "clock", "date", "text"]:
        """The first cells decide. Words with more than a few numbers among them are faults in a column of numbers."""
        if not self.is_whole or self.values is not None:
            return "numeral"
        start = numerals.split_cells(self.text[:_JUDGED_CHARACTERS])
        cells = _first_filled(start if len(self.text) <= _JUDGED_CHARACTERS else start[:-1])
        if len(cells) < 20 and len(self.text) > _JUDGED_CHARACTERS:
            cells = _first_filled(numerals.split_cells(self.text))
        if not cells or numerals.plain_floats(CELL_END.join(cells), ".") is not None:
            return "numeral"
        if all(cell.lower() in TRUTH_VALUES for cell in cells):
            others = {cell.lower() for cell in set(numerals.split_cells(self.text))} - TRUTH_VALUES.keys()
            return "truth" if all(map(numerals.is_gap, others)) else "text"
        words = [cell for cell in cells if not numerals.is_number(cell)]
        if len(words) <= 4 * (len(cells) - len(words)):
            return "numeral"
        if 2 * sum(dates.clock_seconds(word) is not None for word in words) > len(words):
            return "clock"
        if dates.are_dates(words):
            return "date"
        return "numeral" if numerals.without_unit(cells)[1] else "text"


def _first_filled(cells: list[str]) -> list[str]:
    return list(islice((cell for cell in cells if not numerals.is_gap(cell)), _JUDGED_CELLS))


@dataclass
class Contents:
    source: Source
    header: list[str] | None
    lines: NDArray[np.uint32]
    columns: list[Column]
    read_again: Callable[[], list[Column]]  # with the whole text of every column
    decimal: str | None  # the decimal mark, where the user or the format gives it
    values_decimal: str = "."  # the mark with which the columns' `values` were read
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    margin: int = 0  # a sheet's empty columns before the first position

    def __post_init__(self) -> None:
        """Name the columns, and drop those that have neither a name nor a cell."""
        labels = [" ".join(unicodedata.normalize("NFC", name).split()) for name in self.header or []]
        self.columns = [
            column
            for column in self.columns
            if (labels and labels[column.position]) or not column.is_whole or column.text.strip(CELL_END + " ")
        ]
        if labels:
            self.names = tuple(labels[column.position] or f"column {column.position + 1}" for column in self.columns)
        else:
            self.names = default_names(len(self.columns))
            self.note(f"Found no header, so the columns are called {self.names[0]} to {self.names[-1]}.")
        self.starts_with_index = bool(labels) and self.columns[0].position == 0 and labels[0] in ("", "Unnamed: 0")

    def text(self, column: int) -> str:
        if not self.columns[column].is_whole:
            again = self.read_again()
            for stored in self.columns:
                stored.text, stored.is_whole = again[stored.position].text, True
        return self.columns[column].text

    def cells(self, column: int) -> list[str]:
        return numerals.split_cells(self.text(column))

    def place(self, row: int, column: int) -> str:
        return f"{self.source.name}, {self.source.unit} {self.lines[row]}, column {column + 1} ({self.names[column]!r})"

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
