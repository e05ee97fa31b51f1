"""Columns of numerals as numbers. Their decimal mark may depend on the rest of the table."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from backgraft.files.tables import numerals
from backgraft.files.tables.contents import Contents, Floats
from backgraft.runtime.errors import InputError


class NumberReader:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    def numbers(self, column: int) -> Floats:
        stored = self._stored_values(column)
        if stored is not None:
            return stored
        values = numerals.grouped_floats(self._contents.text(column), self._decimal_mark(column))
        if values is None:
            values = np.array([float(cell or "nan") for cell in self._plain_numerals(column)])
        values[np.isinf(values)] = np.nan
        return values

    def portable_cells(self, column: int) -> list[str]:
        text = self._contents.text(column)
        cells = numerals.split_cells(text)
        if self._stored_values(column) is not None:
            return numerals.split_cells(text.replace(",", ".")) if "," in text else cells
        has_other_marks = "," in text or ("." in text and not self._points_are_decimal)
        if has_other_marks and not any(map(numerals.is_word, numerals.shapes(text))):
            with suppress(InputError):
                return [plain or cell for plain, cell in zip(self._plain_numerals(column), cells, strict=True)]
        return cells

    def _stored_values(self, column: int) -> Floats | None:
        """The numbers read with the file, if they stand now that all is known: 1.500 is 1500 beside decimal commas."""
        contents = self._contents
        values = contents.columns[column].values
        is_settled = values is None or contents.values_decimal == "," or not contents.separator
        return values if is_settled or self._points_are_decimal or self._marks_of(column) == {"."} else None

    def _plain_numerals(self, column: int) -> list[str]:
        """The column's numbers with a decimal point and nothing else, and "" for gaps."""
        contents = self._contents
        cells, unit = numerals.without_unit(contents.cells(column))
        if unit:
            contents.note(f"Read column {contents.names[column]!r} without its unit {unit!r}.")
        decimal = self._decimal_mark(column)
        is_numeral = numerals.NUMERALS[decimal].fullmatch
        for row, cell in enumerate(cells):
            if is_numeral(cell):
                cells[row] = numerals.plain(cell, decimal)
            elif numerals.is_gap(cell):
                cells[row] = ""
            else:
                mark = f" with the decimal mark {decimal!r}" if numerals.is_number(cell) else ""
                raise InputError(f"{contents.place(row, column)}: {cell[:40]!r} is not a number{mark}")
        return cells

    @cached_property
    def _points_are_decimal(self) -> bool:
        if self._contents.decimal:
            return self._contents.decimal == "."
        with_commas = (column for column, stored in enumerate(self._contents.columns) if "," in stored.text)
        return not any("," in self._marks_of(column) for column in with_commas)

    @cached_property
    def _marks_of_file(self) -> set[str]:
        return {mark for column in range(len(self._contents.columns)) for mark in self._marks_of(column)}

    def _marks_of(self, column: int) -> set[str]:
        stored = self._contents.columns[column]
        if stored.spelling != "numeral":
            return set()
        return numerals.proven_marks(numerals.without_unit([shape])[0][0] for shape in numerals.shapes(stored.text))

    def _decimal_mark(self, column: int) -> str:
        """The column's own evidence decides, then the other columns'. `1,500` with neither is never guessed at."""
        contents = self._contents
        text = contents.text(column)
        if contents.decimal or ("," not in text and ("." not in text or self._points_are_decimal)):
            return contents.decimal or "."
        if own := self._marks_of(column):
            return max(sorted(own), key=text.count)
        cells, _ = numerals.without_unit(contents.cells(column))
        row = next((row for row, cell in enumerate(cells) if {",", "."} & set(cell) and numerals.is_number(cell)), None)
        if row is None:
            return "."
        marks = self._marks_of_file or ({","} if contents.separator == ";" else set())
        readings = {mark: f"{float(numerals.plain(cells[row], mark)):g}" for mark in ".,"}
        if len(marks) != 1:
            raise InputError(
                f"{contents.place(row, column)}: {cells[row]!r} could be {' or '.join(readings.values())}. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
        (mark,) = marks
        if mark not in cells[row]:
            contents.note(f"Read {cells[row]} in column {contents.names[column]!r} as {readings[mark]}.")
        return mark
