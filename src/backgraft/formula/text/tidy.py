"""Round constants as a person writes them: `0.5*m*v**2` as `m*v**2/2`. gathering.py undoes this exactly.

Only a product's leading constant is spread over it. Any other number in a product keeps its decimal point, which
tells the parser to leave it where it is.
"""

import math
from functools import partial, reduce

from backgraft.formula.operators import ARITY, CONSTANT, DIV, MUL, NEG, SQRT, SQUARE, VARIABLE
from backgraft.formula.program import Program, ProgramBuilder
from backgraft.formula.round_numbers import Round, as_round


def spelled_out(program: Program, knows_pi: bool) -> tuple[Program, set[int]]:
    """The program as a tree with its round constants as arithmetic, and the nodes that are whole numbers or pi."""
    speller = _Speller(program, knows_pi)
    return speller.builder.build(speller.copy(len(program) - 1)), speller.exact


class _Speller:
    def __init__(self, program: Program, knows_pi: bool) -> None:
        self._ops, self._left, self._right = program.ops.tolist(), program.left.tolist(), program.right.tolist()
        self._constants, self._knows_pi = program.constants.tolist(), knows_pi
        self.builder = ProgramBuilder(program.customs)
        self.exact: set[int] = set()

    def copy(self, node: int, in_digits: bool = False) -> int:
        op = self._ops[node]
        if op == VARIABLE:
            return self.builder.variable(self._left[node])
        if op == CONSTANT:
            value = self._constants[node]
            if not in_digits and (form := self._round(node)):
                return self._spread(form, [])
            is_zero = repr(value) == "0.0" and not in_digits
            return self._exact(value) if is_zero else self.builder.constant(value)
        if op in (MUL, DIV):
            return self._product(node)
        arguments = (self._left[node], self._right[node])[: ARITY[op]]
        are_constants = all(self._ops[argument] == CONSTANT for argument in arguments)  # would be read back as one
        return self.builder.apply(op, *[self.copy(argument, are_constants) for argument in arguments])

    def _round(self, node: int) -> Round | None:
        form = as_round(self._constants[node]) if self._ops[node] == CONSTANT else None
        return form if form and form.is_shown(self._knows_pi) else None

    def _product(self, node: int) -> int:
        steps: list[tuple[int, list[int]]] = []  # multiply by one factor, or divide by the product of several
        while (op := self._ops[node]) in (MUL, DIV):
            steps.insert(0, (op, self._factors(self._right[node]) if op == DIV else [self._right[node]]))
            node = self._left[node]
        form = self._round(node)
        (first_op, (first, *_)), others = steps[0], [factor for _, factors in steps for factor in factors]
        # Without a number before it, such a factor would lose its brackets or merge with the sign.
        needs_number = first_op == MUL and self._ops[first] in (MUL, DIV, NEG)
        if any(self._ops[other] == CONSTANT for other in others) or (
            needs_number and form and form != Round(form.numerator)
        ):
            form = None
        steps = [(op, [self.copy(factor, in_digits=True) for factor in factors]) for op, factors in steps]
        return self._spread(form, steps) if form else self._join(self.copy(node, in_digits=True), steps)

    def _factors(self, node: int) -> list[int]:
        factors: list[int] = []
        while self._ops[node] == MUL:
            factors.insert(0, self._right[node])
            node = self._left[node]
        return [node, *factors]

    def _spread(self, form: Round, steps: list[tuple[int, list[int]]]) -> int:
        """The product of the constant and the steps, with the constant's denominator in the first division."""
        above, below = self._terms(form)
        if below:
            at = next((place for place, (op, _) in enumerate(steps) if op == DIV), len(steps))
            steps[at : at + 1] = [(DIV, below + (steps[at][1] if at < len(steps) else []))]
        if not above and below and steps[0][0] == MUL:
            above = steps.pop(0)[1]
        lead, *rest = above or [self._exact(1)]
        if form.numerator < 0:
            lead = self.builder.apply(NEG, lead)
        return self._join(lead, [*((MUL, [factor]) for factor in rest), *steps])

    def _terms(self, form: Round) -> tuple[list[int], list[int]]:
        """The factors above and below the bar, without the sign and without any 1."""
        whole, powers = (abs(form.numerator), form.denominator), (form.pi_power, -form.pi_power)
        if not form.is_root:
            above, below = map(self._multiple_of_pi, whole, powers)
            return above, below
        outside = [math.isqrt(term) if math.isqrt(term) ** 2 == term else 2 if term % 4 == 0 else 1 for term in whole]
        above, below = map(self._multiple_of_pi, outside, (0, 0))
        over, under = map(self._multiple_of_pi, (whole[0] // outside[0] ** 2, whole[1] // outside[1] ** 2), powers)
        radicand = self._join(self._chain(over or under), [(DIV, under)] if over and under else [])
        (above if over else below).append(self.builder.apply(SQRT, radicand))
        return above, below

    def _multiple_of_pi(self, whole: int, power: int) -> list[int]:
        factors = [self._exact(whole)] if whole != 1 else []
        if power > 0:
            pi = self._exact(math.pi)
            factors.append(self.builder.apply(SQUARE, pi) if power == 2 else pi)
        return factors

    def _exact(self, value: float) -> int:
        self.exact.add(node := self.builder.constant(value))
        return node

    def _join(self, product: int, steps: list[tuple[int, list[int]]]) -> int:
        for op, factors in steps:
            product = self.builder.apply(op, product, self._chain(factors))
        return product

    def _chain(self, factors: list[int]) -> int:
        return reduce(partial(self.builder.apply, MUL), factors)
