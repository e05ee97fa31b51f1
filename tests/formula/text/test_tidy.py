import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from backgraft import Formula
from backgraft.formula.exports.symbolic import sympy_text
from backgraft.formula.operators import ADD, DIV, MUL, NEG, POW, SQRT, SQUARE
from backgraft.formula.program import ProgramBuilder
from backgraft.formula.round_numbers import _table, as_round, round_values_near
from backgraft.formula.text.writing import LITERAL, write

NAMES = ("a", "b", "c")
X = np.random.default_rng(0).uniform(0.5, 2, (8, 3))
ROUND = _table()[0]


def literal(formula):
    return write(formula.program, formula.names, LITERAL).result


def assert_reads_back(formula):
    text = str(formula)
    parsed = Formula.parse(text, NAMES)
    assert (literal(parsed), parsed.size) == (literal(formula), formula.size), text
    with np.errstate(all="ignore"):
        values = eval(text, vars(np) | dict(zip(NAMES, X.T, strict=True)))
    np.testing.assert_allclose(values, formula.predict(X), rtol=1e-9, atol=1e-9, err_msg=text)


@pytest.mark.parametrize(
    ("plain", "tidy", "latex"),
    [
        (f"{1 / (4 * math.pi)}*q/r**2", "q/(4*pi*r**2)", r"\frac{q}{4 \, \pi \, r^{2}}"),
        ("0.5*m*v**2", "m*v**2/2", r"\frac{m \, v^{2}}{2}"),
        (f"x**{1 / 3}", "x**(1/3)", r"x^{\frac{1}{3}}"),
        ("1.5*p*V", "3*p*V/2", r"\frac{3 \, p \, V}{2}"),
        ("-0.5/x", "-1/(2*x)", r"-\frac{1}{2 \, x}"),
        (f"{1 / math.sqrt(2 * math.pi)}*exp(-0.5*x**2)", "exp(-x**2/2)/sqrt(2*pi)", None),
        (f"{2 * math.pi}*sqrt(L/g)", "2*pi*sqrt(L/g)", None),
        (f"{4 * math.pi**2}*x - {math.pi / 2}", "4*pi**2*x - pi/2", None),
        (f"{math.sqrt(3) / 2}*x", "sqrt(3)*x/2", None),
        ("0.3*x + 4.5", "0.3*x + 4.5", None),
        ("0.500000001*x", "0.500000001*x", None),
    ],
)
def test_round_constants_print_as_people_write_them(plain, tidy, latex):
    formula = Formula.parse(plain)
    if "sqrt(2*pi)" in tidy:  # the float above is one of several that rounding may give
        formula.program.constants[0] = round_values_near(formula.program.constants[0], 1e-12)[0].value
    assert str(formula) == tidy
    assert (literal(Formula.parse(tidy)), Formula.parse(tidy).size) == (literal(formula), formula.size)
    assert latex in (None, formula.to_latex())
    assert formula.to_sympy() == sympy.sympify(sympy_text(formula.program, formula.names)) == sympy.sympify(tidy)


def test_every_round_number_reads_back_exactly():
    assert min(np.diff(ROUND) / ROUND[1:]) > 1e-9
    for value in ROUND[::3] + [value for value in ROUND if as_round(value).is_root]:
        formula = Formula.parse(f"{-value}*a/(b + {value})", NAMES)
        assert literal(Formula.parse(str(formula), NAMES)) == literal(formula)


numbers = st.sampled_from([1.0, -1.0, 2.0, 0.5, -0.5, 1.5, 0.3, math.pi, 0.0]) | st.sampled_from(ROUND)
trees = st.recursive(
    st.integers(0, 2),
    lambda part: (
        st.tuples(st.sampled_from([MUL, DIV, MUL, DIV, ADD]), part | numbers, part)
        | st.tuples(st.sampled_from([MUL, DIV, ADD, POW]), part, numbers)
        | st.tuples(st.sampled_from([NEG, SQUARE, SQRT]), part)
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(trees)
def test_tidy_text_parses_to_the_very_same_program(tree):
    builder = ProgramBuilder()

    def add(part):
        if isinstance(part, tuple):
            return builder.apply(part[0], *map(add, part[1:]))
        return builder.variable(part) if isinstance(part, int) else builder.constant(part)

    add(tree)
    assert_reads_back(Formula(builder.build(), NAMES))


def test_a_column_named_pi_stays_a_variable():
    formula = Formula.parse(f"{math.pi}*pi", ["pi"])
    assert str(formula) == "3.141592653589793*pi"
    assert formula.predict({"pi": [2.0]}) == [2 * math.pi]


def test_rounding_spares_what_is_written_exactly():
    assert str(Formula.parse("2*pi*x**(1/3) + 0.123456").rounded(2)) == "2*pi*x**(1/3) + 0.12"
    assert Formula.parse("pi*x/16 + 1234").to_text(1) == "pi*x/16 + 1000"


@pytest.mark.parametrize(
    ("value", "tolerance", "simplest"),
    [
        (0.5003, 1e-3, 0.5),
        (-0.0796, 1e-4, -1 / (4 * math.pi)),
        (9.8104, 1e-3, 9.81),
        (6.6743e-11, 1e-16, 6.6743e-11),
        (1999.9, 0.2, 2000.0),
        (0.01, 0.02, 0.0),
    ],
)
def test_the_simplest_round_value_comes_first(value, tolerance, simplest):
    found = round_values_near(value, tolerance)
    assert found[0].value == simplest
    assert all(abs(candidate.value - value) <= tolerance for candidate in found)
