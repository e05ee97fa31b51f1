"""Reading a formula as an instance of a template."""

import math
from typing import NamedTuple

from backgraft.formula.operators import CONSTANT, NEG, VARIABLE
from backgraft.regression.graft.knowledge.expressions import HOLE, NAMED, Term


class Match(NamedTuple):
    holes: dict[int, Term]  # by place; their variables are their arguments
    constants: dict[int, float]


def match(pattern: Term, term: Term) -> Match | None:
    found = Match({}, {})
    return found if _matches(pattern, term, found) else None


def _matches(pattern: Term, term: Term, found: Match) -> bool:
    if pattern.op == HOLE:
        body = _abstracted(term, pattern.arguments, found)
        return body is not None and found.holes.setdefault(pattern.place, body) == body
    if pattern.op == NAMED:
        return term.op == CONSTANT and found.constants.setdefault(pattern.place, term.value) == term.value
    if pattern.op == NEG and term.op == CONSTANT:
        return _matches(pattern.arguments[0], term._replace(value=-term.value), found)
    is_alike = (pattern.op, pattern.place) == (term.op, term.place)
    return (
        is_alike
        and math.isclose(pattern.value, term.value, rel_tol=1e-5)  # an exact formula's constants are rounded
        and all(_matches(*pair, found) for pair in zip(pattern.arguments, term.arguments, strict=True))
    )


def _abstracted(term: Term, arguments: tuple[Term, ...], found: Match) -> Term | None:
    """The term as a function of the arguments, if it reads no column apart from them."""
    if term.op == CONSTANT:
        return term
    for place, argument in enumerate(arguments):
        attempt = Match({}, dict(found.constants))
        if _matches(argument, term, attempt):
            found.constants.update(attempt.constants)
            return Term(VARIABLE, place=place)
    if term.op == VARIABLE:
        return None
    parts = [_abstracted(part, arguments, found) for part in term.arguments]
    return None if None in parts else term._replace(arguments=tuple(part for part in parts if part))
