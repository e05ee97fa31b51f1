"""Gathering a table's columns, a block of rows at a time."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.files.tables.contents import Column, Floats
from backgraft.files.tables.numerals import CELL_END, plain_floats
from backgraft.files.tables.source import Source

Piece = str | Floats  # some rows of one column


class Block(NamedTuple):
    lines: NDArray[np.intp]  # of each row, counted from 0
    line_count: int
    pieces: list[Piece]


class Collector:
    """Keeps a column as numbers if its first piece is plain numerals, and it is not one to be kept `as_text`."""

    def __init__(self, source: Source, width: int, as_text: Container[int]) -> None:
        self.source, self.as_text = source, as_text
        self.decimal = "."
        self.texts: list[list[str]] = [[] for _ in range(width)]
        self.floats: dict[int, bytearray] = {}  # these grow in place, where joining arrays would double the memory
        self.spoilt: set[int] = set()  # columns that were kept as numbers, until other text turned up
        self.rows = 0
        self._lines = bytearray()

    def add(self, lines: Sequence[int] | NDArray[np.integer], pieces: Sequence[Piece]) -> None:
        self.source.check_shape(self.rows + len(lines), len(pieces))
        for column, piece in enumerate(pieces):
            if not self.rows and column not in self.as_text:
                self._start(column, piece)
            elif column in self.floats:
                self._extend(column, piece)
            elif isinstance(piece, str) and column not in self.spoilt:
                self.texts[column].append(piece)
        self._lines += np.asarray(lines, np.uint32).data
        self.rows += len(lines)

    def _start(self, column: int, piece: Piece) -> None:
        self.texts[column].append(piece if isinstance(piece, str) else "")
        if not isinstance(piece, str) or piece.strip(CELL_END + " "):  # an empty start may be one of rare remarks
            self.floats[column] = bytearray()
            self._extend(column, piece)
            self.spoilt.discard(column)

    def _extend(self, column: int, piece: Piece) -> None:
        values = plain_floats(piece, self.decimal) if isinstance(piece, str) else piece
        if values is None:
            del self.floats[column]
            self.spoilt.add(column)
        else:
            self.floats[column] += values.data

    def holds(self, column: int, cell: str) -> bool:
        pieces = self.texts[column] if column < len(self.texts) else []
        return any(f"{CELL_END}{cell}{CELL_END}" in f"{CELL_END}{piece}{CELL_END}" for piece in pieces)

    def lines(self) -> NDArray[np.uint32]:
        return np.frombuffer(self._lines, np.uint32)

    def take_columns(self) -> list[Column]:
        columns = []
        for column, pieces in enumerate(self.texts):
            values = np.frombuffer(self.floats.pop(column)) if column in self.floats else None
            if values is not None:
                values[np.isinf(values)] = np.nan
                values.flags.writeable = False
            columns.append(Column(column, CELL_END.join(pieces), values is None, values))
            pieces.clear()
        return columns
