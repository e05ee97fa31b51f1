"""What a synthesis method is given and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.algebra import GATES, AlgebraSpec
from backgraft.logic.circuit import Circuit
from backgraft.logic.equations import equations
from backgraft.logic.lineage import Lineage
from backgraft.logic.oracle import Oracle
from backgraft.logic.spec import Spec
from backgraft.logic.tree import Formulas
from backgraft.runtime.context import Context
from backgraft.runtime.errors import InputError

AnySpec = Spec | Oracle | AlgebraSpec
Program = Formulas | Circuit


@dataclass(frozen=True)
class Found:
    """A method's answer, not yet checked."""

    program: Program
    statistics: Mapping[str, int | float | bool | str] = field(default_factory=dict)
    history: NDArray[np.integer] | None = None  # the search's error after each step or generation
    lineage: Lineage | None = None  # if the program was rewritten from the spec's own circuit


class Method(Protocol):
    """A method's options, as a frozen dataclass, which know how to run it. Fields' docstrings are the CLI's help."""

    accepts: ClassVar[tuple[type, ...]]  # kinds of spec; a method that takes no Oracle is given a sample of one

    def run(self, spec: Any, context: Context) -> Found: ...


@dataclass(frozen=True, eq=False)
class Result:
    """A program that has been checked against the spec by code apart from the search."""

    program: Program
    method: str
    errors: int  # rows with a wrong output
    rows_checked: int
    wide: bool  # the spec has too many inputs to enumerate, so the rows checked were fresh random ones
    equivalent: bool  # it was also proved equal to a wide spec's circuit
    approximate: bool  # errors were allowed
    seconds: float  # the search with its library; not compilation, and not the check
    interrupted: bool
    statistics: Mapping[str, int | float | bool | str]
    history: NDArray[np.integer] | None

    @property
    def exact(self) -> bool:
        return self.errors == 0

    @property
    def sampled(self) -> bool:
        """Whether the verdict rests on random rows alone."""
        return self.wide and not self.equivalent

    @property
    def proved(self) -> bool:
        """Whether the program is right on every row that the spec constrains."""
        return self.exact and not self.sampled

    @property
    def size(self) -> int:
        return self.program.size

    @property
    def depth(self) -> int:
        return self.program.depth

    @property
    def formula(self) -> str:
        """A Python expression; or lines `name = expression`, for several outputs or for shared gates."""
        return equations(self.program) if isinstance(self.program, Circuit) else str(self.program)

    @property
    def circuit(self) -> Circuit:
        if isinstance(self.program, Circuit):
            return self.program
        if self.program.trees[0].algebra is not GATES:
            raise InputError("a term over an algebra is not a circuit")
        return self.program.circuit()

    @property
    def verdict(self) -> str:
        if not self.exact:
            wrong = f"wrong on {self.errors:,} of {self.rows_checked:,}{' sampled' * self.sampled} rows"
            return f"{'approximate' if self.approximate else 'NOT exact'}: {wrong}"
        if self.sampled:
            return f"sampled, not proved: right on {self.rows_checked:,} fresh random rows"
        if self.equivalent:
            return "exact: proved equivalent to the spec"
        return f"exact: proved on all {self.rows_checked:,} rows"

    def as_dict(self) -> dict[str, Any]:
        facts = "formula size depth errors exact proved sampled rows_checked seconds method interrupted"
        return {name: getattr(self, name) for name in facts.split()} | dict(self.statistics)

    def __repr__(self) -> str:
        return f"<Result of {self.method}: size {self.size}, {self.verdict}>"
