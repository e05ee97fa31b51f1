"""Every tree in order of size, keeping the first of those with equal values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.bits import Words
from backgraft.logic.hash_table import find_slot, new_hash_table
from backgraft.logic.library import Library
from backgraft.logic.semantics import Machine, Symbols, copy_words, forward
from backgraft.runtime.jit import kernel

Entries = NDArray[np.int64]

_WORDS_PER_CALL = 1 << 20  # so that the caller can stop soon


class Catalogue(NamedTuple):
    """Each entry is a leaf, or an operation on two earlier entries (a unary one on the same entry twice)."""

    values: Words  # (entries, words)
    parts: NDArray[np.int32]  # (entries, 3): symbol, first operand, second operand
    sizes: NDArray[np.int32]
    depths: NDArray[np.int32]
    table: NDArray[np.int32]  # the hash table of `values`


class Enumeration:
    """A catalogue that grows on demand, up to `capacity` entries."""

    def __init__(
        self, machine: Machine, operations: Symbols, leaves: Symbols, capacity: int, max_depth: int = 1 << 20
    ) -> None:
        capacity = max(capacity, len(leaves))
        self.machine, self.operations, self.max_depth = machine, operations, max_depth
        self.catalogue = Catalogue(
            np.empty((capacity, machine.leaves.shape[1]), np.uint64),
            np.empty((capacity, 3), np.int32),
            np.empty(capacity, np.int32),
            np.empty(capacity, np.int32),
            new_hash_table(capacity),
        )
        self.count = _add_leaves(self.catalogue, machine, leaves)
        self.complete_size: float = 1  # no tree up to this size is missing; infinite once no tree at all is
        self.tried = 0
        self._batches = self._extend()

    def grow(self) -> bool:
        """Try a few milliseconds' worth of trees. Returns False once the catalogue is full or complete."""
        return next(self._batches, False)

    def _extend(self) -> Iterator[bool]:
        operands = {1: np.arange(self.count)}  # by size
        size = 1
        while size <= 2 * max(operands):
            size += 1
            known = self.count
            for symbols, firsts, seconds in self._products(operands, size):
                self.count = _combine(self.catalogue, self.count, self.machine, symbols, firsts, seconds)
                self.tried += len(symbols) * len(firsts) * len(seconds)
                if self.count == len(self.catalogue.sizes):
                    return
                yield True
            if (usable := np.flatnonzero(self.catalogue.depths[known : self.count] < self.max_depth)).size:
                operands[size] = known + usable
            self.complete_size = size
        self.complete_size = np.inf

    def _products(self, operands: dict[int, Entries], size: int) -> Iterator[tuple[Symbols, Entries, Entries]]:
        """The operations and operands that make trees of this size, in batches."""
        unary, binary = (self.operations[self.machine.arities[self.operations] == arity] for arity in (1, 2))
        pairs = [(binary, firsts, operands.get(size - 1 - first_size)) for first_size, firsts in operands.items()]
        for symbols, firsts, seconds in [(unary, operands.get(size - 1), np.array([-1])), *pairs]:
            if len(symbols) and firsts is not None and seconds is not None:
                batch = max(1, _WORDS_PER_CALL // (len(symbols) * self.machine.leaves.shape[1]))
                step = max(1, batch // len(seconds))
                for first in range(0, len(firsts), step):
                    for second in range(0, len(seconds), batch):
                        yield symbols, firsts[first : first + step], seconds[second : second + batch]

    def spell(self, entries: Entries) -> Symbols:
        """The trees of these entries, end to end in postfix order."""
        return _spell(self.catalogue, self.machine.arities, entries, int(self.catalogue.sizes[entries].sum()))

    def library(self) -> Library:
        sizes = self.catalogue.sizes[: self.count]
        columns = np.ascontiguousarray(self.catalogue.values[: self.count].T)
        return Library(columns, self.spell(np.arange(self.count)), np.cumsum(sizes, dtype=np.int64) - sizes, sizes)


@kernel
def _add_leaves(catalogue: Catalogue, machine: Machine, leaves: Symbols) -> int:
    count = 0
    for symbol in leaves:
        copy_words(machine.leaves[symbol - len(machine.tables)], catalogue.values[count])
        slot = find_slot(catalogue.table, catalogue.values, catalogue.values[count])
        if catalogue.table[slot] < 0:
            catalogue.table[slot], catalogue.parts[count, 0] = count, symbol
            catalogue.sizes[count], catalogue.depths[count] = 1, 0
            count += 1
    return count


@kernel
def _combine(
    catalogue: Catalogue, count: int, machine: Machine, symbols: Symbols, firsts: Entries, seconds: Entries
) -> int:
    """Add each operation on each pair of entries, unless its values are known. A second of -1 means unary."""
    values, parts, sizes, depths, table = catalogue
    for first in firsts:
        for partner in seconds:
            second = first if partner < 0 else partner
            size = 1 + sizes[first] + (0 if partner < 0 else sizes[second])
            depth = 1 + max(depths[first], depths[second])
            for symbol in symbols:
                if count == len(values):
                    return count
                forward(machine.tables[symbol], machine.one_hot, values[first], values[second], values[count])
                slot = find_slot(table, values, values[count])
                entry = table[slot]
                if entry < 0:
                    entry = table[slot] = count
                    count += 1
                elif sizes[entry] < size or depths[entry] <= depth:
                    continue
                parts[entry, 0], parts[entry, 1], parts[entry, 2] = symbol, first, second
                sizes[entry], depths[entry] = size, depth
    return count


@kernel
def _spell(catalogue: Catalogue, arities: NDArray[np.int32], entries: Entries, total: int) -> Symbols:
    symbols, pending = np.empty(total, np.int32), np.empty(total, np.int64)
    for index in range(len(entries)):
        pending[index] = entries[index]
    n_pending = len(entries)
    for position in range(total - 1, -1, -1):
        n_pending -= 1
        part = catalogue.parts[pending[n_pending]]
        symbols[position] = part[0]
        for side in range(arities[part[0]]):
            pending[n_pending] = part[1 + side]
            n_pending += 1
    return symbols
