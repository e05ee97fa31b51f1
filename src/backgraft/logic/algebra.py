"""Finite algebras, of which the Boolean gates are one, and the examples that a term over an algebra must match."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backgraft.logic.ports import Ports, column_names, located
from backgraft.runtime.errors import InputError

Elements = NDArray[np.uint8]

MAX_ELEMENTS = 64  # so that a set of elements is one word
_MAX_EXAMPLES, _MAX_CELLS = 1 << 16, 1 << 19


@dataclass(frozen=True, eq=False)
class Algebra:
    """Unary and binary operations on the elements 0, 1, ...

    The symbols of a tree number the operations first, then the elements as constants, then the inputs.
    """

    names: tuple[str, ...]
    arities: tuple[int, ...]
    tables: Elements  # [operation, first, second]; a unary operation ignores `second`

    @classmethod
    def from_tables(cls, tables: Mapping[str, ArrayLike], source: str = "") -> "Algebra":
        """From `{"op": [[...], ...], "inverse": [...]}`, where `table[x][y]` is `op(x, y)`."""
        if not isinstance(tables, Mapping) or not tables:
            raise InputError(located(source, 'an algebra needs at least one table, as in {"op": [[0, 1], [1, 0]]}'))
        arrays = [_table(name, table, source) for name, table in tables.items()]
        n_values = len(arrays[0])
        for name, array in zip(tables, arrays, strict=True):
            if len(array) != n_values:
                raise InputError(located(source, f"{name!r} has {len(array)} elements, but the first has {n_values}"))
        squares = [np.broadcast_to(array.reshape(n_values, -1), (n_values, n_values)) for array in arrays]
        return cls(tuple(tables), tuple(array.ndim for array in arrays), np.array(squares, np.uint8))

    @property
    def n_values(self) -> int:
        return self.tables.shape[1]

    @property
    def first_constant(self) -> int:
        return len(self.names)

    @property
    def first_input(self) -> int:
        return len(self.names) + self.n_values

    def require_few_rows(self, n_rows: int, source: str = "") -> None:
        if n_rows > (limit := min(_MAX_EXAMPLES, _MAX_CELLS // self.n_values)):
            raise InputError(located(source, f"a term over {self.n_values} elements can match {limit:,} rows at most"))

    def __reduce__(self) -> str | tuple[Any, ...]:
        """`GATES` is known by its identity, which must survive the way to another process."""
        return "GATES" if self is GATES else (Algebra, (self.names, self.arities, self.tables))

    def symbol_arities(self, n_inputs: int) -> NDArray[np.int32]:
        return np.array([*self.arities, *[0] * (self.n_values + n_inputs)], np.int32)


def _table(name: str, table: Any, source: str) -> Elements:
    def refuse(reason: str) -> InputError:
        return InputError(located(source, f"the table of {name!r} {reason}"))

    if not isinstance(name, str) or not name:
        raise refuse("needs a name")
    cells = np.array(table, dtype=object)
    if cells.ndim not in (1, 2) or not cells.size or len(set(cells.shape)) > 1 or list in map(type, cells.flat):
        raise refuse("must be a list (unary) or a square list of lists (binary)")
    if len(cells) > MAX_ELEMENTS:
        raise refuse(f"has {len(cells)} elements; the limit is {MAX_ELEMENTS}")
    for place, cell in np.ndenumerate(cells):
        if cell not in range(len(cells)):
            raise refuse(f"holds {cell!r} at {list(place)}, but its elements are 0 to {len(cells) - 1}")
    return cells.astype(np.uint8)


GATES = Algebra.from_tables(
    {
        "and": [[0, 0], [0, 1]],
        "or": [[0, 1], [1, 1]],
        "nand": [[1, 1], [1, 0]],
        "nor": [[1, 0], [0, 0]],
        "xor": [[0, 1], [1, 0]],
        "xnor": [[1, 0], [0, 1]],
        "not": [1, 0],
    }
)
_GATE_FAMILIES = {"aig": "and,not", "xaig": "and,xor,not"}


def gate_symbols(gates: str | Sequence[str]) -> list[int]:
    """The symbols of gates given as `"and,or"`, `["and", "or"]` or a family such as `"aig"`."""
    listed = gates if isinstance(gates, Iterable) and not isinstance(gates, str) else [gates]
    text = ",".join(map(str, listed)).lower().strip()
    names = _GATE_FAMILIES.get(text, text).replace(",", " ").split()
    if not names or not set(names) <= set(GATES.names):
        raise InputError(f"the gates must be aig, xaig or a list out of {', '.join(GATES.names)}, not {gates!r}")
    return sorted({GATES.names.index(name) for name in names})


@dataclass(frozen=True, eq=False)
class AlgebraSpec(Ports):
    """Rows of elements, laid out like a Boolean `Spec` but with a byte for each cell. Other rows are free."""

    algebra: Algebra
    inputs: Elements  # (inputs, rows)
    outputs: Elements  # (outputs, rows)
    source: str = ""

    @classmethod
    def from_rows(
        cls,
        algebra: Algebra,
        inputs: ArrayLike,
        outputs: ArrayLike,
        *,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        source: str = "",
        lines: ArrayLike | None = None,
    ) -> "AlgebraSpec":
        """From arrays with a row for each example. A row is free if its targets are None or NaN.

        Two rows that contradict each other are refused.
        """
        given, wanted = (_matrix(values, source) for values in (inputs, outputs))
        if len(given) != len(wanted):
            raise InputError(f"there are {len(given)} rows of inputs but {len(wanted)} of outputs")
        free = (wanted != wanted) | (wanted == np.array(None))
        if (mixed := np.flatnonzero(free.any(axis=1) & ~free.all(axis=1))).size:
            row = tuple(given[mixed[0]].tolist())
            raise InputError(located(source, f"only some outputs are free for {row}: search for those terms apart"))
        if not (kept := np.flatnonzero(~free[:, 0])).size:
            raise InputError(located(source, "every row is free, so there is nothing to match"))
        given, wanted = (_elements(array, kept, algebra.n_values, source) for array in (given, wanted))
        algebra.require_few_rows(len(given), source)
        _, firsts, groups = np.unique(given, axis=0, return_index=True, return_inverse=True)
        twins = firsts[groups.ravel()]
        if (clashes := np.flatnonzero((wanted != wanted[twins]).any(axis=1))).size:
            rows = kept[[twins[clashes[0]], clashes[0]]]
            unit, (first, second) = ("rows", rows) if lines is None else ("lines", np.asarray(lines)[rows])
            raise InputError(located(source, f"{unit} {first} and {second} have the same inputs but different targets"))
        names = column_names(input_names, given.shape[1], output_names, wanted.shape[1], source)
        return cls(*names, algebra, given.T.copy(), wanted.T.copy(), source)

    @property
    def n_rows(self) -> int:
        return self.outputs.shape[1]

    def errors(self, outputs: Elements) -> int:
        """The number of rows on which any of these outputs is wrong."""
        return int((outputs != self.outputs).any(axis=0).sum())


def _matrix(values: ArrayLike, source: str) -> NDArray[Any]:
    array = np.asarray(values)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size:
        raise InputError(located(source, "a term needs at least one row, one input and one target"))
    return array


def _elements(array: NDArray[Any], rows: NDArray[np.intp], n_values: int, source: str) -> Elements:
    if (stray := np.argwhere(~np.isin(array[rows], np.arange(n_values)))).size:
        row, column = rows[stray[0, 0]], stray[0, 1]
        cell = f"row {row}, column {column} is {array.item(row, column)!r}"
        raise InputError(located(source, f"the algebra's elements are 0 to {n_values - 1}, but {cell}"))
    return array[rows].astype(np.uint8)
