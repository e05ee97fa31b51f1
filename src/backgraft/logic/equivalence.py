"""Checking a circuit against a spec: on every row if they can be listed, and otherwise with a SAT solver."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from backgraft.logic.bits import Words, take_rows, unpack
from backgraft.logic.builder import Builder
from backgraft.logic.circuit import FALSE, TRUE, Circuit
from backgraft.logic.oracle import Oracle
from backgraft.logic.ports import Ports, located
from backgraft.logic.reference import CircuitOracle
from backgraft.logic.spec import MAX_TABLE_INPUTS, Spec
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import clean_names, loose

_CONFLICTS_BETWEEN_SIGNALS = 2000  # the solver returns this often, so that Ctrl-C is heard
_CONFLICTS_A_LEMMA = 300
_SIGNATURE_WORDS = 32


@dataclass(frozen=True)
class Counterexample:
    inputs: dict[str, int]
    output: str
    expected: int

    def __str__(self) -> str:
        row = " ".join(f"{name}={value}" for name, value in self.inputs.items())
        return f"{self.output} is {1 - self.expected} but should be {self.expected} for {row}"


def counterexample(spec: Spec | Oracle, circuit: Circuit) -> Counterexample | None:
    """A row on which an output that matters is wrong, or None if there is none. Ports are paired as in `aligned`."""
    circuit = aligned(circuit, spec)
    if isinstance(spec, Spec):
        spec.require_consistent()
        return _first_wrong(spec, circuit)
    if found := _first_wrong(spec.sample(spec.check_rows, np.random.default_rng(0)), circuit):
        return found
    if not isinstance(spec, CircuitOracle):
        limit = f"past {MAX_TABLE_INPUTS} inputs, a proof needs a circuit, a PLA or an expression as the spec"
        raise InputError(located(spec.source, f"right on {spec.check_rows:,} random rows, but not proved: {limit}"))
    return _solve(spec, circuit)


def aligned(circuit: Circuit, spec: Ports) -> Circuit:
    """The circuit with the spec's ports: paired by name if the spec has all its names, and otherwise in order."""
    builder = Builder(spec.n_inputs)
    feeds = [builder.inputs[place] for place in _places(circuit.input_names, spec.input_names, "inputs", True)]
    outputs = builder.add(circuit, feeds)
    outputs = [outputs[place] for place in _places(spec.output_names, circuit.output_names, "outputs", False)]
    return builder.circuit(outputs, spec.input_names, spec.output_names)


def _places(wanted: Sequence[str], offered: Sequence[str], what: str, of_circuit: bool) -> Sequence[int]:
    for spell in (tuple, clean_names, _loosely):  # a file format or a person may have respelled the names
        places = {name: place for place, name in enumerate(spell(offered))}
        if len(places) == len(offered) and len(places.keys() & set(spell(wanted))) == len(wanted):
            return [places[name] for name in spell(wanted)]
    if len(wanted) != len(offered):
        counts = (len(wanted), len(offered))[:: 1 if of_circuit else -1]
        raise InputError(f"the circuit has {counts[0]} {what} and the spec has {counts[1]}")
    places = {name: place for place, name in enumerate(offered)}
    misplaced = [name for place, name in enumerate(wanted) if places.get(name, place) != place]
    if misplaced and not (_is_unnamed(wanted) or _is_unnamed(offered)):
        stray = next(name for name in wanted if name not in places)
        lacker = "spec" if of_circuit else "circuit"
        raise InputError(
            f"cannot pair the {what} by name, since the {lacker} has no {stray!r}, "
            f"or in order, since {misplaced[0]!r} stands in different places"
        )
    return range(len(wanted))


def _loosely(names: Sequence[str]) -> list[str]:
    return [loose(name) for name in names]


def _is_unnamed(names: Sequence[str]) -> bool:
    """Whether these are the names that readers give to ports that have none."""
    return all(name in (f"x{place}", f"y{place}") for place, name in enumerate(names))


def _first_wrong(spec: Spec, circuit: Circuit) -> Counterexample | None:
    for output, wrong in enumerate((circuit.simulate(spec.inputs) ^ spec.outputs) & spec.care):
        if wrong.any():
            row = np.array([unpack(wrong, spec.n_rows).argmax()])
            inputs = dict(zip(spec.input_names, take_rows(spec.inputs, row)[:, 0].astype(int).tolist(), strict=True))
            return Counterexample(inputs, spec.output_names[output], int(take_rows(spec.outputs[output], row)[0]))
    return None


def _solve(spec: CircuitOracle, circuit: Circuit) -> Counterexample | None:
    """Ask for a row on which the two differ, after merging the inner signals that they are proved to share."""
    from pysat.solvers import Cadical195

    builder = Builder(circuit.n_inputs)
    cares = builder.add(spec.care) if spec.care else [TRUE] * circuit.n_outputs
    pairs = zip(builder.add(spec.circuit), builder.add(circuit), cares, strict=True)
    miter = builder.circuit([builder.and_(builder.xor(wanted, given), care) for wanted, given, care in pairs])
    # On the main thread the solver takes over Ctrl-C and leaves itself broken.
    with Cadical195() as solver, ThreadPoolExecutor(1) as thread:
        merged = _Merged(miter.n_inputs, solver, thread)
        for differs in merged.add_merging(miter):
            while (answer := merged.is_possible([differs], _CONFLICTS_BETWEEN_SIGNALS)) is None:
                pass
            if answer:
                ones = set(solver.get_model())
                row = np.array([[_variable(literal) in ones] for literal in builder.inputs], np.uint64)
                return _first_wrong(spec.rows(row), circuit)
    return None


class _Merged(Builder):
    """A builder of ANDs that tells a solver of each one."""

    def __init__(self, n_inputs: int, solver: Any, thread: ThreadPoolExecutor) -> None:
        super().__init__(n_inputs)
        self._solver, self._thread = solver, thread
        solver.add_clause([_variable(TRUE)])

    def verbatim(self, kind: int, a: int, b: int) -> int:
        size, literal = self.size, super().verbatim(kind, a, b)
        if self.size > size:
            gate, first, second = _variable(literal), _variable(a), _variable(b)
            self._solver.append_formula([[-gate, first], [-gate, second], [gate, -first, -second]])
        return literal

    def is_possible(self, literals: list[int], conflicts: int) -> bool | None:
        """Whether the literals can all hold; None if the solver cannot tell so soon."""
        self._solver.conf_budget(conflicts)
        return self._thread.submit(self._solver.solve_limited, [_variable(literal) for literal in literals]).result()

    def add_merging(self, circuit: Circuit) -> list[int]:
        """Copy a circuit of ANDs in a level at a time, using one signal for all that are proved equal."""
        signals, gates = list(range(0, 2 * (1 + circuit.n_inputs + circuit.size), 2)), circuit.gates.tolist()
        firsts: dict[bytes, int] = {}
        phases, signatures = _signatures(circuit)
        for node in np.argsort(circuit.levels(), kind="stable").tolist():
            if node > circuit.n_inputs:
                _, a, b = gates[node - 1 - circuit.n_inputs]
                signals[node] = self.and_(signals[a >> 1] ^ a & 1, signals[b >> 1] ^ b & 1)
            own = signals[node]
            twin = firsts.setdefault(signatures[node].tobytes(), own ^ phases[node]) ^ phases[node]
            ways = [own, twin ^ 1], [own ^ 1, twin]
            if twin != own and all(self.is_possible(way, _CONFLICTS_A_LEMMA) is False for way in ways):
                signals[node] = twin
        return [signals[literal >> 1] ^ literal & 1 for literal in circuit.outputs.tolist()]


def _variable(literal: int) -> int:
    return (1 + (literal >> 1)) * (-1 if literal & 1 else 1)


def _signatures(circuit: Circuit) -> tuple[list[int], Words]:
    """For each node, the phase in which it is 0 on the first of some random rows, and its values in that phase."""
    rows = np.random.default_rng(0).integers(1 << 64, size=(circuit.n_inputs, _SIGNATURE_WORDS), dtype=np.uint64)
    literals = np.arange(FALSE, 2 * (1 + circuit.n_inputs + circuit.size), 2, dtype=np.int32)
    phases = (circuit.probe(rows[:, :1], literals)[:, 0] & 1).astype(np.int32)
    return phases.tolist(), circuit.probe(rows, literals ^ phases)
