"""Formulas as LaTeX, for math mode."""

import re
import unicodedata
from collections.abc import Sequence

from backgraft.formula.operators import DIV, MUL, OPERATORS, POW, Operator, Precedence
from backgraft.formula.program import Program
from backgraft.formula.text.writing import Listing, Notation, Phrase, short_number, write

# fmt: off
GREEK = frozenset({
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu", "xi",
    "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega",
    "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega",
})
# fmt: on


def greek_letter(name: str) -> str:
    """The character of a name in GREEK. Unicode spells one of them "lamda"."""
    case = "CAPITAL" if name[0].isupper() else "SMALL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_MACROS = {greek_letter(name): "\\" + name for name in GREEK}


def split_name(identifier: str) -> tuple[str, str]:
    """A letter, Latin or Greek, and its subscript, as in `x0`, `theta1` and `k_B`. Any other name stays whole."""
    match = re.fullmatch(
        r"([A-Za-z]+)(?:([0-9]+)|_([A-Za-z0-9]+))?", "lambda" if identifier == "lambda_" else identifier
    )
    if match and (len(match[1]) == 1 or match[1] in GREEK):
        return match[1], match[2] or match[3] or ""
    return identifier, ""


def _symbol(name: str) -> str:
    if name in GREEK:
        return "\\" + name
    escaped = name.replace("_", r"\_")
    if any(letter in _MACROS for letter in name):  # pdfLaTeX cannot read Greek letters themselves
        parts = re.findall(f"[{''.join(_MACROS)}]|[^{''.join(_MACROS)}]+", name)
        return _MACROS[name] if len(parts) == 1 else "{" + " ".join(map(_symbol, parts)) + "}"
    if not name.isascii():
        return rf"\text{{{escaped}}}"
    return escaped if len(name) == 1 or name.isdigit() else rf"\mathrm{{{escaped}}}"


class Latex(Notation):
    def number(self, value: float) -> Phrase:
        mantissa, _, exponent = short_number(value, self.digits or 17).partition("e")
        if exponent:
            return Phrase(rf"{mantissa} \cdot 10^{{{int(exponent)}}}", Precedence.PRODUCT)
        return Phrase(mantissa, Precedence.SIGN if mantissa[0] == "-" else Precedence.ATOM)

    def name(self, identifier: str) -> str:
        """Identifiers hold nothing that LaTeX treats specially, except the underscore."""
        base, subscript = split_name(identifier)
        return f"{_symbol(base)}_{{{_symbol(subscript)}}}" if subscript else _symbol(base)

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)"

    def apply(self, operator: Operator, arguments: Sequence[Phrase]) -> Phrase:
        texts = [argument.text for argument in arguments]
        if operator is OPERATORS[DIV]:  # the bar groups both sides, so only a power needs brackets round it
            if texts[0][0] == "-" and arguments[0].precedence > Precedence.SUM:
                return Phrase("-" + operator.latex.format(texts[0][1:], texts[1]), Precedence.SIGN)
            return Phrase(operator.latex.format(*texts), Precedence.POWER)
        operands = self.operands(operator, arguments)
        if operator is OPERATORS[POW]:
            operands[1] = texts[1]
        elif operator.precedence <= Precedence.PRODUCT and operands[1][0] == "-":
            operands[1] = self.bracket(texts[1])
        if operator is OPERATORS[MUL] and operands[1].startswith((*"0123456789", r"\frac")):
            return Phrase(r" \cdot ".join(operands), operator.precedence)  # "2 3" would read as 23
        return Phrase(operator.latex.format(*operands), operator.precedence)


def latex_text(program: Program, names: Sequence[str], digits: int | None = None) -> str:
    """The formula, then the definition of each custom operator in it."""
    notation = Latex(digits)
    parts = [_equations(write(program, names, notation))]
    for custom in program.used_customs:
        head = custom.latex.format(*map(notation.name, custom.parameters))
        parts.append(f"{head} = {write(custom.body, custom.parameters, notation).result}")
    return r", \quad ".join(parts)


def _equations(listing: Listing) -> str:
    """The result alone, or an `aligned` block that defines the temporaries above it."""
    if not listing.temporaries:
        return listing.result
    lines = [f"{name} &= {definition}" for name, definition in listing.temporaries]
    return "\\begin{aligned}\n" + " \\\\\n".join([*lines, f"& {listing.result}"]) + "\n\\end{aligned}"
