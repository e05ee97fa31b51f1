"""Reading a workbook. Its sheet is spelt out as text, since it has titles, totals and odd cells as a CSV file does."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import IO, Literal

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from backgraft.files.tables import numerals
from backgraft.files.tables.contents import Contents
from backgraft.files.tables.dates import spell_clock
from backgraft.files.tables.delimited import read_text_table
from backgraft.files.tables.reading import Reading
from backgraft.files.tables.source import MAX_UNPACKED_TEXT, Source
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import loose
from backgraft.runtime.wording import listed

MAX_UNPACKED_BYTES = 2 << 30
MAX_SHEET_CELLS = 50_000_000  # in the rectangle from A1 to the last filled row and column
_SAMPLE_ROWS = 100
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^<>]*?\s)??r=["']([A-Za-z]{1,7})(\d{1,10})[^<>]*+(?<!/)>""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]*+>\s*<(?:\w+:)?v>(\d{1,10})""")
_TEXT_ENTRY = re.compile(rb"<(?:\w+:)?si[\s/>]")


def read_workbook(
    name: str, file: IO[bytes], scratch: IO[bytes], expect: Collection[str], reading: Reading
) -> Contents:
    source = Source(name, "row")
    try:
        if file.read(2) == b"PK":  # the older .xls is neither compressed nor able to be large
            _check_size(source, file)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
            sheet, notes = _choose_sheet(source, book, expect, reading.sheet)
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise source.error(f"cannot read this workbook: {error}") from error
    source = Source(f"{name}, sheet {sheet.name!r}", "row")
    decimal = reading.decimal or _decimal_of_texts(sheet)
    stream = io.TextIOWrapper(scratch, "utf-8", newline="")
    csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(_spelt_rows(sheet, decimal or "."))
    stream.detach()
    margin = sheet.start[1] if sheet.start else 0
    del sheet
    contents = read_text_table(
        source, scratch, expect, replace(reading, separator="\t", decimal=decimal, encoding="utf-8")
    )
    contents.notes[:0] = notes
    contents.margin = margin
    return contents


def _check_size(source: Source, file: IO[bytes]) -> None:
    """Calamine fills the rectangle around a sheet's cells, copies each shared text, and aborts if memory runs out."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise source.error("not an xlsx workbook. Unpack it, or save it as xlsx or CSV.")
        source.check_limit(sum(part.file_size for part in parts), MAX_UNPACKED_BYTES, "bytes once unpacked")
        lengths: list[int] = []
        for part in parts:
            if part.filename.lower().endswith("sharedstrings.xml"):
                source.check_limit(part.file_size, MAX_UNPACKED_TEXT, "bytes of text once unpacked")
                lengths = list(map(len, _TEXT_ENTRY.split(archive.read(part))[1:]))
        for part in parts:
            if "sheets/" in part.filename.lower():
                with archive.open(part) as xml:
                    _check_sheet(source, xml, lengths)


def _check_sheet(source: Source, xml: IO[bytes], text_lengths: list[int]) -> None:
    rows = columns = text = 0
    overlap = b""
    while block := xml.read(1 << 20):
        block, overlap = overlap + block, block[-256:]
        if cells := _FILLED_CELL.findall(block):
            letters, digits = map(set, zip(*cells, strict=True))
            rows, columns = max(rows, *map(int, digits)), max(columns, *map(_column_number, letters))
        text += sum(text_lengths[entry] for entry in map(int, _SHARED_TEXT.findall(block)) if entry < len(text_lengths))
        source.check_limit(rows * columns, MAX_SHEET_CELLS, f"cells in a sheet ({rows:,} rows by {columns:,} columns)")
        source.check_limit(text, MAX_UNPACKED_TEXT, "bytes of text once unpacked")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _choose_sheet(
    source: Source, book: CalamineWorkbook, expect: Collection[str], wanted: str | None
) -> tuple[CalamineSheet, list[str]]:
    """The sheet that the user names, or else the first visible one that holds a table with the expected columns."""
    entries = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    names = [entry.name for entry in entries]
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    if wanted is not None:
        matches = [name for name in names if loose(name) == loose(wanted)]
        matches += [name for number, name in enumerate(names, 1) if str(number) == wanted]
        if not matches:
            raise source.error(f"no sheet named {wanted!r}. The sheets are {listed(map(repr, names))}.")
        return load(wanted if wanted in names else matches[0]), []
    visible = [entry.name for entry in entries if entry.visible == SheetVisibleEnum.Visible]
    sheets = (sheet for sheet in map(load, visible) if sheet.start is not None)
    best = max(sheets, key=lambda sheet: _promise(sheet, set(map(loose, expect))), default=None)
    if best is None:
        raise source.error("no rows: there is nothing in it")
    others = [repr(name) for name in visible if name != best.name]
    return best, [f"Read the sheet {best.name!r}, not {listed(others)}. --sheet chooses another."] if others else []


def _promise(sheet: CalamineSheet, wanted: set[str]) -> tuple[int, bool]:
    rows = list(islice(sheet.iter_rows(), _SAMPLE_ROWS))
    named = wanted.intersection(loose(cell) for row in rows for cell in row if isinstance(cell, str))
    with_numbers = sum(any(numerals.is_number(str(cell)) for cell in row) for row in rows)
    return len(named), with_numbers > 2


def _decimal_of_texts(sheet: CalamineSheet) -> Literal[","] | None:
    """A comma, if numbers that were typed as text have one. The true numbers must then be spelt to match."""
    texts = (cell.strip() for row in sheet.iter_rows() for cell in row if type(cell) is str and "," in cell)
    return "," if "," in numerals.proven_marks(numerals.without_unit([text])[0][0] for text in texts) else None


def _spelt_rows(sheet: CalamineSheet, decimal: str) -> Iterator[list[str]]:
    """The sheet from its first row. A cell that is merged down a column stands in each of its rows."""
    left = sheet.start[1] if sheet.start else 0
    merged_down: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, last_column) in sheet.merged_cell_ranges or []:
        if column == last_column:
            merged_down.setdefault(top, []).append((column - left, bottom))
    running: dict[int, tuple[int, str]] = {}
    for number, row in enumerate(sheet.iter_rows()):
        cells = [_spelt(cell, decimal) for cell in row]
        for column, (bottom, text) in running.items():
            if number <= bottom:
                cells[column] = text
        for column, bottom in merged_down.get(number, ()):
            if 0 <= column < len(cells):
                running[column] = bottom, cells[column]
        yield cells


def _spelt(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, timedelta):
        return spell_clock(cell.total_seconds())
    return " ".join(str(cell).split())
