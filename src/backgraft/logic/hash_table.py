"""An open hash table of row numbers, for telling quickly whether an array already holds some values."""

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.bits import ZERO, Words
from backgraft.logic.semantics import same_words
from backgraft.runtime.jit import lean


def new_hash_table(capacity: int) -> NDArray[np.int32]:
    return np.full(1 << (2 * capacity).bit_length(), -1, np.int32)


@lean
def find_slot(table: NDArray[np.int32], stored: Words, values: Words) -> int:
    """The slot of the table that holds the index of `values` in `stored`, or else the free slot (-1) where it goes."""
    code = ZERO
    for word in values:
        code = (code ^ word) * np.uint64(0x9E3779B97F4A7C15)
        code ^= code >> np.uint64(32)
    slot = np.int64((code * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & (len(table) - 1)
    while table[slot] >= 0 and not same_words(stored[table[slot]], values):
        slot = (slot + 1) & (len(table) - 1)
    return int(slot)
