"""A proof, kept up as a circuit is rewritten, that it still has its first function on any number of inputs.

A SAT solver can take hours to compare the two ends of a long search. Each step is easy: it changes only small windows,
whose full tables are compared here, by code that shares nothing with the search.
"""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.bits import as_integer, input_columns
from backgraft.logic.builder import rebuilt
from backgraft.logic.circuit import Circuit

Tables = dict[int, int]  # by node, with a bit for each row

_DIGEST_BYTES = 16


class Window(NamedTuple):
    """Nodes of the old circuit, and those of the new one that replace its gates."""

    leaves: Sequence[int]
    gates: Sequence[int]
    exits: Sequence[int]
    new_gates: Sequence[int]


class Lineage:
    """The circuits known to equal a source. Circuits that come down to the same ANDs count as one."""

    def __init__(self, source: Circuit) -> None:
        self._proved = {_shape(source)}

    def __contains__(self, circuit: Circuit) -> bool:
        return _shape(circuit) in self._proved

    def extend(self, old: Circuit, new: Circuit, moved: NDArray[np.integer], windows: Sequence[Window]) -> None:
        """Admit `new` if it follows from a member. `moved` has each old node's literal in it.

        Each window reads only inputs and the exits of earlier ones. Gates in no window must be plain copies.
        """
        if old in self and _follows(old, new, moved, windows):
            self._proved.add(_shape(new))


def _shape(circuit: Circuit) -> bytes:
    """A digest of the ANDs behind the outputs, whatever their order."""
    ands = rebuilt(circuit)
    digests = [literal.to_bytes(_DIGEST_BYTES) for literal in range(2 * (1 + ands.n_inputs))]
    for _, a, b in ands.gates.tolist():
        both = hashlib.blake2b(b"".join(sorted([digests[a], digests[b]])), digest_size=2 * _DIGEST_BYTES).digest()
        digests += [both[:_DIGEST_BYTES], both[_DIGEST_BYTES:]]
    return hashlib.blake2b(b"".join(digests[literal] for literal in ands.outputs.tolist())).digest()


def _follows(old: Circuit, new: Circuit, moved: NDArray[np.integer], windows: Sequence[Window]) -> bool:
    """Whether every old output equals its moved literal, by induction from the inputs, and that is the new output."""
    first_gate = 1 + old.n_inputs
    equal, copies = moved == 2 * np.arange(len(moved)), np.arange(len(moved)) >= first_gate
    equal[first_gate:] = False
    for window in windows:
        if not (equal[window.leaves].all() and _agrees(old, new, moved, window)):
            return False
        equal[window.exits], copies[window.gates] = True, False

    def carried(literals: NDArray[np.integer]) -> NDArray[np.integer]:
        return np.where((equal | copies)[literals >> 1], moved[literals >> 1] ^ literals & 1, -1)

    gates = old.gates[copies[first_gate:]]
    places, inverted = np.divmod(moved[copies] - 2 * first_gate, 2)
    return (
        bool(((places >= 0) & (inverted == 0)).all())
        and np.array_equal(new.gates[places], np.column_stack([gates[:, 0], carried(gates[:, 1:])]))
        and np.array_equal(new.outputs, carried(old.outputs))
    )


def _agrees(old: Circuit, new: Circuit, moved: NDArray[np.integer], window: Window) -> bool:
    feeds = set((moved[window.leaves] >> 1).tolist()) - {0}
    after = {0: 0} | dict(zip(feeds, _columns(len(feeds)), strict=True))
    before = {leaf: _table(after, int(moved[leaf])) for leaf in window.leaves}
    try:
        _tabulate(old, window.gates, before)
        _tabulate(new, window.new_gates, after)
        return all(before[node] == _table(after, int(moved[node])) for node in window.exits)
    except KeyError:  # a gate reads from outside the window
        return False


def _tabulate(circuit: Circuit, nodes: Iterable[int], tables: Tables) -> None:
    for node in nodes:
        kind, first, second = circuit.gates[node - 1 - circuit.n_inputs].tolist()
        a, b = _table(tables, first), _table(tables, second)
        neither, only_a, only_b, both = (-(kind >> row & 1) for row in range(4))
        tables[node] = b & (a & both | ~a & only_b) | ~b & (a & only_a | ~a & neither)


def _table(tables: Tables, literal: int) -> int:
    return ~tables[literal >> 1] if literal & 1 else tables[literal >> 1]


@cache
def _columns(count: int) -> list[int]:
    return [as_integer(column) for column in input_columns(count)]
