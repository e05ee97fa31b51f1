"""Elementary functions without branches or library calls, so that loops over them vectorise.

Each reduces its argument to a short range and sums a series there. Errors are about 1e-14 or less.
"""

import math

import numpy as np

from backgraft.runtime.jit import scalar

_ROUNDER = 1.5 * 2.0**52  # adding this rounds to an integer and leaves it in the low bits
_LN2, _LN2_REST = 0.6931471803691238, 1.9082149292705877e-10
_PI, _PI_REST = math.pi, 1.2246467991473532e-16
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SMALLEST_NORMAL = float(np.finfo(np.float64).smallest_normal)
_LARGEST_ANGLE = 1e9  # beyond this, rounding in the argument has eaten the phase

_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(11, -1, -1))
_SIN_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(9, -1, -1))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(8, -1, -1))


@scalar
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@scalar
def _bits(x: float) -> int:
    return int(np.float64(x).view(np.int64))


@scalar
def _from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


@scalar
def exp(x: float) -> float:
    rounded = x * (1 / math.log(2)) + _ROUNDER
    twos = rounded - _ROUNDER
    value = _polynomial(x - twos * _LN2 - twos * _LN2_REST, _EXP_SERIES) * _from_bits((_bits(rounded) + 1023) << 52)
    value = math.inf if x > 709.0 else value
    return 0.0 if x < -708.0 else value


@scalar
def log(x: float) -> float:
    twos = (_bits(x) - _SQRT_HALF_BITS) >> 52
    mantissa = _from_bits(_bits(x) - (twos << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = ratio * _polynomial(ratio * ratio, _ATANH_SERIES)
    value += (_from_bits(twos + _ROUNDER_BITS) - _ROUNDER) * math.log(2)
    value = value if x < math.inf else x
    value = -math.inf if x < _SMALLEST_NORMAL else value
    return math.nan if x < 0.0 else value


@scalar
def _sine(x: float, half_turns: float) -> float:
    """sin(x + half_turns * pi)."""
    rounded = (x * (1 / math.pi) + half_turns) + _ROUNDER
    turns = (rounded - _ROUNDER) - half_turns
    rest = x - turns * _PI - turns * _PI_REST
    value = _from_bits(_bits(rest * _polynomial(rest * rest, _SIN_SERIES)) ^ (_bits(rounded) << 63))
    return value if abs(x) < _LARGEST_ANGLE else math.nan


@scalar
def sin(x: float) -> float:
    return _sine(x, 0.0)


@scalar
def cos(x: float) -> float:
    return _sine(x, 0.5)


@scalar
def tanh(x: float) -> float:
    return 1.0 - 2.0 / (exp(2.0 * x) + 1.0)


@scalar
def power(base: float, exponent: float) -> float:
    magnitude = exp(exponent * log(abs(base)))
    signed = magnitude if np.floor(0.5 * exponent) == 0.5 * exponent else -magnitude
    signed = signed if np.floor(exponent) == exponent else math.nan
    magnitude = signed if base < 0.0 else magnitude
    return 1.0 if exponent == 0.0 else magnitude
