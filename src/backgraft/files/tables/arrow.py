"""Arrow's parser for the regular stretches of a long text table. Small tables never pay for this import."""

import re
from collections.abc import Container
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from backgraft.files.tables.collector import Block, Piece
from backgraft.files.tables.numerals import CELL_END, GAPS
from backgraft.files.tables.source import MAX_CELL_CHARACTERS

_GAP_SPELLINGS = sorted(
    {pad + spell(gap) for gap in GAPS for spell in (str, str.upper, str.title) for pad in ("", " ")}
)
_SPREADSHEET_ERRORS = "|".join(re.escape(gap) for gap in sorted(GAPS) if gap.startswith("#"))
_COMMON_GAPS = ["", "NA"]  # tried first, since Arrow builds a table of the spellings for each column of each block
_MOST_COLUMNS_FOR_ALL_GAPS = 200
_NEWLINE, _SPACE = b"\n "


def parse_block(text: str, separator: str, width: int, floats: Container[int], decimal: str) -> Block | None:
    """The rows of some whole lines, or None if `rows.parse_rows` might read them otherwise."""
    has_quotes = '"' in text
    if has_quotes and not _has_plain_quotes(text, separator):
        return None
    content, starts = _split_lines(text, separator)
    if not set(content[starts].tobytes()).isdisjoint(f' \t"#{separator}'.encode()):
        content, starts = _split_lines(_skipped_lines(separator).sub("\n", f"\n{text}")[1:], separator)
    lines = np.flatnonzero(content[starts] != _NEWLINE)
    if not len(lines):
        return Block(lines, len(starts), [])
    options = csv.ParseOptions(delimiter=separator, quote_char='"' if has_quotes else False)
    table = _parse(content, options, width, floats, decimal)
    if table is None or len(table) != len(lines):  # a row of another width, or a cell of several lines
        return None
    try:
        return Block(lines, len(starts), [as_piece(column.chunk(0)) for column in table.combine_chunks().columns])
    except OverflowError:
        return None


def _split_lines(text: str, separator: str) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    content = np.frombuffer(text.encode(), np.uint8)
    if separator == " ":
        content = _single_spaced(content)
    return content, np.append(0, np.flatnonzero(content[:-1] == _NEWLINE) + 1)


def _parse(
    content: NDArray[np.uint8], options: csv.ParseOptions, width: int, floats: Container[int], decimal: str
) -> pa.Table | None:
    names = list(map(str, range(width)))
    types = {name: pa.float64() if column in floats else pa.string() for column, name in enumerate(names)}
    attempts = [(types, _COMMON_GAPS)]
    if width <= _MOST_COLUMNS_FOR_ALL_GAPS:
        attempts.append((types, _GAP_SPELLINGS))
    attempts.append((dict.fromkeys(names, pa.string()), []))  # still far quicker than Python's parser
    for column_types, gaps in attempts:
        with suppress(pa.ArrowInvalid):
            return csv.read_csv(
                pa.BufferReader(pa.py_buffer(content)),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                options,
                csv.ConvertOptions(column_types=column_types, null_values=gaps, decimal_point=decimal),
            )
    return None


def as_piece(array: pa.Array) -> Piece:
    """An array of doubles or strings as it is stored. Raises OverflowError for a cell past the limit."""
    validity, *buffers = array.buffers()
    start, stop = array.offset, array.offset + len(array)
    if pa.types.is_float64(array.type):
        values = np.frombuffer(buffers[0], np.float64, stop)[start:]
        if array.null_count:
            is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=stop, bitorder="little")[start:]
            return np.where(is_valid, values, np.nan)
        return values
    ends = np.frombuffer(buffers[0], np.int32, stop + 1)[start:]
    if np.diff(ends).max() > MAX_CELL_CHARACTERS:
        raise OverflowError
    characters = np.frombuffer(buffers[1] or b"", np.uint8)[ends[0] : ends[-1]]
    characters = np.where(characters, characters, _SPACE)
    return np.insert(characters, ends[1:-1] - ends[0], ord(CELL_END)).tobytes().decode(errors="replace")


def _has_plain_quotes(text: str, separator: str) -> bool:
    """Whether no quotation mark has padding before it, or stays open at the end."""
    if text.count('"', text.rfind("\n", 0, -1) + 1) % 2:
        return False
    if separator == " ":  # closing up the spaces must not change a quoted cell
        return not any(padding in text for padding in ("  ", "\t"))
    return ' "' not in text or not re.search(f'[{re.escape(separator)}\n] +"', f"\n{text}")


def _skipped_lines(separator: str) -> re.Pattern[str]:
    """Lines of empty cells, and comments as `header.is_remark` knows them."""
    mark = re.escape(separator)
    comment = "#.*" if separator == " " else rf"#+ +[^\s{mark}].*|#[^{mark}\n]*{mark}*"
    comment += rf'|"#[^"\n]*"{mark}*'
    return re.compile(rf'\n(?:(?:[ \t{mark}]|"")++| *+(?!(?i:{_SPREADSHEET_ERRORS}))(?:{comment}))(?=\n)')


def _single_spaced(content: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """With one space for each run of spaces and tabs between cells, and none at the ends of a line."""
    is_blank = (content == _SPACE) | (content == ord("\t"))
    is_padding = is_blank & np.roll(is_blank | (content == _NEWLINE), -1)
    spaced = (content[~is_padding] if is_padding.any() else content).tobytes()
    return np.frombuffer(spaced.replace(b"\t", b" ").replace(b"\n ", b"\n").removeprefix(b" "), np.uint8)
