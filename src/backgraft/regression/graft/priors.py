"""What the user knows about the formula before the search, in the form that the search consults."""

from dataclasses import dataclass, replace
from functools import partial

from backgraft.formula.formula import Formula
from backgraft.formula.operator_set import OperatorSet
from backgraft.formula.operators import SUB
from backgraft.regression.findings import Guess
from backgraft.regression.graft.knowledge.explaining import parts_of, scored
from backgraft.regression.graft.knowledge.expressions import expression_of
from backgraft.regression.graft.knowledge.limits import Limits
from backgraft.regression.graft.knowledge.shape import Shape
from backgraft.regression.graft.knowledge.signs import plainest_values, with_other_values, with_plain_signs
from backgraft.regression.graft.knowledge.template import Template, plain_tree
from backgraft.regression.graft.knowledge.unit_monomials import UnitMonomials
from backgraft.regression.graft.knowledge.units import Units
from backgraft.regression.graft.trees.pieces import Piece
from backgraft.regression.graft.trees.tree import Tree
from backgraft.regression.inference.error_bars import respelled
from backgraft.regression.problem import Dataset, Fit, FrontEntry
from backgraft.runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class Scope:
    """The units within one tree in normal form: the whole formula, or one hole of a template."""

    units: Units
    monomials: UnitMonomials | None  # None where no column has a dimension, so that the usual moves will do


@dataclass(frozen=True, eq=False)
class Priors:
    operators: OperatorSet
    max_size: int
    dimensions: Floats | None = None  # exponents of the base units: a row for each column, then one for the target
    max_term_size: int | None = None
    template: Template | None = None
    units: Units | None = None
    scopes: tuple[Scope | None, ...] = (None,)  # one for each hole, or for the whole if there is no template
    shape: Shape | None = None
    limits: Limits | None = None
    footing: Tree | None = None  # obeys all of this as it stands. None where the best constant does
    drafts: tuple[Piece, ...] = ()  # to try before any other seed
    guesses: tuple[Guess, ...] = ()  # not yet scored
    inverses: frozenset[int] = frozenset()  # operators that only a law may have, as they serve no approximation

    @property
    def law_operators(self) -> frozenset[int]:
        return self.operators | self.inverses

    def for_roving(self, size: int) -> "Priors":
        """For a search among small formulas whose finds are judged again, and may therefore have any shape."""
        overhead = 0 if self.footing is None else int(self.footing["size"][-1]) - 1  # which every formula must hold
        return replace(self, max_size=min(self.max_size, size + overhead), shape=None)

    def size_of(self, formula: Formula) -> int:
        """With the costs of its operators."""
        return formula.size + (self.limits.surcharge(formula.program) if self.limits else 0)

    def admits(self, formula: Formula) -> bool:
        """Whether a formula that the judge passed still obeys, once it is rounded or written in another way."""
        program, limits, units = formula.program, self.limits, self.units
        if limits and (limits.breach(program) or self.size_of(formula) > self.max_size):
            return False
        if units and self.template is None and not units.balance(plain_tree(expression_of(program))):
            return False
        return self.shape is None or self.shape.holds_of(program)

    @property
    def effort(self) -> float:
        """Multiplies the default budget. A step in a template, or with a proof, costs several of the usual ones."""
        return 2.0 if self.shape or (self.template and self.template.holes) else 1.0

    def explain(self, fit: Fit, dataset: Dataset) -> Fit:
        """The result with its guesses scored, and with each formula's holes, named constants and units."""
        fit = replace(fit, guesses=tuple(scored(guess, dataset, fit.loss) for guess in self.guesses))
        if self.template is None and self.units is None:
            return fit
        front = tuple(self._explained(entry, dataset) for entry in fit.front)
        return replace(fit, front=front, chosen=front[[entry is fit.chosen for entry in fit.front].index(True)])

    def _explained(self, entry: FrontEntry, dataset: Dataset) -> FrontEntry:
        """With its parts. A template's constants get the signs that a person would give them, and `+ -2` is `- 2`."""
        entry = replace(entry, parts=parts_of(entry.formula, self.template, self.units))
        formula, parts = entry.formula, entry.parts
        if values := list(parts.constants.values()):
            formula_of = partial(with_other_values, formula, values)
            plainer = formula_of(plainest_values(values, formula_of, dataset.inputs))
            new_parts = parts_of(plainer, self.template, self.units)
            if (new_parts.constants.keys(), new_parts.holes) == (parts.constants.keys(), parts.holes):
                formula, parts = plainer, new_parts
            formula = with_plain_signs(formula) if SUB in self.operators else formula
        is_changed = formula != entry.formula and self.admits(formula)
        return replace(respelled(entry, formula), parts=parts) if is_changed else entry
