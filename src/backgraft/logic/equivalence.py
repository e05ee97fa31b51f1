"""Checking a circuit against a spec: on every row if they can be listed, and otherwise with a SAT solver."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from backgraft.logic.bits import take_rows, unpack
from backgraft.logic.builder import Builder
from backgraft.logic.circuit import FALSE, TRUE, Circuit
from backgraft.logic.oracle import Oracle
from backgraft.logic.reference import CircuitOracle
from backgraft.logic.spec import MAX_TABLE_INPUTS, Spec, located
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import clean_names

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


def aligned(circuit: Circuit, spec: Spec | Oracle) -> Circuit:
    """The circuit with the spec's ports: paired by name if the spec has all its names, and otherwise in order."""
    builder = Builder(len(spec.input_names))
    feeds = [builder.inputs[place] for place in _places(circuit.input_names, spec.input_names, "inputs", True)]
    outputs = builder.add(circuit, feeds)
    outputs = [outputs[place] for place in _places(spec.output_names, circuit.output_names, "outputs", False)]
    return builder.circuit(outputs, spec.input_names, spec.output_names)


def _places(wanted: Sequence[str], offered: Sequence[str], what: str, of_circuit: bool) -> Sequence[int]:
    for spell in (tuple, clean_names):  # a file format may have respelled the names
        places = {name: place for place, name in enumerate(spell(offered))}
        if places.keys() >= set(spell(wanted)):
            return [places[name] for name in spell(wanted)]
    if len(wanted) != len(offered):
        counts = (len(wanted), len(offered))[:: 1 if of_circuit else -1]
        raise InputError(f"the circuit has {counts[0]} {what} and the spec has {counts[1]}")
    return range(len(wanted))


def _first_wrong(spec: Spec, circuit: Circuit) -> Counterexample | None:
    for output, wrong in enumerate((circuit.simulate(spec.inputs) ^ spec.outputs) & spec.care):
        if wrong.any():
            row = np.array([unpack(wrong, spec.n_rows).argmax()])
            inputs = dict(zip(spec.input_names, take_rows(spec.inputs, row)[:, 0].astype(int).tolist(), strict=True))
            return Counterexample(inputs, spec.output_names[output], int(take_rows(spec.outputs[output], row)[0]))
    return None


def _solve(spec: CircuitOracle, circuit: Circuit) -> Counterexample | None:
    """Ask for a row on which the two differ, after teaching the solver which of their inner signals are equal."""
    from pysat.solvers import Cadical195

    builder = Builder(circuit.n_inputs)
    cares = builder.add(spec.care) if spec.care else [TRUE] * circuit.n_outputs
    pairs = zip(builder.add(spec.circuit), builder.add(circuit), cares, strict=True)
    miter = builder.circuit([builder.and_(builder.xor(wanted, given), care) for wanted, given, care in pairs])
    with Cadical195() as solver:
        solver.add_clause([_variable(TRUE)])
        for node, (_, a, b) in enumerate(miter.gates.tolist(), 1 + miter.n_inputs):
            gate, first, second = _variable(2 * node), _variable(a), _variable(b)
            solver.append_formula([[-gate, first], [-gate, second], [gate, -first, -second]])

        def possible(literals: list[int], conflicts: int) -> bool | None:
            solver.conf_budget(conflicts)
            answer = solver.solve_limited([_variable(literal) for literal in literals])
            if answer is False:
                solver.add_clause([-_variable(literal) for literal in literals])
            return answer

        for first, second in _lookalikes(miter):
            if possible([first, second ^ 1], _CONFLICTS_A_LEMMA) is False:
                possible([first ^ 1, second], _CONFLICTS_A_LEMMA)
        for differs in miter.outputs.tolist():
            while (answer := possible([differs], _CONFLICTS_BETWEEN_SIGNALS)) is None:
                pass
            if answer:
                ones = set(solver.get_model())
                row = np.array([[_variable(literal) in ones] for literal in builder.inputs], np.uint64)
                wanted, care = (words & np.uint64(1) for words in spec.answer(row))
                return _first_wrong(
                    Spec(spec.input_names, spec.output_names, row, wanted & care, care, 1, False), circuit
                )
    return None


def _variable(literal: int) -> int:
    return (1 + (literal >> 1)) * (-1 if literal & 1 else 1)


def _lookalikes(circuit: Circuit) -> list[tuple[int, int]]:
    """Pairs of literals that agree on random rows, from the inputs upwards."""
    rows = np.random.default_rng(0).integers(1 << 64, size=(circuit.n_inputs, _SIGNATURE_WORDS), dtype=np.uint64)
    literals = np.arange(FALSE, 2 * (1 + circuit.n_inputs + circuit.size), 2, dtype=np.int32)
    literals ^= (circuit.probe(rows[:, :1], literals)[:, 0] & 1).astype(np.int32)  # each is 0 on the first row
    firsts: dict[bytes, int] = {}
    values = zip(circuit.probe(rows, literals), literals.tolist(), strict=True)
    pairs = [(literal, firsts.setdefault(value.tobytes(), literal)) for value, literal in values]
    return [(literal, first) for literal, first in pairs if literal != first]
