"""The rows of a text table that hold data, as opposed to comments, totals and footnotes."""

import re
from collections.abc import Iterable, Iterator

from backgraft.files import numerals
from backgraft.files.table_layout import Layout, is_remark, split_rows
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import listed

_SURE_LABELS = (
    r"(grand )?totals?|sum|summe|gesamt|mean|average|avg|mittelwert|median|variance"
    r"|(std?\.?|standard) ?(dev|deviation|err|error)"
)
_DOUBTFUL_LABELS = r"min|max|minimum|maximum|range|count|n|s\.?d|std|s\.?e|sem|var|cv|rsd"  # SD is also a state
_SURE_SUMMARY, _ANY_SUMMARY = (
    re.compile(rf"({labels})[.:]?\s*", re.IGNORECASE) for labels in (_SURE_LABELS, f"{_SURE_LABELS}|{_DOUBTFUL_LABELS}")
)
Rows = Iterator[tuple[int, list[str]]]


def data_rows(source: str, stream: Iterable[str], layout: Layout, width: int, notes: list[str]) -> Rows:
    """The line and `width` cells of each row of data. What is skipped below them is added to `notes`."""
    return _without_summary(_filled_rows(source, stream, layout, width, notes), notes)


def _filled_rows(source: str, stream: Iterable[str], layout: Layout, width: int, notes: list[str]) -> Rows:
    """Rows that are neither empty nor comments. Lone words are a footnote only below the last row of data."""
    separator = layout.separator
    footer: list[tuple[int, list[str]]] = []
    for line, last_line, cells in split_rows(stream, separator):
        if line < layout.first_line or line in layout.units_lines:
            continue
        if last_line > line and any(_holds_rows(cell, separator, width) for cell in cells):
            raise InputError(f"{source}, line {line}: a quotation mark opened here runs over the rows below")
        if len(cells) != width or not cells[0] or not cells[-1] or cells[0][0] in "#`":
            if not any(map(str.strip, cells)) or is_remark(cells, separator):
                continue
            is_incomplete = width > 1 and (len(cells) != width or not any(cells[1:]))
            if is_incomplete and numerals.is_word(cells[0]) and not any(map(numerals.is_number, cells[1:])):
                footer.append((line, cells))
                continue
            cells = _fitted(source, line, cells, width, layout)
        if footer:
            yield from ((line, _fitted(source, line, cells, width, layout)) for line, cells in footer)
            footer.clear()
        yield line, cells
    if footer:
        notes.append(f"Skipped the text below the table ({line_list(line for line, _ in footer)}).")


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell's later lines look like rows of the table, rather than like a note of several lines."""
    rows = [row for line in cell.split("\n")[1:] if len(row := line.split(separator)) == width]
    return len(rows) > 1 or any(numerals.is_number(text.strip()) for row in rows for text in row)


def _fitted(source: str, line: int, cells: list[str], width: int, layout: Layout) -> list[str]:
    if len(cells) >= width and not any(map(str.strip, cells[width:])):
        return cells[:width]
    header = f"the header on line {layout.header.line} has" if layout.header else "the other rows have"
    hints = {
        ",": ". Cells that hold a comma, such as decimal commas, need quotation marks or another separator.",
        " ": ". Between spaces, a gap needs a mark such as NA, and a name with a space needs quotation marks.",
    }
    hint = hints.get(layout.separator, "") if len(cells) > width or layout.separator == " " else ""
    raise InputError(f"{source}, line {line}: {counted(len(cells), 'cell')}, but {header} {width}{hint}")


def _without_summary(rows: Rows, notes: list[str]) -> Rows:
    """Leave out the totals and statistics that end a spreadsheet, unless rows of data have their labels too."""
    held: dict[str, tuple[int, list[str]]] = {}
    labels_of_data: set[str] = set()
    for row in rows:
        label = row[1][0]
        if _ANY_SUMMARY.fullmatch(label) and label not in held and label not in labels_of_data:
            held[label] = row
            continue
        if held:
            labels_of_data.update(held)
            yield from held.values()
            held.clear()
        yield row
    if any(map(_SURE_SUMMARY.fullmatch, held)):
        notes.append(f"Skipped the summary below the table ({line_list(line for line, _ in held.values())}).")
    else:
        yield from held.values()


def line_list(lines: Iterable[int]) -> str:
    text = listed(lines)
    return f"lines {text}" if "," in text else f"line {text}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
