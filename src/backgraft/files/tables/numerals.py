"""Numbers and gaps as people write them in cells."""

import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec
import numpy as np
from numpy.typing import NDArray

CELL_END = "\0"  # a column is kept as one string, which takes a fraction of the memory of a string for each cell

# fmt: off
GAPS = frozenset({
    "", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "nil", "missing", "?", ".", "-", "--", "\u2013",
    "\u2014", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity",
    "n.a", "n.d.", "+nan", "nat", "\\n", "---", "nan(ind)", "-nan(ind)", "1.#inf", "-1.#inf", "1.#qnan", "-1.#ind",
    "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv", "#wert!", "#zahl!",
})
# fmt: on
_SPACERS = " \u00a0\u2009\u202f'\u2019"  # between thousands, whatever the decimal mark
_MARKS = {".": ".\uff0e", ",": ","}
OTHER_MARK = {".": ",", ",": "."}


def _numeral(decimal: str) -> str:
    point, thousands = f"[{_MARKS[decimal]}]", f"[{OTHER_MARK[decimal]}{_SPACERS}]"
    scientific = rf"(?:\d+(?:{point}\d*)?|{point}\d+)(?:[eEdD][-+\u2212]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+(?:{point}\d*)?"
    size = f"(?:{scientific}|{grouped})"
    return rf"[-+\u2212\uff0d]?{size}|\({size}\)|{size}-"  # accountants write -5 as (5) or 5-


NUMERALS = {decimal: re.compile(_numeral(decimal)) for decimal in OTHER_MARK}
_ANY_NUMERAL = f"{_numeral('.')}|{_numeral(',')}"
_NUMBER = re.compile(_ANY_NUMERAL)
_QUANTITY = re.compile(rf"([$€£¥]?) ?({_ANY_NUMERAL})\s?((?:[^\W\d_]|[%‰°$€£¥])\S{{0,9}})?")
_TO_PYTHON = {
    decimal: str.maketrans(f"{decimal}\uff0e\u2212\uff0d(dD", "..---ee", f"{other}{_SPACERS})")
    for decimal, other in OTHER_MARK.items()
}
_TO_SHAPE = bytes.maketrans(b"023456789\x01", b"1111111110")


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_number(cell)


def plain(numeral: str, decimal: str) -> str:
    """The numeral as `float` reads it."""
    text = numeral.translate(_TO_PYTHON[decimal])
    return f"-{text[:-1]}" if text[-1] == "-" else text


def proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell needs. `1,5` needs the comma; `15` and `1,500` are numbers with either."""
    marks: set[str] = set()
    for cell in cells:
        if "," in cell or "." in cell:
            fitting = [decimal for decimal, numeral in NUMERALS.items() if numeral.fullmatch(cell)]
            if len(fitting) == 1:
                marks.update(fitting)
    return marks


def split_cells(text: str) -> list[str]:
    return list(map(str.strip, text.split(CELL_END)))


def shapes(text: str) -> set[str]:
    """A column's cells with every digit but a leading zero made 1. A million numerals have only a few shapes."""
    content = f"{CELL_END}{text}".encode()
    for before in (CELL_END, *" +-(/\u2212"):
        if before == CELL_END or before in text:
            content = content.replace(f"{before}0".encode(), f"{before}\x01".encode())
    return set(map(str.strip, set(content.translate(_TO_SHAPE)[1:].decode().split(CELL_END))))


def plain_floats(text: str, decimal: str) -> NDArray[np.float64] | None:
    """The values of a column of gaps and numerals with no sign but this decimal mark. None for any other column."""
    if OTHER_MARK[decimal] in text or "_" in text:  # `float` would read 1_2 as 12
        return None
    text = text.replace(decimal, ".")
    with suppress(msgspec.DecodeError):  # most numerals are JSON too, and its parser is the fastest exact one
        if values := msgspec.json.decode(f"[{text.replace(CELL_END, ',')}]", type=list[float]):
            return np.array(values)
    try:
        return np.array([np.nan if is_gap(cell) else float(cell) for cell in split_cells(text)])
    except ValueError:
        return None


def grouped_floats(text: str, decimal: str) -> NDArray[np.float64] | None:
    """As `plain_floats`, but with separators between thousands."""
    if separators := [mark for mark in OTHER_MARK[decimal] + _SPACERS if mark in text]:
        if not all(NUMERALS[decimal].fullmatch(shape) or is_gap(shape) for shape in shapes(text)):
            return None
        for mark in separators:
            text = text.replace(mark, "")
    return plain_floats(text, decimal)


def without_unit(cells: list[str]) -> tuple[list[str], str]:
    """The cells without the unit or currency sign that every one of them carries, and that unit. Else as they were."""
    numerals, units = [], set()
    for cell in cells:
        if not is_gap(cell):
            match = None if is_number(cell) else _QUANTITY.fullmatch(cell)
            if match is None:
                return cells, ""
            cell = match[2]
            units.add(match[1] + (match[3] or ""))
        numerals.append(cell)
    return (numerals, units.pop()) if len(units) == 1 else (cells, "")
