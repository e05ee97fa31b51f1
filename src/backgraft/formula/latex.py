"""Formulas as LaTeX, for math mode."""

import re
from collections.abc import Sequence

from backgraft.formula.operators import DIV, MUL, OPERATORS, POW, Operator, Precedence
from backgraft.formula.text import Listing, Notation, Phrase, short_number

# fmt: off
_GREEK = frozenset({
    "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu", "xi",
    "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega",
    "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega",
})
# fmt: on


class Latex(Notation):
    def number(self, value: float) -> Phrase:
        mantissa, _, exponent = short_number(value, self.digits or 17).partition("e")
        if exponent:
            return Phrase(rf"{mantissa} \cdot 10^{{{int(exponent)}}}", Precedence.PRODUCT)
        return Phrase(mantissa, Precedence.SIGN if mantissa[0] == "-" else Precedence.ATOM)

    def name(self, identifier: str) -> str:
        """Identifiers hold nothing that LaTeX treats specially, except the underscore."""
        if identifier in _GREEK or identifier == "lambda_":
            return "\\" + identifier.removesuffix("_")
        if match := re.fullmatch(r"([A-Za-z])([0-9]*)", identifier):
            return f"{match[1]}_{{{match[2]}}}" if match[2] else identifier
        escaped = identifier.replace("_", r"\_")
        return rf"\mathrm{{{escaped}}}" if identifier.isascii() else rf"\text{{{escaped}}}"

    def bracket(self, text: str) -> str:
        return rf"\left({text}\right)"

    def apply(self, operator: Operator, arguments: Sequence[Phrase]) -> Phrase:
        texts = [argument.text for argument in arguments]
        if operator is OPERATORS[DIV]:  # the bar groups both sides, so only a power needs brackets round it
            return Phrase(operator.latex.format(*texts), Precedence.POWER)
        operands = self.operands(operator, arguments)
        if operator is OPERATORS[POW]:
            operands[1] = texts[1]
        elif operator.precedence <= Precedence.PRODUCT and operands[1][0] == "-":
            operands[1] = self.bracket(texts[1])
        if operator is OPERATORS[MUL] and operands[1].startswith((*"0123456789", r"\frac")):
            return Phrase(r" \cdot ".join(operands), operator.precedence)  # "2 3" would read as 23
        return Phrase(operator.latex.format(*operands), operator.precedence)


def equations(listing: Listing) -> str:
    """The result alone, or an `aligned` block that defines the temporaries above it."""
    if not listing.temporaries:
        return listing.result
    lines = [f"{name} &= {definition}" for name, definition in listing.temporaries]
    return "\\begin{aligned}\n" + " \\\\\n".join([*lines, f"& {listing.result}"]) + "\n\\end{aligned}"
