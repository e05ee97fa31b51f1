"""One output of a spec as the tree searches see it, and the state of one run."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from backgraft.evolution.trees import Grammar, Symbols
from backgraft.logic.algebra import AlgebraSpec, gate_symbols
from backgraft.logic.bits import Words
from backgraft.logic.semantics import Machine, algebra_of, encode, errors_of, run_trees
from backgraft.logic.spec import Spec
from backgraft.runtime.budget import Budget
from backgraft.runtime.errors import InputError
from backgraft.runtime.random import Stream
from backgraft.synthesis.memetic.options import PAPER_GATES, TreeMethod


@dataclass(frozen=True)
class Problem:
    machine: Machine
    wish: Words  # of the root
    grammar: Grammar

    @classmethod
    def of(cls, spec: Spec | AlgebraSpec, output: int, options: TreeMethod) -> "Problem":
        algebra, (machine, wish) = algebra_of(spec), encode(spec, output)
        if machine.one_hot and options.gates is not None:
            raise InputError("gates are for Boolean functions: a term uses the operations of its algebra")
        operations = range(len(algebra.names)) if machine.one_hot else gate_symbols(options.gates or PAPER_GATES)
        leaves = np.arange(algebra.first_input, len(machine.arities), dtype=np.int32)
        leaf_chance = len(leaves) / (len(leaves) + len(operations))
        return cls(machine, wish, Grammar(machine.arities, np.array(operations, np.int32), leaves, leaf_chance))

    @property
    def constants(self) -> Symbols:
        return np.arange(len(self.machine.tables), self.grammar.leaves[0], dtype=np.int32)

    def errors(self, trees: Symbols) -> NDArray[np.int64]:
        """Of each of some trees laid end to end."""
        return errors_of(run_trees(self.machine, trees), self.wish)


@dataclass
class Run:
    """What lasts through a run, whose sample of rows may change under it."""

    rng: np.random.Generator
    stream: Stream
    budget: Budget
    report: Callable[[float, int], None]  # the share of the work done, and the least error so far
    counts: Counter[str] = field(default_factory=Counter)
    history: list[int] = field(default_factory=list)
    work: int = 0
    max_work: int | None = None  # for a caller with a budget of its own
