"""The synthesis methods by name."""

from collections.abc import Mapping
from typing import Any

from backgraft.logic.algebra import AlgebraSpec
from backgraft.runtime.options import method_named
from backgraft.synthesis.memetic.options import MEMETIC_METHODS
from backgraft.synthesis.problem import AnySpec, Method
from backgraft.synthesis.terms.options import Meet

METHODS: dict[str, type[Method]] = {**MEMETIC_METHODS, "meet": Meet}


def choose_method(spec: AnySpec, name: str | None, options: Mapping[str, Any]) -> Method:
    """The named method, or the default for this kind of spec, with these options."""
    default = "meet" if isinstance(spec, AlgebraSpec) else "ilti"
    return method_named(METHODS, default if name is None else name, options)


def name_of(method: Method) -> str:
    return next((name for name, kind in METHODS.items() if type(method) is kind), type(method).__name__)
