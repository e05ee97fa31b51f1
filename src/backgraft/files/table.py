"""The one table reader. Cells stay text until a caller asks for a column's numbers."""

import csv
import io
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from backgraft.files import numerals
from backgraft.files.reading import Reading
from backgraft.files.table_layout import SAMPLE_ROWS, Layout, find_layout
from backgraft.files.table_rows import data_rows, line_list
from backgraft.files.text import decode, read_text
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import default_names, find_columns

_CELL_END = "\0"  # a column is kept as one string, which takes a fraction of the memory of a string for each cell
_CHUNK_CELLS = 1 << 14
_SAMPLE_CHARACTERS = 1 << 18
_JUDGED_CHARACTERS = 1 << 14
_NOT_PLAIN_NUMBERS = re.compile(r"[^-+.\deE\0]|[^eE\0][-+]|\.\d*\.|(?<![\d.])[eE]")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_TRUTH_VALUE = re.compile("|".join(_TRUTH_VALUES), re.IGNORECASE)
_BINARY = re.compile(r"[\x00-\x08]")


@dataclass
class Table:
    source: str  # the file, for messages
    names: tuple[str, ...]
    lines: NDArray[np.int64]  # of each row in the file
    has_header: bool
    index_column: bool  # whether the first column is a row index saved with the data
    notes: list[str]  # what the reader decided, a line each. Asking for numbers may add to them.
    separator: str
    decimal: str | None  # the decimal mark, if the user gave it
    _columns: list[str]

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> int:
        """The column of this name, in any letter case."""
        return self.find_all([name])[0]

    def find_all(self, names: Iterable[str], known: Collection[str] = ()) -> list[int]:
        try:
            return find_columns(names, self.names, known)
        except InputError as error:
            raise InputError(f"{self.source}: {error}") from None

    def cells(self, column: int) -> list[str]:
        """The column's text, without padding."""
        return list(map(str.strip, self._columns[column].split(_CELL_END)))

    def kind(self, column: int) -> Literal["number", "date", "text"]:
        if re.match(r"\d{4}-\d\d-\d\d", self._columns[column].lstrip(_CELL_END)):
            return "date"
        return "text" if self.is_text(column) else "number"

    def dates(self, column: int) -> NDArray[np.datetime64]:
        """The column's moments in microseconds, with NaT for gaps."""
        return np.array(["" if numerals.is_gap(cell) else cell for cell in self.cells(column)], "datetime64[us]")

    def release(self, column: int) -> None:
        """Free the memory of a column that is no longer needed."""

    def where(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> str:
        """These rows' places in the file, for a message."""
        return line_list(self.lines[rows])

    def is_text(self, column: int) -> bool:
        """Whether the column is words, with hardly a number among them. Its first few thousand cells decide."""
        start = self._columns[column].lstrip(_CELL_END)[:_JUDGED_CHARACTERS]
        if not _NOT_PLAIN_NUMBERS.search(start) or self._is_true_or_false(column):
            return False
        cells = [cell.strip() for cell in start.split(_CELL_END)]
        cells, _ = numerals.without_unit(cells if len(start) < _JUDGED_CHARACTERS else cells[:-1] or cells)
        return sum(map(numerals.is_word, cells)) > 4 * sum(map(numerals.is_number, cells))

    def _is_true_or_false(self, column: int) -> bool:
        if not _TRUTH_VALUE.search(self._columns[column], 0, _JUDGED_CHARACTERS):
            return False
        return all(cell.lower() in _TRUTH_VALUES or numerals.is_gap(cell) for cell in set(self.cells(column)))

    def numbers(self, column: int) -> NDArray[np.float64]:
        """The column's values, with NaN for gaps. Any other text is an error."""
        values = np.array(self._floats(column))
        values[np.isinf(values)] = np.nan
        return values

    def _floats(self, column: int) -> list[float]:
        """The quickest reading that the column's spelling allows."""
        text = self._columns[column]
        # `float` would read 1_2 as 12, and 1.500 as 1.5 in a file whose points separate thousands.
        if "," not in text and "_" not in text and ("." not in text or self._points_are_decimal):
            with suppress(msgspec.DecodeError):  # most numerals are JSON too, and its parser is the fastest exact one
                if values := msgspec.json.decode(f"[{text.replace(_CELL_END, ',')}]", type=list[float]):
                    return values
            with suppress(ValueError):
                return [np.nan if numerals.is_gap(cell) else float(cell) for cell in self.cells(column)]
        if self._is_true_or_false(column):
            self._note(f"Read true as 1 and false as 0 in column {self.names[column]!r}.")
            return [_TRUTH_VALUES.get(cell.lower(), np.nan) for cell in self.cells(column)]
        return [float(cell or "nan") for cell in self.plain_numerals(column)]

    def plain_numerals(self, column: int) -> list[str]:
        """The column's numbers with a decimal point and nothing else, and "" for gaps."""
        cells, unit = numerals.without_unit(self.cells(column))
        if unit:
            self._note(f"Read column {self.names[column]!r} without its unit {unit!r}.")
        decimal = self._decimal_mark(column, cells)
        is_numeral = numerals.NUMERALS[decimal].fullmatch
        for row, cell in enumerate(cells):
            if is_numeral(cell):
                cells[row] = numerals.plain(cell, decimal)
            elif numerals.is_gap(cell):
                cells[row] = ""
            else:
                mark = f" with the decimal mark {decimal!r}" if numerals.is_number(cell) else ""
                raise InputError(f"{self.place(row, column)}: {cell[:40]!r} is not a number{mark}")
        return cells

    def portable_cells(self, column: int) -> list[str]:
        """The column for a comma-separated file: numbers get decimal points, and the rest stays as it was written."""
        cells, text = self.cells(column), self._columns[column]
        has_other_marks = "," in text or ("." in text and not self._points_are_decimal)
        if has_other_marks and not any(map(numerals.is_word, cells)):
            with suppress(InputError):
                return [plain or cell for plain, cell in zip(self.plain_numerals(column), cells, strict=True)]
        return cells

    def place(self, row: int, column: int) -> str:
        return f"{self.source}, line {self.lines[row]}, column {column + 1} ({self.names[column]!r})"

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    @cached_property
    def _points_are_decimal(self) -> bool:
        if self.decimal:
            return self.decimal == "."
        with_commas = (column for column, text in enumerate(self._columns) if "," in text)
        return not any("," in self._marks_of(column) for column in with_commas)

    @cached_property
    def _marks_of_file(self) -> set[str]:
        return {mark for column in range(len(self.names)) for mark in self._marks_of(column)}

    def _marks_of(self, column: int) -> set[str]:
        return set() if self.is_text(column) else numerals.proven_marks(numerals.without_unit(self.cells(column))[0])

    def _decimal_mark(self, column: int, cells: list[str]) -> str:
        """The column's own evidence decides, then the other columns'. `1,500` with neither is never guessed at."""
        text = self._columns[column]
        if self.decimal or ("," not in text and ("." not in text or self._points_are_decimal)):
            return self.decimal or "."
        if own := numerals.proven_marks(cells):
            return max(sorted(own), key=text.count)
        row = next((row for row, cell in enumerate(cells) if {",", "."} & set(cell) and numerals.is_number(cell)), None)
        if row is None:
            return "."
        marks = self._marks_of_file or ({","} if self.separator == ";" else set())
        readings = {mark: f"{float(numerals.plain(cells[row], mark)):g}" for mark in ".,"}
        if len(marks) != 1:
            raise InputError(
                f"{self.place(row, column)}: {cells[row]!r} could be {' or '.join(readings.values())}. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
        (mark,) = marks
        if mark not in cells[row]:
            self._note(f"Read {cells[row]} in column {self.names[column]!r} as {readings[mark]}.")
        return mark


def read_table(
    path: str | Path, expect: Collection[str] = (), decimal: str | None = None, *, reading: Reading | None = None
) -> Table:
    """Read a text table, or standard input for "-". Column names to `expect` help to find the header among titles."""
    decimal = reading.decimal if reading else decimal
    source = "standard input" if str(path) == "-" else str(path)
    text = decode(sys.stdin.buffer.read()) if str(path) == "-" else read_text(Path(path))
    if len(_BINARY.findall(text, 0, 256)) > 4:
        raise InputError(f"{source}: not a text table. Save it as CSV.")
    # Lines are read from UTF-8 bytes because StringIO takes four bytes a character.
    stream = io.TextIOWrapper(io.BytesIO(text.replace(_CELL_END, "").encode()), "utf-8")
    del text
    try:
        layout = find_layout(_first_lines(stream), expect)
        if layout is None:
            raise InputError(f"{source}: no rows: the file is empty")
        stream.seek(0)
        return _read_body(source, stream, layout, decimal)
    except csv.Error as error:
        raise InputError(f"{source}: {error}. Is a quotation mark left open?") from error


def _first_lines(stream: Iterable[str]) -> list[str]:
    lines: list[str] = []
    characters = rows = 0
    for line in stream:
        lines.append(line)
        if line.strip() and not line.startswith("#"):
            characters, rows = characters + len(line), rows + 1
        if rows >= SAMPLE_ROWS or (rows >= 8 and characters > _SAMPLE_CHARACTERS):
            break
    return lines


def _read_body(source: str, stream: Iterable[str], layout: Layout, decimal: str | None) -> Table:
    notes = []
    if layout.title_lines:
        notes.append(f"Skipped the text above the table ({line_list(layout.title_lines)}).")
    if layout.units_lines:
        notes.append(f"Skipped the text below the header ({line_list(layout.units_lines)}).")
    header = (
        [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in layout.header.cells] if layout.header else []
    )
    width = max((column + 1 for column, name in enumerate(header) if name), default=0)
    width = max(width, min(len(header), layout.width)) if header else layout.width
    lines: list[int] = []
    rows = data_rows(source, stream, layout, width, notes)
    chunks: list[list[str]] = []
    while chunk := list(islice(rows, max(64, _CHUNK_CELLS // width))):
        chunk_lines, cells = zip(*chunk, strict=True)
        lines += chunk_lines
        chunks.append(list(map(_CELL_END.join, zip(*cells, strict=True))))
    if not lines:
        raise InputError(f"{source}: no rows of data below the header")
    columns = list(map(_CELL_END.join, zip(*chunks, strict=True)))
    kept = [k for k in range(width) if (header and header[k]) or columns[k].strip(_CELL_END + " ")]
    if header:
        names = tuple(header[k] or f"column {k + 1}" for k in kept)
    else:
        names = default_names(len(kept))
        notes.append(f"Found no header, so the columns are called {names[0]} to {names[-1]}.")
    index_column = bool(header) and kept[0] == 0 and header[0] in ("", "Unnamed: 0")
    columns = [columns[k] for k in kept]
    return Table(source, names, np.array(lines), bool(header), index_column, notes, layout.separator, decimal, columns)
