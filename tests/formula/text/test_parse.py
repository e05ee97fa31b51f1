import random
import re

import numpy as np
import pytest

from backgraft import Formula, InputError
from backgraft.formula.operator_set import resolve_operators
from backgraft.formula.text.parse import DEEPEST_BRACKETS, LONGEST_TEXT, parse_open

SEEDS = [
    "q/(4*pi*r**2) - 3*p*V/2",
    "(t1 := sin(x), t2 := t1*t1, t2 + t1)[-1]",
    "where((x > 0) & ~(y == 1), log10(x), -y) + (x if x <= y else 1e-3)",
    "np.exp(-x^2/2)/sqrt(2*pi) + max(x, y)**(1/3)",
    "default, f(x, k) = x/(k + x); g(x) = f(x, 2)",
]
PIECES = [*"()[],.:=+-*/<>&|~^ \n'{\0\ud800", "**", ":=", "pi", "0", "-0.0", "1e308", "9" * 30, "1j", "True", "μ", "ﬁ"]
PIECES += ["x", "y", "sqrt(", "where(", "sinc(", " if ", " else ", "lambda", " for x in ", "not ", "*2", "/3", "()"]


def mutated(rng):
    """A seed with a few of its tokens replaced, dropped, added, repeated or taken from another."""
    tokens = re.findall(r"[\w.]+|\*\*|.", rng.choice(SEEDS))
    for _ in range(rng.choice((1, 1, 2, 4))):
        start = rng.randrange(len(tokens) + 1)
        part = slice(start, start + rng.choice((0, 1, 1, 3)))
        other = re.findall(r"[\w.]+|\*\*|.", rng.choice(SEEDS))
        tokens[part] = rng.choice([[rng.choice(PIECES)], [], tokens[part] * rng.choice((2, 40)), other[part]])
    return "".join(tokens)


def check(text):
    """Whether the text is a formula. Only InputError may come out, and what is accepted must print and read back."""
    for reader in resolve_operators, lambda text: parse_open(text, ("x", "y")):
        try:
            reader(text)
        except InputError as error:
            assert str(error)
    try:
        formula = Formula.parse(text)
    except InputError:
        return False
    inputs = np.linspace(0.3, 2.1, 3 * len(formula.names)).reshape(3, -1)
    again = Formula.parse(str(formula), formula.names)
    np.testing.assert_array_equal(again.predict(inputs), formula.predict(inputs), err_msg=text)
    return True


@pytest.mark.filterwarnings("error")
def test_mutated_text_is_read_or_refused():
    rng = random.Random(0)
    assert 200 < sum(check(mutated(rng)) for _ in range(2000)) < 1800


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x" + " " * LONGEST_TEXT, "longer than the limit"),
        ("(" * (DEEPEST_BRACKETS + 1) + "x" + ")" * (DEEPEST_BRACKETS + 1), "nested more than"),
        ("-" * 50_000 + "x", "nested or chained"),
        ("x+" * 50_000 + "x", "nested or chained"),
        ("x**" * 50_000 + "x", "nested or chained"),
        ("2x", "line 1, column"),
        ("x(x + 1)*x + y", "unknown function"),
        (None, "must be text"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_limits_and_slips(text, cause):
    with pytest.raises(InputError, match=cause):
        Formula.parse(text)


def test_text_up_to_the_limits_is_read():
    assert Formula.parse("sin(" * DEEPEST_BRACKETS + "x" + ")" * DEEPEST_BRACKETS).size == DEEPEST_BRACKETS + 1
    assert Formula.parse("+".join(["2.5*x"] * 2000)).predict([1.0]) == [5000]


def test_other_peoples_spellings():
    assert (
        str(Formula.parse("np.exp(-x^2)*2 + math.pi*max(x, 0) + ln(x)")) == "2*exp(-x**2) + pi*maximum(x, 0) + log(x)"
    )


def test_holes_and_free_constants():
    program, constants, calls = parse_open("f(T)*exp(-c/T) + g(f(k*P), T)", ("T", "P"))
    assert (constants, [(call.name, len(call.arguments)) for call in calls]) == (
        ("c", "k"),
        [("f", 1), ("f", 1), ("g", 2)],
    )
    assert str(Formula(program, ("T", "P", *constants, "first", "second", "third"))) == "first*exp(-c/T) + third"
    assert program.left[calls[2].arguments[0]] == 5
