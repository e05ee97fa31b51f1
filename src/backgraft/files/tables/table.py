"""The one table reader. A column offers its kind, and its cells as text, numbers or dates."""

import weakref
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Literal

import numpy as np
from numpy.typing import NDArray

from backgraft.files.tables import dates, numerals
from backgraft.files.tables.contents import TRUTH_VALUES, Contents, Floats
from backgraft.files.tables.delimited import read_text_table
from backgraft.files.tables.numbers import NumberReader
from backgraft.files.tables.reading import Reading
from backgraft.files.tables.source import Source, open_seekable, scratch_file
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import find_columns

Kind = Literal["number", "date", "text"]

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PACKED_STARTS = (b"\x1f\x8b", b"BZh9", b"\xfd7zX", b"\x28\xb5\x2f\xfd")


class Table:
    def __init__(self, contents: Contents, reading: Reading) -> None:
        self.source = contents.source.name  # for messages
        self.names = contents.names
        self.lines = contents.lines  # of each row in the file
        self.positions = tuple(contents.margin + column.position for column in contents.columns)  # likewise, from 0
        self.has_header = contents.header is not None
        self.index_column = contents.starts_with_index  # whether the first column is a row index saved with the data
        self.notes = contents.notes  # what the reader decided, a line each. Asking for values may add to them.
        self._contents, self._numbers, self._date_order = contents, NumberReader(contents), reading.date_order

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

    def place(self, row: int, column: int) -> str:
        return self._contents.place(row, column)

    def where(self, rows: list[int] | NDArray[np.bool_] | NDArray[np.intp]) -> str:
        """These rows' places in the file, for a message."""
        return self._contents.source.places(self.lines[rows])

    def kind(self, column: int) -> Kind:
        """Dates and text have hardly a number among them. The first thousand or so cells decide."""
        spelling = self._contents.columns[column].spelling
        return "date" if spelling == "date" else "text" if spelling == "text" else "number"

    def is_true_or_false(self, column: int) -> bool:
        return self._contents.columns[column].spelling == "truth"

    def cells(self, column: int) -> list[str]:
        """The column's text, without padding. A long table has to read its file again for the text of numbers."""
        return self._contents.cells(column)

    def portable_cells(self, column: int) -> list[str]:
        """The column for a comma-separated file: numbers get decimal points, and the rest stays as it was written."""
        return self._numbers.portable_cells(column)

    def numbers(self, column: int) -> Floats:
        """The column's values, which may be read-only, with NaN for gaps. Any other text is an error."""
        spelling = self._contents.columns[column].spelling
        if self.is_true_or_false(column):
            self._contents.note(f"Read true as 1 and false as 0 in column {self.names[column]!r}.")
            return np.array([TRUTH_VALUES.get(cell.lower(), np.nan) for cell in self.cells(column)])
        return self._seconds(column) if spelling == "clock" else self._numbers.numbers(column)

    def dates(self, column: int) -> NDArray[np.datetime64]:
        """The column's moments in microseconds, with NaT for gaps. Any other text is an error."""

        def note(example: str) -> None:
            self._contents.note(f"Read {example} in column {self.names[column]!r}.")

        return dates.read_moments(
            self._contents.text(column), self._date_order, partial(self.place, column=column), note
        )

    def release(self, column: int) -> None:
        """Free the numbers of a long table's column. Asking for them again reads the file again."""
        self._contents.columns[column].values = None

    def _seconds(self, column: int) -> Floats:
        cells = self.cells(column)
        seconds = {cell: dates.clock_seconds(cell) for cell in dict.fromkeys(cells) if not numerals.is_gap(cell)}
        for cell, value in seconds.items():
            if value is None:
                raise InputError(f"{self.place(cells.index(cell), column)}: {cell[:40]!r} is not a time")
        example = next(reversed(seconds))
        self._contents.note(
            f"Read the times in column {self.names[column]!r} as seconds: {example} is {seconds[example]:.15g}."
        )
        return np.array([seconds.get(cell, np.nan) for cell in cells])


def read_table(path: str | Path, expect: Collection[str] = (), *, reading: Reading | None = None) -> Table:
    """Read text, xlsx or Parquet, or standard input for "-". Names to `expect` help to find the sheet and header."""
    source, reading = Source("standard input" if str(path) == "-" else str(path)), reading or Reading()
    with ExitStack() as cleanup:
        try:
            contents = _read_contents(source, open_seekable(path, source, cleanup), cleanup, expect, reading)
        except OSError as error:
            raise source.error(f"cannot read: {error.strerror or error}") from error
        except MemoryError:
            raise source.error("not enough memory to read it") from None
        table = Table(contents, reading)
        weakref.finalize(table, cleanup.pop_all().close)  # a long table goes back to its file for the text of numbers
    return table


def _read_contents(
    source: Source, file: IO[bytes], cleanup: ExitStack, expect: Collection[str], reading: Reading
) -> Contents:
    """The first bytes tell the format, since a pipe has no name and a name may be wrong."""
    start = file.read(5)
    file.seek(0)
    if start.startswith(_WORKBOOK_STARTS):
        from backgraft.files.tables.workbook import read_workbook

        return read_workbook(source.name, file, scratch_file(cleanup), expect, reading)
    if reading.sheet is not None:
        raise source.error("--sheet is for a workbook, and this is none")
    if start.startswith(b"PAR1") and start[4:] < b"\x1f" and start[4:] not in b"\t\r\n":  # PAR1 may name a column
        from backgraft.files.tables.parquet import read_parquet

        return read_parquet(Source(source.name, "row"), file, reading.decimal)
    if start.startswith(_PACKED_STARTS):
        raise source.error("the file is compressed. Unpack it, or pipe it in, as with zcat FILE | backgraft fit -")
    return read_text_table(source, file, expect, reading)
