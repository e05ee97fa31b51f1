"""Numbers and gaps as people write them in cells."""

import re
from collections.abc import Iterable

# fmt: off
_GAPS = frozenset({
    "", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "nil", "missing", "?", ".", "-", "--", "\u2013",
    "\u2014", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity",
    "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv",
})
# fmt: on
_SPACERS = " \u00a0\u2009\u202f'\u2019"  # between thousands, whatever the decimal mark
_MARKS = {".": ".\uff0e", ",": ","}
_OTHER_MARK = {".": ",", ",": "."}


def _numeral(decimal: str) -> str:
    point, thousands = f"[{_MARKS[decimal]}]", f"[{_OTHER_MARK[decimal]}{_SPACERS}]"
    scientific = rf"(?:\d+(?:{point}\d*)?|{point}\d+)(?:[eEdD][-+\u2212]?\d+)?"
    grouped = rf"[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+(?:{point}\d*)?"
    size = f"(?:{scientific}|{grouped})"
    return rf"[-+\u2212\uff0d]?{size}|\({size}\)|{size}-"  # accountants write -5 as (5) or 5-


NUMERALS = {decimal: re.compile(_numeral(decimal)) for decimal in _OTHER_MARK}
_ANY_NUMERAL = f"{_numeral('.')}|{_numeral(',')}"
_NUMBER = re.compile(_ANY_NUMERAL)
_QUANTITY = re.compile(rf"([$€£¥]?) ?({_ANY_NUMERAL})\s?((?:[^\W\d_]|[%‰°$€£¥])\S{{0,9}})?")
_TO_PYTHON = {
    decimal: str.maketrans(f"{decimal}\uff0e\u2212\uff0d(dD", "..---ee", f"{other}{_SPACERS})")
    for decimal, other in _OTHER_MARK.items()
}


def is_gap(cell: str) -> bool:
    return cell.lower() in _GAPS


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
