"""What a Boolean search must match: rows of inputs, the outputs wanted, and the rows on which each output matters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backgraft.logic.bits import Words, count_ones, input_columns, pack, row_mask, take_rows, unpack, word_count
from backgraft.logic.ports import Ports, column_names, located
from backgraft.runtime.errors import InputError

MAX_TABLE_INPUTS = 24  # a column of a full table then takes 2 MB
_FEWEST_SAMPLE_INPUTS, _FEWEST_SAMPLE_ROWS = 10, 64


@dataclass(frozen=True, eq=False)
class Spec(Ports):
    """Packed columns, one a row of each array. Bits past `n_rows` are 0, and so is an output where it is free.

    Build one with `from_table` or `from_rows`.
    """

    inputs: Words  # (inputs, words)
    outputs: Words  # (outputs, words)
    care: Words  # (outputs, words)
    n_rows: int
    is_table: bool  # the rows are all 2**n assignments in order: input i is bit i of the row number
    source: str = ""  # the file or benchmark, for messages
    lines: NDArray[np.integer] | None = None  # each row's line in that file

    @classmethod
    def from_table(
        cls,
        n_inputs: int,
        outputs: Words,
        care: Words | None = None,
        *,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        source: str = "",
    ) -> "Spec":
        """A full truth table, from packed output columns."""
        require_enumerable(n_inputs, source)
        n_rows = 1 << n_inputs
        outputs = np.atleast_2d(outputs)
        if outputs.shape[1] != word_count(n_rows):
            raise InputError(f"a table of {n_inputs} inputs has {word_count(n_rows)} words, not {outputs.shape[1]}")
        care = np.broadcast_to(row_mask(n_rows), outputs.shape) & (row_mask(n_rows) if care is None else care)
        names = column_names(input_names, n_inputs, output_names, len(outputs), source)
        return cls(*names, input_columns(n_inputs), outputs & care, care, n_rows, True, source)

    @classmethod
    def from_rows(
        cls,
        inputs: ArrayLike,
        outputs: ArrayLike,
        care: ArrayLike | None = None,
        *,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        source: str = "",
        lines: ArrayLike | None = None,
    ) -> "Spec":
        """Examples, from 0/1 arrays with a row each. Rows are kept as given: repeats and conflicts included."""
        given, wanted = _bit_matrix(inputs, "inputs"), _bit_matrix(outputs, "outputs")
        matters = np.ones_like(wanted) if care is None else _bit_matrix(care, "care mask")
        if len(given) != len(wanted) or matters.shape != wanted.shape:
            raise InputError(f"inputs {given.shape}, outputs {wanted.shape} and care mask {matters.shape} do not match")
        if not wanted.size:
            raise InputError(located(source, "there are no rows to match"))
        n_rows, n_inputs = given.shape
        columns = pack(given.T)
        is_table = n_rows == 1 << n_inputs and np.array_equal(columns, input_columns(n_inputs))
        names = column_names(input_names, n_inputs, output_names, wanted.shape[1], source)
        numbers = None if lines is None else np.asarray(lines)
        return cls(*names, columns, pack((wanted & matters).T), pack(matters.T), n_rows, is_table, source, numbers)

    @property
    def n_words(self) -> int:
        return word_count(self.n_rows)

    @property
    def is_sample(self) -> bool:
        """Whether the rows leave most inputs unseen, so that what matters is how a circuit generalises."""
        n_known = int(np.bitwise_count(self.care).sum(axis=1).max())
        return self.n_inputs >= _FEWEST_SAMPLE_INPUTS and _FEWEST_SAMPLE_ROWS <= n_known <= 1 << self.n_inputs - 1

    def errors(self, outputs: Words) -> int:
        """The number of rows on which any of these packed outputs is wrong."""
        return count_ones(np.bitwise_or.reduce((outputs ^ self.outputs) & self.care, axis=0))

    def output(self, index: int) -> "Spec":
        """The same rows with one output."""
        one = slice(index, index + 1)
        return replace(self, output_names=self.output_names[one], outputs=self.outputs[one], care=self.care[one])

    def take(self, rows: NDArray[np.integer]) -> "Spec":
        """The given rows alone."""
        inputs, outputs, care = (pack(take_rows(words, rows)) for words in (self.inputs, self.outputs, self.care))
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, inputs=inputs, outputs=outputs, care=care, n_rows=len(rows), is_table=False, lines=lines)

    def as_table(self) -> "Spec":
        """The full truth table of consistent rows, with the missing ones free."""
        if self.is_table:
            return self
        require_enumerable(self.n_inputs, self.source)
        numbers = (1 << np.arange(self.n_inputs)) @ unpack(self.inputs, self.n_rows)

        def spread(column: Words) -> Words:
            bits = np.zeros(1 << self.n_inputs, bool)
            bits[numbers[unpack(column, self.n_rows)]] = True
            return pack(bits)

        outputs, care = (np.array([spread(column) for column in words]) for words in (self.outputs, self.care))
        inputs, n_rows = input_columns(self.n_inputs), 1 << self.n_inputs
        return replace(self, inputs=inputs, outputs=outputs, care=care, n_rows=n_rows, is_table=True, lines=None)

    def require_consistent(self) -> None:
        """Refuse two rows with the same inputs that want different outputs."""
        if self.is_table:
            return
        keys = pack(np.vstack([unpack(self.inputs, self.n_rows), np.zeros(self.n_rows, bool)]).T)
        groups = np.unique(keys.view(f"V{8 * keys.shape[1]}").ravel(), return_inverse=True)[1]
        for name, wanted, care in zip(self.output_names, self.outputs, self.care, strict=True):
            on, off = (np.flatnonzero(unpack(rows, self.n_rows)) for rows in (wanted, care & ~wanted))
            _, in_on, in_off = np.intersect1d(groups[on], groups[off], return_indices=True)
            if len(in_on):
                rows = np.sort([on[in_on[0]], off[in_off[0]]])
                unit, (first, second) = ("rows", rows) if self.lines is None else ("lines", self.lines[rows])
                clash = f"{unit} {first} and {second} have the same inputs but different values of {name}"
                raise InputError(located(self.source, clash))


def require_enumerable(n_inputs: int, source: str = "") -> None:
    """Refuse a full truth table that would be too large. Call it before building one."""
    if n_inputs > MAX_TABLE_INPUTS:
        raise InputError(located(source, f"a truth table may have {MAX_TABLE_INPUTS} inputs at most, not {n_inputs}"))


def _bit_matrix(values: ArrayLike, what: str) -> NDArray[np.bool_]:
    array = np.asarray(values)
    if array.ndim not in (1, 2):
        raise InputError(f"the {what} must have one row per example, but have {array.ndim} dimensions")
    array = array[:, None] if array.ndim == 1 else array
    if array.dtype != bool and (stray := np.argwhere((array != 0) & (array != 1))).size:
        row, column = stray[0]
        raise InputError(f"the {what} must be 0 or 1, but row {row}, column {column} is {array.item(row, column)!r}")
    return array.astype(bool, copy=False)
