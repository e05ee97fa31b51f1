"""Every operator of the table, and custom ones, through every export."""

import ctypes
import shutil
import subprocess
import xml.etree.ElementTree as ET

import ironcalc
import numpy as np
import pytest
import sympy
from matplotlib.mathtext import MathTextParser

from backgraft import Formula, InputError
from backgraft.formula.exports.c_source import c_source
from backgraft.formula.exports.excel import cell_of
from backgraft.formula.exports.symbolic import sympy_text
from backgraft.formula.operators import BUILT_IN

NAMES = ("a", "b")
CUSTOM = ["gauss(x) = exp(-x**2/2)", "gamma(x, k) = where(x > k, log(x - k), erf(x))"]
TEXTS = [operator.python.format("a", "b") for operator in BUILT_IN]
TEXTS += [operator.python.format("(a - 0.1)", "(-b/2)") + "/3" for operator in BUILT_IN]
TEXTS += ["gauss(a) - gamma(a, gauss(b))", "-a**2", "(-a)**2", "a**b**2", "(a**b)**2", "a**-b", "a - -b", "(-2)**3*a"]
TEXTS += ["a/(b*a) - (a - b)", "a**(1/3)*1.5e-07", "pi*a/(4*b)"]
FORMULAS = {text: Formula.parse(text, NAMES, CUSTOM) for text in TEXTS}
DEFINED = np.array([[0.3, 0.7], [0.9, -1.5], [0.2, 1e-4], [0.8, 0.1]])
EDGES = np.array([[-0.4, 2.0], [0.0, 0.0], [-3.0, 0.5], [np.nan, 1.0], [1.0, np.nan], [800.0, -np.inf]])
HOSTILE = ['"""\nraise SystemExit\r#', "*/ x \\", "??/", "int", "NAN", "μ", "=1+1", "<b>&amp;\\N", "op_square", "pow"]

each_formula = pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def compiled(source, folder):
    (folder / "formula.c").write_text(source)
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, "formula.c", "-o", "formula.so", "-lm"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "formula.so"))


def call_c(function, rows):
    function.restype = ctypes.c_double
    return [function(*map(ctypes.c_double, row)) for row in rows]


def in_spreadsheet(formula, cells):
    sheet = ironcalc.create("book", "en", "UTC", "en")
    for column, value in enumerate(cells, 1):
        sheet.set_user_input(0, 2, column, str(value))
    sheet.set_user_input(0, 5, 1, formula)
    sheet.evaluate()
    return sheet.get_cell_value(0, 5, 1)


def drawn_texts(source):
    svg = subprocess.run(["dot", "-Tsvg"], input=source.encode(), check=True, capture_output=True)
    assert not svg.stderr
    return [element.text for element in ET.fromstring(svg.stdout).iter("{http://www.w3.org/2000/svg}text")]


@each_formula
def test_python_and_the_text(formula):
    module, inputs = {}, np.vstack([DEFINED, EDGES])
    exec(formula.to_python(), module)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(module["predict"](inputs), formula.predict(inputs))
    assert Formula.parse(str(formula), NAMES, formula.definitions) == formula


@needs_gcc
def test_c(tmp_path):
    programs = {f"f{place}": formula.program for place, formula in enumerate(FORMULAS.values())}
    library, inputs = compiled(c_source(programs, NAMES, {}), tmp_path), np.vstack([DEFINED, EDGES])
    for name, (text, formula) in zip(programs, FORMULAS.items(), strict=True):
        np.testing.assert_allclose(call_c(library[name], inputs), formula.predict(inputs), rtol=1e-13, err_msg=text)


@each_formula
def test_sympy(formula):
    expected = formula.predict(DEFINED)
    for symbolic in formula.to_sympy(), sympy.sympify(sympy_text(formula.program, NAMES)):
        values = [float(symbolic.subs(dict(zip(sympy.symbols(NAMES), row, strict=True)))) for row in DEFINED]
        np.testing.assert_allclose(values, expected, rtol=1e-12)


@each_formula
def test_excel(formula):
    values = [in_spreadsheet(formula.to_excel(), row) for row in DEFINED]
    np.testing.assert_allclose(values, formula.predict(DEFINED), rtol=1e-9)


def test_latex_can_be_typeset():
    texts = [formula.to_latex() for text, formula in FORMULAS.items() if not text.endswith("/3")]
    assert MathTextParser("path").parse(f"${' + '.join(texts)}$").width > 0
    assert FORMULAS["gauss(a) - gamma(a, gauss(b))"].to_latex().count(r"\quad") == 2


@needs_dot
def test_graphviz_has_a_node_for_each_node():
    formula = Formula.parse("gauss(a)/(b - 2.1)**(1/3)", NAMES, CUSTOM)
    expected = ["gauss", "a", "/", "b", "-", "2.1", "**", "1/3", CUSTOM[0]]
    assert sorted(drawn_texts(formula.to_dot())) == sorted(expected)


def test_excel_cells_gaps_and_limits():
    formula = Formula.parse("2*T - a", ["a", "unused", "T (K)"])
    assert formula.to_excel() == '=IF(COUNT(A2,C2)=2,2*C2-A2,"")'
    assert formula.to_excel({"T (K)": "$b$7", "a": "D7"}) == '=IF(COUNT(D7,$B$7)=2,2*$B$7-D7,"")'
    assert in_spreadsheet(formula.to_excel(), [1, 2]) == ""
    assert [cell_of(column) for column in (0, 25, 26, 701, 702)] == ["A2", "Z2", "AA2", "ZZ2", "AAA2"]
    with pytest.raises(InputError, match="is no cell"):
        formula.to_excel({"T": "A1&cmd", "a": "B2"})
    for text in "sin(" * 70 + "a" + ")" * 70, "protected_div(a, " * 40 + "a" + ")" * 40:
        with pytest.raises(InputError, match="Excel's limits"):
            Formula.parse(text).to_excel()


@pytest.fixture(scope="module")
def hostile():
    names = Formula.parse("1", HOSTILE).names
    return Formula.parse(" + ".join(f"{weight}*{name}**2" for weight, name in enumerate(names, 2)), HOSTILE)


@needs_gcc
def test_labels_stay_text_in_c(hostile, tmp_path):
    inputs = np.random.default_rng(0).random((2, len(HOSTILE)))
    np.testing.assert_allclose(call_c(compiled(hostile.to_c(), tmp_path).formula, inputs), hostile.predict(inputs))


@needs_dot
def test_labels_stay_text_in_graphviz(hostile):
    assert set(HOSTILE[1:]) <= set(drawn_texts(hostile.to_dot()))
