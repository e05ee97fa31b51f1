"""The names that a real-valued formula's variables may have."""

import re
from collections.abc import Iterable

from backgraft.formula.operators import BUILT_IN
from backgraft.runtime.names import clean_names

FUNCTION_NAMES = frozenset(name for operator in BUILT_IN for name in re.findall(r"(\w+)\(", operator.python))


def variable_names(labels: Iterable[str]) -> tuple[str, ...]:
    """An identifier for each column label, none of which hides a function."""
    return clean_names(labels, reserved=FUNCTION_NAMES)
