import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from backgraft import Formula
from backgraft.report.html.mathml import typeset

NAMES = ["x", "theta", "k_B", "wavelength_of_the_light"]
VALUES = {"x": 0.7, "θ": 1.3, "kB": 2.1, "wavelength_of_the_light": 0.4}
FUNCTIONS = {"sin": np.sin, "exp": np.exp, "ln": np.log}


def as_python(node):
    """The arithmetic that a reader sees: a gap or a dot multiplies, and only layout and brackets group."""
    parts = [as_python(child) for child in node.find_all(recursive=False)]
    match node.name:
        case "mfrac":
            return "(({})/({}))".format(*parts)
        case "msup":
            return "{}**({})".format(*parts)
        case "msqrt":
            return f"sqrt({parts[0]})"
        case "mspace":
            return "*"
        case "mn":
            return f"number({node.text})"
        case "mi" | "mo" | "msub":
            return node.text.translate({0x2212: "-", 0xB7: "*", 0xD7: "*"})
    return f"abs({parts[1]})" if parts[0] == "|" else "".join(parts)


def lines(formula, digits=None, errors=None):
    block = BeautifulSoup(typeset("y", formula, digits, errors or {}), "html.parser").div
    return block.find_all("div")


leaves = st.sampled_from([*NAMES, "2", "0.5", "(-3.25)", "1.5e-7", "(-2e20)", "pi"])
texts = st.recursive(
    leaves,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["sin", "log", "sqrt", "abs", "-"]), inner)
        | inner.map("({})**2".format)
    ),
    max_leaves=14,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(texts)
def test_what_is_typeset_reads_as_the_formula(text):
    formula = Formula.parse(text, NAMES)
    result, *parts = map(as_python, lines(formula))
    scope = FUNCTIONS | {"sqrt": np.sqrt, "number": np.float64, "π": np.float64(np.pi)}
    scope |= {name: np.float64(value) for name, value in VALUES.items()}
    with np.errstate(all="ignore"):
        exec("\n".join([*parts, result]), scope)
    assert scope["y"] == pytest.approx(formula.predict([list(VALUES.values())])[0], rel=1e-6, nan_ok=True)


def test_a_wide_term_is_cut_into_parts_with_names_of_their_own():
    formula = Formula.parse("u1*sin({0})/exp({0})".format(" + ".join(f"temperature_{k}" for k in range(9))))
    result, *parts = lines(formula)
    assert [part.text[:3] for part in parts] == ["v1=", "v2="]
    assert max(len(term.text) for line in (result, *parts) for term in line.find_all("math")) < 30


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [(6.28171, 0.00043, "(6.28171±0.00043)"), (-1208.9, 104, "-(1209±104)"), (3.301e-7, 2e-9, "(3.301±0.020)*10-7")],
)
def test_a_constant_is_shown_to_the_digits_of_its_error(value, error, shown):
    (line,) = lines(Formula.parse(f"{value}*x"), 3, {value: error})
    assert re.sub("\N{MULTIPLICATION SIGN}", "*", line.text.replace("\N{MINUS SIGN}", "-")) == f"y={shown}x"
