"""From examples to a finished circuit: a model for each output, then shrinking that keeps what the model knows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from backgraft.logic.bits import input_columns, unpack
from backgraft.logic.builder import Builder
from backgraft.logic.circuit import FALSE, Circuit
from backgraft.logic.spec import Spec
from backgraft.runtime.context import Context
from backgraft.runtime.progress import Progress
from backgraft.synthesis.circuits.gate_sets import GateSet
from backgraft.synthesis.circuits.search import shrink
from backgraft.synthesis.learning.model import Model, circuit_support
from backgraft.synthesis.learning.options import Learn
from backgraft.synthesis.learning.selection import approximate_model, exact_model
from backgraft.synthesis.problem import Found

_MAX_TABULATED_INPUTS = 18
_SHRINK_EFFORT = 8.0


def learn(spec: Spec, options: Learn, context: Context) -> Found:
    gate_set = GateSet.parse(options.gates)
    models, accuracies = learn_models(spec, options, context)
    known = [index for index, model in enumerate(models) if model.is_structured]
    guessed = [index for index, model in enumerate(models) if not model.is_structured]
    builder, outputs = Builder(spec.n_inputs, xor_gates=True), [FALSE] * spec.n_outputs
    for group, shrunk in ((known, _shrunk_everywhere), (guessed, _shrunk_on_rows)):
        if group:
            circuit = shrunk(_side_by_side([models[index].circuit for index in group]), spec, group, options, context)
            for index, literal in zip(group, builder.add(circuit), strict=True):
                outputs[index] = literal
    circuit = gate_set.finish(gate_set.adopt(builder.circuit(outputs, spec.input_names, spec.output_names)))
    statistics: dict[str, float | str] = {"learned": "; ".join(model.kind for model in models)}
    return Found(circuit, statistics | ({"held_out_accuracy": float(np.mean(accuracies))} if accuracies else {}))


def learn_models(spec: Spec, options: Learn, context: Context) -> tuple[list[Model], list[float]]:
    """A model for each output; and, if they are approximate, their accuracies on held-out rows."""
    models, accuracies = [], []
    for index, seed in enumerate(context.seed.spawn(spec.n_outputs)):
        context.report(Progress(0.5 * index / spec.n_outputs, f"learning {spec.output_names[index]}"))
        rng = np.random.default_rng(seed)
        rows = rng.permutation(np.flatnonzero(unpack(spec.care[index], spec.n_rows)))
        examples = spec.output(index).take(rows)
        if not len(rows):
            models.append(Model(Builder(spec.n_inputs).circuit([FALSE]), 0, "a constant"))
        elif options.approximate:
            model, accuracy = approximate_model(examples, options.effort, rng, context.budget)
            models.append(model)
            accuracies.append(accuracy)
        else:
            models.append(exact_model(examples, options.effort, rng, context.budget))
    return models, accuracies


def _side_by_side(circuits: Sequence[Circuit]) -> Circuit:
    builder = Builder(circuits[0].n_inputs, xor_gates=True)
    return builder.circuit([literal for circuit in circuits for literal in builder.add(circuit)])


def _shrunk_on_rows(circuit: Circuit, spec: Spec, group: list[int], options: Learn, context: Context) -> Circuit:
    """A tree's verdicts on unseen rows are only guesses, so those rows are free."""
    care = spec.care[group]
    rows = replace(spec, output_names=circuit.output_names, outputs=circuit.simulate(spec.inputs) & care, care=care)
    return _shrunk(circuit, rows, options, context)


def _shrunk_everywhere(circuit: Circuit, _spec: Spec, _group: list[int], options: Learn, context: Context) -> Circuit:
    """Keep the function on every row. On the sample alone, an adder would lose the low digits that rarely matter."""
    used = circuit_support(circuit)
    if not 0 < len(used) <= _MAX_TABULATED_INPUTS:
        return circuit
    narrow, wide = Builder(len(used), xor_gates=True), Builder(circuit.n_inputs, xor_gates=True)
    feeds = dict(zip(used, narrow.inputs, strict=True))
    core = narrow.circuit(narrow.add(circuit, [feeds.get(index, FALSE) for index in range(circuit.n_inputs)]))
    core = _shrunk(core, Spec.from_table(len(used), core.simulate(input_columns(len(used)))), options, context)
    return wide.circuit(wide.add(core, [wide.inputs[index] for index in used]))


def _shrunk(circuit: Circuit, spec: Spec, options: Learn, context: Context) -> Circuit:
    """Shrink with twice the effort each time, for as long as that saves a gate in a hundred."""
    gate_set = GateSet.parse(options.gates)
    total, spent, effort, size = _SHRINK_EFFORT * options.effort, 0.0, min(1.0, circuit.size / 400), np.inf
    while spent < total and 1 < circuit.size < 0.99 * size and not context.budget.expired:
        context.report(Progress(0.5 + 0.5 * spent / total, f"{circuit.size:,} gates"))
        size, seed = circuit.size if spent else np.inf, context.seed.spawn(1)[0]
        circuit = shrink(circuit, spec, budget=context.budget, seed=seed, effort=effort, xor_gates=gate_set.has_xor)
        spent, effort = spent + effort, min(2 * effort, total - spent - effort)
    return circuit
