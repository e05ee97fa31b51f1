"""The rows of a text table that hold data, as opposed to comments, totals and footnotes."""

import csv
import io
import re
from collections.abc import Callable

from backgraft.files.tables import numerals
from backgraft.files.tables.header import Row, is_remark
from backgraft.files.tables.layout import LONG_CELL, Layout, split_rows
from backgraft.files.tables.source import Source
from backgraft.runtime.wording import counted

_SURE_LABELS = (
    r"(grand )?totals?|sum|summe|gesamt|mean|average|avg|mittelwert|median|variance"
    r"|(std?\.?|standard) ?(dev|deviation|err|error)"
)
_DOUBTFUL_LABELS = r"min|max|minimum|maximum|range|count|n|s\.?d|std|s\.?e|sem|var|cv|rsd"  # SD is also a state
_SURE_SUMMARY, _ANY_SUMMARY = (
    re.compile(rf"({labels})[.:]?\s*", re.IGNORECASE) for labels in (_SURE_LABELS, f"{_SURE_LABELS}|{_DOUBTFUL_LABELS}")
)


def parse_rows(source: Source, text: str, first_line: int, layout: Layout) -> tuple[list[Row], str]:
    """The rows of some lines that are neither empty nor comments, and the text of a last row whose quote is open."""
    lines = list(io.StringIO(text))
    separator, width = layout.separator, layout.width
    rows: list[Row] = []
    last = 0
    try:
        for first, last, cells in split_rows([*lines, "\n"], separator):  # only an open quote takes in the extra line
            line = first_line + first - 1
            if last > first and any(_holds_rows(cell, separator, width) for cell in cells):
                raise source.error("a quotation mark opened here runs over the rows below", line)
            if first <= len(lines) < last:
                return rows, "".join(lines[first - 1 :])
            is_data = line >= layout.first_line and line not in layout.units_lines
            if not is_data or not any(map(str.strip, cells)):
                continue
            if not is_remark(cells, separator) or (lines[first - 1].lstrip().startswith('"') and any(cells[1:])):
                rows.append(Row(line, cells))  # "# 12" in quotes, with values beside it, is a label
    except csv.Error:
        raise source.error(LONG_CELL, first_line + last) from None
    return rows, ""


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell's later lines look like rows of the table, rather than like a note of several lines."""
    rows = [row for line in cell.split("\n")[1:] if len(row := line.split(separator)) == width]
    return len(rows) > 1 or any(numerals.is_number(text.strip()) for row in rows for text in row)


def fitted(source: Source, row: Row, width: int, layout: Layout) -> list[str]:
    """The row's `width` cells. Only empty ones may lie beyond."""
    cells = row.cells
    if len(cells) >= width and not any(map(str.strip, cells[width:])):
        return cells[:width]
    header = f"the header on {source.unit} {layout.header.line} has" if layout.header else "the other rows have"
    hint = "If the table is read wrongly, set --separator or --header."
    if layout.separator == "," and len(cells) > width:
        hint = "Cells that hold a comma, such as decimal commas, need quotation marks or another --separator."
    elif layout.separator == " ":
        hint = "Between spaces, a gap needs a mark such as NA, and a name with a space needs quotation marks."
    raise source.error(f"{counted(len(cells), 'cell')}, but {header} {width}. {hint}", row.line)


def pop_footer(rows: list[Row], width: int) -> list[int]:
    """Remove the lone words below the last row of data, and return their lines."""
    lines = []
    while rows and width > 1:
        label, *others = filter(None, map(str.strip, rows[-1].cells))
        is_incomplete = len(rows[-1].cells) != width or not others
        if not is_incomplete or not numerals.is_word(label) or any(map(numerals.is_number, others)):
            break
        lines.append(rows.pop().line)
    return lines[::-1]


def pop_summary(rows: list[Row], occurs_above: Callable[[int, str], bool]) -> list[int]:
    """Remove the totals and statistics that end a spreadsheet, unless rows of data have their labels too."""
    labels: list[str] = []
    for row in reversed(rows):
        column, label = next((column, cell) for column, cell in enumerate(row.cells) if cell.strip())
        if not _ANY_SUMMARY.fullmatch(label) or occurs_above(column, label):
            break
        if sum(other.cells[column : column + 1] == [label] for other in rows) > 1:
            break
        labels.append(label)
    return [rows.pop().line for _ in labels][::-1] if any(map(_SURE_SUMMARY.fullmatch, labels)) else []
