"""Shrinking a circuit a piece at a time, when a table of its inputs would be too long to keep for every gate.

A window is a set of gates with few signals coming in. It is annealed against the full table of those signals, so the
circuit keeps its function on every row, however many inputs it has.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from backgraft.logic.bits import Words, input_columns, row_mask
from backgraft.logic.circuit import Circuit
from backgraft.logic.lineage import Lineage, Window
from backgraft.runtime.random import Stream
from backgraft.synthesis.circuits.annealer import Task, anneal
from backgraft.synthesis.circuits.gate_sets import GateSet
from backgraft.synthesis.circuits.stint import Stint

_LEAVES = range(8, 14)
_LARGEST_WINDOW = 400
_MOST_READERS_TRIED = 200
_SWEEPS = 8
_MOST_SECONDS_A_GATE = 1e-3

Gate = list[int]  # its kind and its two literals


def anneal_in_windows(
    circuit: Circuit,
    gate_set: GateSet,
    max_depth: int | None,
    stint: Stint,
    stream: Stream,
    lineage: Lineage | None = None,
) -> Circuit:
    """Each sweep is submitted to the `lineage`, if there is one, for proof."""
    rng = np.random.default_rng(stream)
    while not stint.over and circuit.size:
        seconds = min(stint.seconds / _SWEEPS / circuit.size, _MOST_SECONDS_A_GATE)
        sweep = _Sweep(circuit, gate_set, max_depth, stint, stream)
        circuit = sweep.run(int(rng.choice(_LEAVES)), seconds, rng, lineage)
    return circuit


class _Sweep:
    """One pass over the circuit, which copies each window, shrunk if possible, into a new list of gates."""

    def __init__(
        self, circuit: Circuit, gate_set: GateSet, max_depth: int | None, stint: Stint, stream: Stream
    ) -> None:
        self._circuit, self._gate_set, self._max_depth = circuit, gate_set, max_depth
        self._stint, self._stream = stint, stream
        first_gate = 1 + circuit.n_inputs
        self._old: dict[int, Gate] = dict(enumerate(circuit.gates.tolist(), first_gate))
        self._readers: dict[int, list[int]] = defaultdict(list)
        for node, (_, a, b) in reversed(self._old.items()):
            self._readers[a >> 1].append(node)
            self._readers[b >> 1].append(node)
        self._heights, self._outputs = circuit.heights().tolist(), set((circuit.outputs >> 1).tolist())
        self._new: list[Gate] = []
        self._levels = [0] * first_gate
        self._moved = 2 * np.arange(first_gate + circuit.size)  # the new literal of an old node
        stint.spend(2e5 + 5000 * circuit.size)

    def run(
        self, most_leaves: int, seconds_a_gate: float, rng: np.random.Generator, lineage: Lineage | None
    ) -> Circuit:
        """Gates that are still waiting when the stint ends are copied as they are."""
        first_gate = 1 + self._circuit.n_inputs
        waiting = np.arange(len(self._moved)) >= first_gate
        windows = []
        for leaves, members in self._windows(most_leaves, rng):
            inside = set(members)
            exits = [node for node in members if node in self._outputs or not inside.issuperset(self._readers[node])]
            window = self._cut_out(leaves, members, exits)
            feeds = self._moved[leaves].tolist()
            if window.size > 2:
                readers = ([one for one in self._readers[node] if one not in inside] for node in exits)
                after = [max((1 + self._heights[one] for one in outside), default=0) for outside in readers]
                window = self._shrunk(window, feeds, after, seconds_a_gate * window.size)
            windows.append(Window(leaves, members, exits, range(len(self._levels), len(self._levels) + window.size)))
            self._moved[exits], waiting[members] = self._paste(window, feeds), False
            if self._stint.over:
                break
        self._moved[waiting] = 2 * (len(self._levels) + np.arange(waiting.sum()))
        rest = self._circuit.gates[waiting[first_gate:]]
        rest[:, 1:] = self._moved[rest[:, 1:] >> 1] ^ rest[:, 1:] & 1
        gates = np.append(self._new, rest).astype(np.int32).reshape(-1, 3)
        outputs = self._moved[self._circuit.outputs >> 1] ^ self._circuit.outputs & 1
        new = replace(self._circuit, gates=gates, outputs=outputs.astype(np.int32))
        if lineage:
            lineage.extend(self._circuit, new, self._moved, windows)
        return new.swept()

    def _windows(self, most_leaves: int, rng: np.random.Generator) -> Iterator[tuple[list[int], list[int]]]:
        """Leaves and gates. Each window reads only earlier ones, so no rewiring inside it can close a loop."""
        placed, leaves, members = set[int](), dict[int, None](), dict[int, None]()
        for node in self._depth_first(rng):
            if node in placed:
                continue
            sources = {literal >> 1 for literal in self._old[node][1:]}
            if len(leaves.keys() | sources.difference(members)) > most_leaves or len(members) >= _LARGEST_WINDOW:
                yield list(leaves), list(members)
                leaves, members = {}, {}
            fresh = sorted(sources.difference(members, leaves))
            leaves |= dict.fromkeys(fresh)
            pending = [node, *(reader for leaf in fresh for reader in self._readers[leaf][-_MOST_READERS_TRIED:])]
            for gate in pending:  # gates that need no new leaf come along
                if gate not in placed and all(one >> 1 in members or one >> 1 in leaves for one in self._old[gate][1:]):
                    placed.add(gate)
                    members[gate] = None
                    pending += self._readers[gate] if len(members) < _LARGEST_WINDOW else []
        yield list(leaves), list(members)

    def _depth_first(self, rng: np.random.Generator) -> Iterator[int]:
        """The gates in a random dependency order that keeps neighbours together."""
        first_gate = 1 + self._circuit.n_inputs
        sides, done = rng.integers(2, size=first_gate + len(self._old)).tolist(), set(range(first_gate))
        stack = (rng.permutation(self._circuit.outputs) >> 1).tolist()
        while stack:
            node = stack[-1]
            if node not in done:
                sources = (self._old[node][1 + (side ^ sides[node])] >> 1 for side in (0, 1))
                if waiting := [source for source in sources if source not in done]:
                    stack += waiting
                    continue
                done.add(node)
                yield node
            stack.pop()

    def _cut_out(self, leaves: list[int], members: list[int], exits: list[int]) -> Circuit:
        local = {node: 2 * place for place, node in enumerate([*leaves, *members], 1)}
        gates = [
            (kind, local[a >> 1] ^ a & 1, local[b >> 1] ^ b & 1) for kind, a, b in map(self._old.__getitem__, members)
        ]
        return Circuit.of([""] * len(leaves), [""] * len(exits), gates, [local[node] for node in exits])

    def _shrunk(self, window: Circuit, feeds: list[int], after: list[int], seconds: float) -> Circuit:
        inputs, rows = _table(window.n_inputs)
        before = [self._levels[feed >> 1] for feed in feeds]
        task = Task(inputs, np.tile(rows, (window.n_outputs, 1)), self._gate_set, self._max_depth, before, after)
        stint = Stint(self._stint.budget, seconds)
        self._stint.spend(stint.work + 3e5)
        self._stint.tell(self._circuit.size)
        return anneal(window, task, stint, self._stream)

    def _paste(self, window: Circuit, feeds: list[int]) -> list[int]:
        signals = [0, *feeds]
        for kind, a, b in window.gates.tolist():
            a, b = signals[a >> 1] ^ a & 1, signals[b >> 1] ^ b & 1
            signals.append(2 * len(self._levels))
            self._new.append([kind, a, b])
            self._levels.append(1 + max(self._levels[a >> 1], self._levels[b >> 1]))
        return [signals[literal >> 1] ^ literal & 1 for literal in window.outputs.tolist()]


@cache
def _table(n_inputs: int) -> tuple[Words, Words]:
    return input_columns(n_inputs), row_mask(1 << n_inputs)
