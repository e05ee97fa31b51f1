"""The constants that people write exactly: whole numbers, simple fractions, and those with pi or under a root."""

import math
from bisect import bisect_left, bisect_right
from fractions import Fraction
from functools import cache
from typing import NamedTuple

_TERMS = (*range(1, 17), 18, 24, 32, 64)  # of a fraction
_RADICANDS = (1, 2, 3, 4, 5, 6, 8)
_DEGREE = ((1, 180, 1), (180, 1, -1))
_MOST_DIGITS = 6


class Round(NamedTuple):
    """`numerator/denominator * pi**pi_power`, or its square root, with the numerator's sign outside."""

    numerator: int
    denominator: int = 1
    pi_power: int = 0
    is_root: bool = False

    @property
    def value(self) -> float:
        magnitude = abs(self.numerator) * math.pi ** max(self.pi_power, 0)
        magnitude /= self.denominator * math.pi ** max(-self.pi_power, 0)
        return math.copysign(math.sqrt(magnitude) if self.is_root else magnitude, self.numerator)

    @property
    def cost(self) -> float:
        """The length of its description in nats: about `exp(cost)` positive numbers are as simple."""
        terms = math.log(max(abs(self.numerator), 1) * self.denominator) + 0.5 * (self.denominator > 1)
        return terms + (0.0, 1.5, 3.0)[abs(self.pi_power)] + 2.0 * self.is_root

    def is_shown(self, knows_pi: bool = True) -> bool:
        """Whether formulas print this form. Digits serve better for 0.3 and 4.5, and a column may be named pi."""
        if self.pi_power or self.is_root or self.denominator == 1:
            return knows_pi or not self.pi_power
        is_short_decimal = 10**6 % self.denominator == 0
        return not is_short_decimal or (self.denominator % 5 != 0 and abs(self.numerator) <= 5)


class Candidate(NamedTuple):
    value: float
    cost: float  # as `Round.cost`


def round_values_near(value: float, tolerance: float) -> list[Candidate]:
    """The round values within `tolerance` of `value`, simplest first. Short decimals such as 9.81 are among them.

    Formulas print these floats, and no others, as fractions or with pi.
    """
    if not math.isfinite(value):
        return []
    costs = {math.copysign(known.value, value): known.cost for known in _between(abs(value), tolerance)}
    for digits in range(1, _MOST_DIGITS + 1):
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        if abs((decimal := float(f"{mantissa}e{exponent}")) - value) <= tolerance and decimal:
            whole = abs(int(mantissa.replace(".", "")))
            cost = math.log(whole) + 1.5 * math.log1p(abs(int(exponent) - digits + 1))
            costs[decimal] = min(cost, costs.get(decimal, math.inf))
    if abs(value) <= tolerance:
        costs[0.0] = 0.0
    return sorted(map(Candidate._make, costs.items()), key=lambda found: (found.cost, abs(found.value - value)))


def as_round(value: float, relative_error: float = 0.0) -> Round | None:
    """The whole number, or the fraction, multiple of pi or root of the table, that this float stands for."""
    if not math.isfinite(value):
        return None
    if value == round(value):
        return Round(round(value)) if 0 < abs(value) < 1e15 else None
    for known in _between(abs(value), relative_error * abs(value)):
        return known._replace(numerator=-known.numerator) if value < 0 else known
    return None


def _between(magnitude: float, tolerance: float) -> list[Round]:
    values, forms = _table()
    return forms[bisect_left(values, magnitude - tolerance) : bisect_right(values, magnitude + tolerance)]


@cache
def _table() -> tuple[list[float], list[Round]]:
    """The positive round numbers that are not merely short decimals, in rising order, each in one form."""
    fractions = [(above, below) for above in _TERMS for below in _TERMS if math.gcd(above, below) == 1]
    forms = [Round(*fraction, power) for fraction in fractions for power in range(-2, 3)]
    forms += [Round(*form) for form in _DEGREE]
    for radicand in {Fraction(above, below) for above in _RADICANDS for below in _RADICANDS}:
        terms = radicand.numerator, radicand.denominator
        is_square = all(math.isqrt(term) ** 2 == term for term in terms)
        forms += [Round(*terms, power, True) for power in (-1, 0, 1) if power or not is_square]
    values, ordered = zip(*sorted((form.value, form) for form in forms), strict=True)
    return list(values), list(ordered)
