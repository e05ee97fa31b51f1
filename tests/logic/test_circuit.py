import numpy as np
import pytest

from backgraft.logic.bits import input_columns, unpack
from backgraft.logic.builder import Builder, rebuilt
from backgraft.logic.circuit import AND, FALSE, TRUE, XOR, Circuit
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


def test_gates_that_repeat_between_blocks_are_still_right(random_circuit):
    circuit, inputs = random_circuit(0, 15, 300, 20), input_columns(15)[:, :-5]
    block_by_block = [circuit.simulate(inputs[:, start : start + 50]) for start in range(0, inputs.shape[1], 50)]
    assert np.array_equal(circuit.simulate(inputs), np.hstack(block_by_block))


@pytest.mark.parametrize("xor_gates", [False, True])
def test_rebuilding_takes_its_short_cut_only_where_nothing_would_change(xor_gates):
    rng = np.random.default_rng(0)
    for _ in range(300):
        gates = [(rng.choice([AND, XOR]), *rng.integers(2 * node, size=2)) for node in range(3, 6)]
        circuit, builder = Circuit.of("ab", "fgh", gates, [6, 9, 10]), Builder(2, xor_gates=xor_gates)
        expected, actual = builder.circuit(builder.add(circuit)), rebuilt(circuit, xor_gates=xor_gates)
        assert (actual.gates.tolist(), actual.outputs.tolist()) == (expected.gates.tolist(), expected.outputs.tolist())
