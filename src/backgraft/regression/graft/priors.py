"""What the user knows about the formula before the search, in the form that the search consults."""

from collections.abc import Iterator
from dataclasses import dataclass

from backgraft.formula.custom import refuse_clashes
from backgraft.formula.operator_set import OperatorSet, resolve_operators
from backgraft.regression.graft.linear import Floats
from backgraft.regression.graft.options import Graft
from backgraft.regression.graft.sample import Sample
from backgraft.regression.graft.tree import Piece
from backgraft.regression.problem import Dataset


@dataclass(frozen=True, eq=False)
class Priors:
    operators: OperatorSet
    max_size: int
    dimensions: Floats | None = None  # exponents of the base units: a row for each column, then one for the target
    max_term_size: int | None = None

    @classmethod
    def of(cls, options: Graft, dataset: Dataset) -> "Priors":
        operators = resolve_operators(options.operators)
        refuse_clashes(operators.customs, dataset.names)
        return cls(operators, int(options.max_size), max_term_size=options.max_term_size)

    def starts(self, sample: Sample) -> Iterator[Piece]:
        """Formulas to try before any other."""
        return iter(())
