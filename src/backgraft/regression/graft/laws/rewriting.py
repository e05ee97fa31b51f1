"""Other spellings of a law, one of which may be briefer."""

from collections.abc import Iterator
from itertools import product

from backgraft.regression.graft.laws.algebra import raised
from backgraft.regression.graft.laws.law import (
    COS,
    ONE,
    PLAIN,
    SIN,
    Call,
    Power,
    Term,
    call,
    calls_of,
    edited,
    terms_of,
)


def respellings(law: Term) -> Iterator[Term]:
    """Equal laws that differ in one place. They are yet to be simplified."""
    for path, term in terms_of(law):
        for place, inner in calls_of(term):
            power = term.powers[place]
            for other in _of_power(power, inner):
                yield edited(law, (*path, place), other)


def _of_power(power: Power, inner: Call) -> Iterator[Power]:
    if power.exponent == 2 and inner.function == PLAIN and len(inner.terms) == 2:
        yield call(PLAIN, *(a.times(*b.powers).scaled(b.coefficient) for a, b in product(inner.terms, repeat=2)))
    if power.exponent == 2 and inner.function in (SIN, COS):
        yield call(PLAIN, ONE, Term(-1.0, (call(SIN + COS - inner.function, *inner.terms, exponent=2.0),), False))
    for terms in _completed_squares(inner.terms):
        yield power._replace(base=Call(inner.function, terms))


def _completed_squares(terms: tuple[Term, ...]) -> Iterator[tuple[Term, ...]]:
    """`a*(u + c)**2 + d` for `a*u**2 + b*u`."""
    by_powers = {term.powers: term for term in terms}
    for line in terms:
        unit = Term(1.0, line.powers, False)
        if line.powers and (square := by_powers.get(raised(unit, 2.0).powers)):
            shift = line.coefficient / (2 * square.coefficient)
            completed = Term(square.coefficient, (call(PLAIN, unit, Term(shift), exponent=2.0),))
            others = (term for term in terms if term not in (line, square))
            yield (*others, completed, Term(-square.coefficient * shift * shift))
