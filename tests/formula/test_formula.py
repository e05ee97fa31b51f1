import ast
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from backgraft import Formula, InputError
from backgraft.formula.evaluate import Evaluator, evaluate
from backgraft.formula.exports.symbolic import sympy_text
from backgraft.formula.operators import ADD, BUILT_IN, CONSTANT, DIV, MUL, NEG, OPCODES, OPERATORS, POW, VARIABLE
from backgraft.formula.program import ProgramBuilder
from backgraft.formula.text.writing import LITERAL, expression, write

NAMES = ("a", "b", "c")
X = np.random.default_rng(0).uniform(-2, 2, (40, 3))
FUNCTIONS = {**vars(np), **{operator.name: operator.numpy for operator in BUILT_IN}}


def run_text(text, inputs=X, names=NAMES):
    with np.errstate(all="ignore"):
        return eval(text, {**FUNCTIONS, **dict(zip(names, np.ascontiguousarray(inputs.T), strict=True))})


def run_export(formula, inputs=X):
    module = {}
    exec(formula.to_python(), module)
    with np.errstate(all="ignore"):
        return module["predict"](inputs)


def naive(program, inputs):
    values = []
    for op, left, right, constant in zip(program.ops, program.left, program.right, program.constants, strict=True):
        if op >= CONSTANT:
            values.append(inputs[:, left].copy() if op == VARIABLE else constant)
        else:
            with np.errstate(all="ignore"):
                values.append(OPERATORS[op].numpy(*(values[left], values[right])[: OPERATORS[op].arity]))
    return values[-1]


@st.composite
def graphs(draw):
    """Programs with shared and dead nodes. Every operator reads a variable, as in the searches' folded formulas."""
    builder = ProgramBuilder()
    varying = [builder.variable(column) for column in range(3)]
    for _ in range(draw(st.integers(0, 9))):
        op = draw(st.sampled_from([*range(len(BUILT_IN)), *range(POW + 2), *range(POW + 2)]))
        arguments = [draw(st.sampled_from(varying[::-1][:4])) for _ in range(OPERATORS[op].arity)]
        if len(arguments) == 2 and draw(st.booleans()):
            value = draw(st.sampled_from([2.0, -1.0, 0.5, -0.0]) | st.floats(allow_nan=False, allow_infinity=False))
            arguments[draw(st.integers(0, 1))] = builder.constant(value)
        varying.append(builder.apply(op, *arguments))
    return Formula(builder.build(), NAMES)


def doubling_graph(levels):
    builder = ProgramBuilder()
    node = builder.variable(0)
    for _ in range(levels):
        node = builder.apply(ADD, builder.apply(OPCODES["sin"], node), builder.apply(MUL, builder.constant(0.5), node))
    return Formula(builder.build(), NAMES)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(graphs())
def test_the_text_is_the_model(formula):
    predictions = formula.predict(X)
    np.testing.assert_array_equal(predictions, naive(formula.program, X))
    np.testing.assert_array_equal(predictions, run_text(expression(write(formula.program, NAMES, LITERAL))))
    np.testing.assert_array_equal(predictions, run_export(formula))
    parsed = Formula.parse(str(formula), NAMES)
    assert (str(parsed), parsed.size) == (str(formula), formula.size)
    np.testing.assert_array_equal(predictions, parsed.predict(X))


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("a - (b - c)", 5),
        ("a + (b + c)", 5),
        ("a*b/c", 5),
        ("a/(b*c)", 5),
        ("-2.6*a**2", 4),
        ("a**2.0", 3),
        ("(-2)**a", 3),
        ("(-a)**2", 3),
        ("-a**2", 3),
        ("-(a*b)", 4),
        ("(a**b)**c", 5),
        ("a**b**c", 5),
        ("a**-0.3", 3),
        ("1e-19", 1),
    ],
)
def test_brackets_and_size(text, size):
    formula = Formula.parse(text)
    assert (str(formula), formula.size) == (text, size)


@pytest.mark.parametrize("rows", [0, 1, 16384, 40001])
@pytest.mark.parametrize("order", "CF")
def test_blocks_cover_all_rows_and_leave_the_input_alone(rows, order):
    inputs = np.asarray(np.random.default_rng(1).normal(size=(rows, 3)), order=order)
    inputs.flags.writeable = False
    for text in "exp(a)*b - (c + 1.0)/a", "b", "sin(a)", "2.0*(1.0 + 3.0)":
        result = evaluate(Formula.parse(text, NAMES).program, inputs)
        np.testing.assert_array_equal(result, np.broadcast_to(run_text(text, inputs), rows))
        assert not np.shares_memory(result, inputs)


def test_a_graph_costs_its_nodes_not_its_paths():
    formula = doubling_graph(2000)
    text, expected = str(formula), naive(formula.program, X)
    assert formula.size == 4 * 2000 + 2
    assert len(text) < 40 * 2000
    assert repr(formula) == "<Formula of 8,002 nodes>"
    assert len(Evaluator(formula.program)._buffers) == 2
    assert formula.to_python().count("del ") == 1998
    for values in formula.predict(X), run_text(text), run_export(formula), Formula.parse(text, NAMES).predict(X):
        np.testing.assert_array_equal(values, expected)
    assert formula.to_latex().startswith(r"\begin{aligned}")
    with pytest.raises(InputError, match="too large"):
        formula.to_sympy()


def test_deep_trees_stay_within_what_python_can_read():
    builder = ProgramBuilder()
    node = builder.variable(0)
    for _ in range(1500):
        node = builder.apply(NEG, builder.apply(DIV, node, builder.variable(1)))
    formula = Formula(builder.build(), ("t1", "t2", "c"))
    assert formula.size == 4501
    np.testing.assert_array_equal(run_text(str(formula), names=formula.names), formula.predict(X))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os').getcwd()", "only numbers"),
        ("a.real", "only numbers"),
        ("'a'", "only numbers"),
        ("a if b else c", "must be a comparison"),
        ("open(a)", "unknown function 'open'"),
        ("exp(a, b)", "one argument"),
        ("exp*2", "needs an argument"),
        ("1e999", "finite"),
        ("9" * 400, "finite"),
        ("a +", "syntax"),
        ("", "syntax"),
        ("d", "unknown variable 'd'"),
        ("(" * 500 + "a" + ")" * 500, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_parse_refuses_all_but_formulas(text, cause):
    with pytest.raises(InputError, match=cause):
        Formula.parse(text, NAMES)


def test_numbered_variables_are_positions():
    np.testing.assert_array_equal(Formula.parse("x1 - x0").predict(X), X[:, 1] - X[:, 0])
    assert Formula.parse("b - a").names == ("b", "a")
    with pytest.raises(InputError, match="needs rows of the columns b, a"):
        Formula.parse("b - a").predict(X)
    with pytest.raises(InputError, match="shape"):
        Formula.parse("x3").predict(X)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_label(frame):
    formula = Formula.parse("T - lambda_", ["T (K)", "unused", "lambda"])
    assert formula.legend == {"T": "T (K)", "lambda_": "lambda"}
    assert formula.predict(frame({"note": ["u", "v"], "lambda": [1, 2], "t (k)": [5.0, 9.0]})).tolist() == [4, 7]
    assert formula.predict(frame({"lambda_": [1], "T": [5]})).tolist() == [4]
    with pytest.raises(InputError, match="no column named 'lambda'"):
        formula.predict(frame({"T (K)": [1.0]}))
    with pytest.raises(InputError, match="must hold numbers"):
        formula.predict(frame({"T (K)": [1.0], "lambda": ["red"]}))


def test_another_columns_name_is_not_taken_for_a_variable():
    formula = Formula(Formula.parse("x0").program, ["T"], ["T (K)"])
    assert formula.predict({"T": [1.0], "T (K)": [2.0]}).tolist() == [2.0]


def test_names_that_sympy_knows_stay_variables():
    labels = ["E", "I", "S", "lambda", "pi", "gamma", "exp", "Symbol", "max", "\u03bc"]
    formula = Formula.parse("E*I/lambda_ + S + pi*gamma + exp(exp_) + Symbol*max*\u03bc", labels)
    assert formula.to_sympy().free_symbols == set(sympy.symbols(formula.names))
    assert sympy.sympify(sympy_text(formula.program, formula.names)) == formula.to_sympy()


def test_sympy_keeps_constants_within_doubles():
    formula = Formula.parse("3.0*exp(0.5*(t - 2000.0))")
    assert sympy.lambdify("t", formula.to_sympy())(2002.0) == pytest.approx(3 * np.e)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("x0*2.0 - lambda_", r"x_{0} \cdot 2 - \lambda"),
        ("a*-2.5", r"a \, \left(-2.5\right)"),
        ("((a + b)/c)**2", r"\left(\frac{a + b}{c}\right)^{2}"),
        ("1.5e-07**(a + b)", r"\left(1.5 \cdot 10^{-7}\right)^{a + b}"),
        ("2.0*(1.0/top_speed)", r"2 \cdot \frac{1}{\mathrm{top\_speed}}"),
        ("k_B*theta1/\u0394T**2 + \u03bc", r"\frac{k_{B} \, \theta_{1}}{{\Delta T}^{2}} + \mu"),
        ("(a**2)**2", r"\left(a^{2}\right)^{2}"),
    ],
)
def test_latex(text, latex):
    assert Formula.parse(text).to_latex() == latex


def test_labels_stay_comments_in_python():
    formula = Formula(Formula.parse("x0").program, ["a"], ['"""\nraise SystemExit\r\x0c#'])
    (function,) = [node for node in ast.parse(formula.to_python()).body if getattr(node, "name", "") == "formula"]
    assert ast.unparse(function) == "def formula(a):\n    return a"
    assert run_export(Formula.parse("2.5")).tolist() == [2.5] * len(X)


def test_the_python_export_does_not_mix_columns_up():
    formula = Formula.parse("T - 2.0*a", ["a", "unused", "T (K)"])
    assert run_export(formula, pd.DataFrame({"T (K)": [9], "id": ["x"], "a": [1]})).tolist() == [7.0]
    assert run_export(formula, [[1, 0, 9]]).tolist() == [7.0]
    with pytest.raises(ValueError, match="3 fitted columns in their order: a, unused, T"):
        run_export(formula, [[5, 1, 0, 9]])


def test_structured_arrays_and_single_numbers():
    formula = Formula.parse("a - b")
    assert formula.predict(np.array([(1, 5), (2, 7)], [("b", int), ("a", float)])).tolist() == [4, 5]
    assert formula.predict({"a": [5, 7], "b": 1}).tolist() == [4, 6]
    assert formula.predict({"a": 5, "b": 1}).tolist() == [4]
    with pytest.raises(InputError, match="of one length"):
        formula.predict({"a": [5, 7], "b": [1]})


def test_rounding():
    formula = Formula.parse("1234.5678*a**2.0000001 + 0.000012345")
    assert formula.to_text(3) == "1230*a**2.0 + 1.23e-05"
    assert Formula.parse("-112713e9*a + 25e4").to_text(4) == "-1.127e+14*a + 250000"
    assert str(formula.rounded(3)) == "1230*a**2.0 + 1.23e-05"


def test_pickles_name_their_operators():
    formula = Formula.parse("tanh(T)/3.0", ["T (K)"])
    stored = pickle.dumps(formula)
    assert b"tanh" in stored
    assert (pickle.loads(stored), pickle.loads(stored).labels) == (formula, ("T (K)",))
