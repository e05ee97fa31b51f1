"""Rewriting `u/(u + k)` as `1 - k/(u + k)`.

Intervals forget that the two `u` are one, so they cannot see that the commonest saturating curve rises and stays
under 1, however finely a wide range is divided. The second form has `u` once, and they see it at a glance.
"""

from collections import Counter
from functools import reduce

from backgraft.formula.operators import ADD, CONSTANT, DIV, MUL, SUB
from backgraft.regression.graft.knowledge.expressions import Term, factors_of

_ONE = Term(CONSTANT, value=1.0)


def with_saturations_split(term: Term) -> Term:
    term = term._replace(arguments=tuple(map(with_saturations_split, term.arguments)))
    if term.op not in (MUL, DIV):
        return term
    powers = factors_of(term)
    for divisor in [factor for factor, power in powers.items() if power < 0 and factor.op in (ADD, SUB)]:
        addends = _addends(divisor)
        for place, addend in enumerate(addends):
            own = factors_of(addend)
            shared = Counter({factor: power for factor, power in own.items() if factor.op != CONSTANT})
            if shared and all(0 < power <= powers[factor] for factor, power in shared.items()):
                rest = reduce(lambda a, b: Term(ADD, (a, b)), addends[:place] + addends[place + 1 :])
                powers.subtract(own)
                powers.update([divisor, Term(SUB, (_ONE, Term(DIV, (rest, divisor))))])
                return _product(powers)
    return term


def _addends(term: Term) -> list[Term]:
    if term.op not in (ADD, SUB):
        return [term]
    left, right = map(_addends, term.arguments)
    return left + [Term(MUL, (Term(CONSTANT, value=-1.0), each)) if term.op == SUB else each for each in right]


def _product(powers: Counter[Term]) -> Term:
    product = _ONE
    for factor, power in powers.items():
        for _ in range(abs(power)):
            product = Term(MUL if power > 0 else DIV, (product, factor))
    return product
