import numpy as np
import pytest

from backgraft.logic.bits import input_columns, unpack
from backgraft.logic.builder import Builder, rebuilt
from backgraft.logic.circuit import AND, FALSE, TRUE, XOR
from backgraft.logic.equations import equations


@pytest.mark.parametrize("n_inputs", [1, 5, 13])
def test_simulation_matches_plain_evaluation(random_circuit, truth_table, n_inputs):
    circuit = random_circuit(n_inputs, n_inputs)
    outputs = unpack(circuit.simulate(input_columns(n_inputs)), 1 << n_inputs)
    assert outputs.T.tolist() == truth_table(circuit)


@pytest.mark.parametrize(("xor_gates", "kinds"), [(False, {AND}), (True, {AND, XOR})])
def test_rebuilding_keeps_the_function(random_circuit, truth_table, xor_gates, kinds):
    for seed in range(20):
        circuit = random_circuit(seed)
        plain = rebuilt(circuit, xor_gates=xor_gates)
        assert truth_table(plain) == truth_table(circuit)
        assert set(plain.gates[:, 0]) <= kinds


def test_the_builder_folds_shares_and_sweeps():
    builder = Builder(4)
    a, b, c, d = builder.inputs
    assert (builder.and_(a, a ^ 1), builder.or_(a, TRUE), builder.xor(a, a), builder.xor(TRUE, b)) == (
        FALSE,
        TRUE,
        FALSE,
        b ^ 1,
    )
    assert builder.and_(a, b) == builder.and_(b, a)
    builder.xor(a, d)
    circuit = builder.circuit([builder.all_of([a, b, c, d])])
    assert (circuit.size, circuit.depth) == (3, 2)


def test_equations_are_python(random_circuit, truth_table):
    for seed in range(30):
        circuit = random_circuit(seed)
        scope = dict(zip(circuit.input_names, unpack(input_columns(6), 64).astype(int), strict=True))
        exec(equations(circuit), scope)
        outputs = [np.broadcast_to(scope[name] & 1, 64) for name in circuit.output_names]
        assert np.transpose(outputs).tolist() == truth_table(circuit)


def test_a_lone_formula_is_a_bare_expression_with_ors():
    builder = Builder(3)
    a, b, c = builder.inputs
    assert equations(builder.circuit([builder.or_(c, builder.and_(a, b ^ 1))], "abc", "f")) == "c | (a & ~b)"
