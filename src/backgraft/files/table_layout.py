"""Where a text table's cells are: its separator, its header, and the lines above the data."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from backgraft.files.numerals import is_gap, is_number, is_word
from backgraft.runtime.names import loose

SEPARATORS = ("\t", ";", "|", ",", " ")  # ties go to the earlier, since the later ones also occur inside cells
SAMPLE_ROWS = 100
_SAMPLE_COLUMNS = 40  # enough to tell a header from data
_REMARK = re.compile(r"#+\s|```|sep=.?$")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: Row | None
    units_lines: list[int]  # rows of words between the header and the numbers
    first_line: int  # of the data
    title_lines: list[int]
    merit: tuple[bool, int]  # whether it has a header above numbers, then how well the rows agree


def split_rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of each record. A space stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 0
    for cells in reader:
        yield line + 1, reader.line_num, cells
        line = reader.line_num


def is_remark(cells: list[str], separator: str) -> bool:
    """Whether the row is a comment. A first cell such as `#12` or `#N/A` with values beside it is data."""
    first = cells[0].strip()
    if not first.startswith(("#", "`", "sep=")) or is_gap(first):
        return False
    return bool(_REMARK.match(first)) or (first[0] == "#" and (separator == " " or not any(cells[1:])))


def find_layout(lines: list[str], expected: Collection[str]) -> Layout | None:
    """The best reading of a file's first lines, or None if they are empty. `expected` names help to find the header."""
    wanted = set(map(loose, expected))
    layouts = [layout for separator in SEPARATORS if (layout := _read_with(separator, lines, wanted))]
    wide = [layout for layout in layouts if layout.width > 1]
    single = [layout for layout in layouts[:1] if layout.width == 1 and (not wide or _is_one_named_column(layout))]
    return max(wide + single, key=lambda layout: layout.merit, default=None)


def _is_one_named_column(layout: Layout) -> bool:
    return layout.merit[0] and layout.header is not None and "," not in layout.header.cells[0]


def _read_with(separator: str, lines: list[str], wanted: set[str]) -> Layout | None:
    stripped = (Row(line, [cell.strip() for cell in cells]) for line, _, cells in split_rows(lines, separator))
    everything = [row for row in stripped if any(row.cells)]
    rows = list(islice((row for row in everything if not is_remark(row.cells, separator)), SAMPLE_ROWS))
    if not rows or sum(row.cells[0].endswith((",", ";")) for row in rows) * 2 > len(rows):
        return None  # this separator is only the padding beside the real one
    grid = _Grid(rows)
    header = _find_header(grid, everything, separator, wanted)
    is_sound = bool(grid.numeric) and header is not None
    above = [row for row in rows if row.line < grid.start]
    if header is None:  # names of another width are a fault to report, not a title
        header = next((row for row in reversed(above) if sum(map(bool, row.cells)) > 1), None)
    first_line = header.line + 1 if header else grid.start
    titles = [row.line for row in rows if row.line < (header.line if header else grid.start)]
    units = [
        row.line
        for row in above
        if row.line >= first_line and not grid.count(is_number, row) and grid.count(is_word, row)
    ]
    misfits = sum(len(row.cells) != grid.width for row in rows if row.line >= first_line)
    merit = is_sound, -misfits if is_sound else len(grid.full)
    return Layout(separator, grid.width, header, units, first_line, titles, merit)


class _Grid:
    """The shape of the data. It is judged on the lower half of the rows, which titles and headers do not reach."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
        self.full = [row for row in rows if len(row.cells) == self.width]
        lower = [row.cells for row in self.full[len(self.full) // 2 :]]
        self.used = used = [column for column in range(self.width) if any(cells[column] for cells in lower)]
        sampled = used[: _SAMPLE_COLUMNS // 2] + used[_SAMPLE_COLUMNS // 2 :][-_SAMPLE_COLUMNS // 2 :]
        self.numeric = [column for column in sampled if _mostly_numbers([cells[column] for cells in lower])]
        data = (row for row in self.full if self.count(is_number, row) and not self.count(is_word, row))
        self.start = next(data, self.full[0]).line  # of the first row of numbers

    def count(self, test: Callable[[str], bool], row: Row) -> int:
        """The row's cells in numeric columns that pass the test."""
        return sum(test(row.cells[column]) for column in self.numeric if column < len(row.cells))

    def filled(self, row: Row) -> int:
        return sum(bool(row.cells[column]) for column in self.used if column < len(row.cells))


def _find_header(grid: _Grid, everything: list[Row], separator: str, wanted: set[str]) -> Row | None:
    """The row that best names the grid's columns. `everything` has the comments too."""
    used = len(grid.used)
    if not grid.numeric:
        return max(grid.full, key=lambda row: min(grid.filled(row), used - (used > 2)))
    remarks = {row.line for row in everything} - {row.line for row in grid.rows}

    def named(row: Row) -> int:
        return len(wanted.intersection(map(loose, row.cells))) if wanted else 0

    def rank(row: Row) -> tuple[int, ...]:
        nearest_remark = row.line if row.line in remarks else 0
        return named(row), row.line not in remarks, grid.filled(row), grid.count(is_word, row), nearest_remark

    above = [_uncommented(row, separator) for row in everything if row.line < grid.start]
    if separator in " \t":  # R writes no name above its row names
        above = [Row(row.line, ["", *row.cells]) if _lacks_row_name(row, grid.full) else row for row in above]
    fitting = [row for row in above if len(row.cells) > grid.used[-1] and not any(row.cells[grid.width :])]
    candidates = [row for row in fitting if named(row) or 2 * grid.filled(row) > used]
    # A header may be made of numbers, or lie below details that look like data.
    candidates += [
        row for row in grid.full if (row.line == grid.start or not grid.count(is_number, row)) and named(row)
    ]
    return max(candidates, key=rank, default=None)


def _mostly_numbers(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))


def _uncommented(row: Row, separator: str) -> Row:
    """NumPy and gnuplot write the header as a comment."""
    if not is_remark(row.cells, separator):
        return row
    first = row.cells[0].lstrip("# ")
    return Row(row.line, [first, *row.cells[1:]] if first or separator != " " else row.cells[1:])


def _lacks_row_name(header: Row, rows: list[Row]) -> bool:
    numbered = [row.cells[0] for row in rows] == [str(number + 1) for number in range(len(rows))]
    return numbered and len(header.cells) == len(rows[0].cells) - 1 and header.line == rows[0].line - 1
