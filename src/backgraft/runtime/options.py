"""Building and checking a method, which is a frozen dataclass of its options."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, TypeVar

from backgraft.runtime.errors import InputError

Method = TypeVar("Method")


def method_named(methods: Mapping[str, type[Method]], name: str, options: Mapping[str, Any]) -> Method:
    """Build a method. An option that it does not have is refused, never ignored."""
    require_choice("the method", str(name).lower(), list(methods))
    kind: Any = methods[name.lower()]
    known = [field.name for field in fields(kind)]
    if strays := [option for option in options if option not in known]:
        raise InputError(f"the method {name} has no option {strays[0]}; its options are {', '.join(known)}")
    return kind(**options)


def require_whole(name: str, value: Any, least: int, most: float = math.inf) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")


def require_fraction(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")


def require_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")


def require_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def require_flag(name: str, value: Any) -> None:
    if value not in (False, True):
        raise InputError(f"{name} must be True or False, not {value!r}")
