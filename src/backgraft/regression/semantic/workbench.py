"""What every method works with: the scaled table, the values of two generations, and their ancestry."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from backgraft.evolution.loop import AnyPopulation, Mating, evolve
from backgraft.evolution.selection import Indices
from backgraft.evolution.trees import Forest
from backgraft.formula.batch import evaluate_nodes, evaluate_output
from backgraft.formula.formula import Formula
from backgraft.formula.graph import Graph, Nodes
from backgraft.regression.problem import Dataset, Floats, FrontEntry
from backgraft.regression.semantic.broods import Brood, Kind, new_brood
from backgraft.regression.semantic.history import EvolvedFit, Generation
from backgraft.regression.semantic.options import Evolution
from backgraft.regression.semantic.primitives import N_CONSTANTS, TreeSource, terminal_nodes
from backgraft.regression.semantic.referee import Referee
from backgraft.regression.semantic.scaling import standardize, weighted_rows
from backgraft.runtime.context import Context
from backgraft.runtime.errors import InputError
from backgraft.runtime.jit import kernel
from backgraft.runtime.progress import Progress
from backgraft.runtime.random import new_stream

MOST_VALUES = 500_000_000  # programs times rows, in one generation: 4 GB

_HEADROOM = 1.25  # of bounded trees, over the target's furthest value from its mean
_VARIABLE_HEADROOM = 2.0  # of clipped variables, over their own furthest value


class Population(NamedTuple):
    """Views into the workbench, which last until the second population after this one."""

    fitness: Floats  # mean squared error, as a share of the target's variance
    values: Floats  # individuals by rows
    nodes: Nodes  # in the ancestry
    first_variable: int  # in a brood, individual k is this variable plus k


class Model(NamedTuple):
    """A weighted sum of nodes of the ancestry."""

    terms: Nodes
    coefficients: Floats
    intercept: float
    error: float  # mean squared, on all the rows


class Workbench:
    """All values here are in standard units, until `finish` folds the scaling into the model."""

    def __init__(self, dataset: Dataset, context: Context, capacity: int, *, faithful: bool, evolves: bool) -> None:
        """`capacity` is the most individuals that one generation will have."""
        columns, target, self.weights = weighted_rows(dataset)
        if capacity * len(target) > MOST_VALUES:
            raise InputError(
                f"{capacity:,} programs on {len(target):,} rows are more than the limit of {MOST_VALUES:,} values: "
                "use a smaller population or fewer rows"
            )
        inputs, self._target = standardize(columns, self.weights), standardize(target[None], self.weights)
        self._columns, self.target = columns, self._target.values[0]
        self._bound = _HEADROOM * max(1.0, np.abs(self.target).max())
        self.faithful, self.context, self._names = faithful, context, dataset.names
        self.rng = np.random.default_rng(context.seed)
        self.history: list[Generation] = []
        self.referee = Referee(self.weights, self.rng, holds_back=evolves and not faithful)

        useful = np.flatnonzero(inputs.deviations)
        constants = self.rng.uniform(-2.0, 2.0, N_CONSTANTS)
        self._n_inputs, n_terminals = len(useful), len(useful) + len(constants)
        self.trees = TreeSource(len(useful), new_stream(context.seed))

        # A row for each variable of a brood: the terminals, then two banks that parents and children take in turns.
        self._table = np.empty((n_terminals + 2 * capacity, len(target)))
        self._table[: len(useful)], self._table[len(useful) : n_terminals] = inputs.values[useful], constants[:, None]
        self._spare_bank, self._used_bank = n_terminals, n_terminals + capacity
        self._ancestry = Graph(len(columns))
        self._nodes = np.zeros(len(self._table), np.int32)
        program, terminals = terminal_nodes(inputs, useful, constants)
        self._nodes[:n_terminals] = self._ancestry.add(program, self._ancestry.variables)[terminals]
        self.model = Model(np.empty(0, np.int32), np.empty(0), 0.0, 1.0)  # pruning renumbers its terms in place

    def random_forest(self, count: int) -> Forest:
        return self.trees.population(count, deep=self.faithful)

    def brood(self, kinds: Indices, forest: Forest, parents: Indices, numbers: Floats) -> Brood:
        return new_brood(len(self._table), kinds, forest, parents, numbers)

    def brood_of_trees(self, forest: Forest, *, with_variables: bool = False) -> Brood:
        """Unless the run is faithful, a tree passes through a tanh as wide as the target and a variable is clipped.

        Geometric operators and weighted sums keep bounded values bounded, so no row can make the model blow up.
        """
        safe, n_variables = not self.faithful, with_variables * self._n_inputs
        kinds = (Kind.CLIPPED_COPY, Kind.BOUNDED_TREE) if safe else (Kind.COPY, Kind.TREE)
        counts = n_variables, forest.n_trees
        numbers = np.tile([self._bound, 1 / self._bound, 0.0], (sum(counts), 1))
        numbers[:n_variables, 0] = 0.5
        numbers[:n_variables, 1:] = _VARIABLE_HEADROOM * np.abs(self._table[:n_variables]).max(axis=1, keepdims=True)
        parents = np.arange(sum(counts)).repeat(2).reshape(-1, 2)
        return self.brood(np.repeat(kinds, counts), forest, parents, numbers)

    def evaluate(self, brood: Brood) -> Floats:
        """The children's values, until the next call. After generation 0 they are void if the budget has expired."""
        out = self._table[self._spare_bank : self._spare_bank + len(brood.children)]
        budget = self.context.budget
        return evaluate_nodes(
            *brood, self._table, out, self.context.n_jobs, lambda: bool(self.history) and budget.expired
        )

    def fitness(self, values: Floats) -> Floats:
        return _mean_squared_errors(values, self.target, self.referee.fitness_weights)

    def measure(self, model: Model) -> float:
        """The mean squared error, computed afresh from the user's columns."""
        root = self._ancestry.add_weighted_sum(model.terms, model.coefficients, model.intercept)
        return float(self.weights @ (evaluate_output(self._ancestry.extract(root), self._columns) - self.target) ** 2)

    def record(self, brood: Brood) -> Nodes:
        """Add the children to the ancestry."""
        self._ancestry.prune(self._nodes, self.model.terms)
        return self._ancestry.add(brood.program, self._nodes)[brood.children]

    def populate(self, brood: Brood) -> Population:
        """Make the children the current generation."""
        values, first = self.evaluate(brood), self._spare_bank
        nodes = self._nodes[first : first + len(values)]
        nodes[:] = self.record(brood)
        self._spare_bank, self._used_bank = self._used_bank, first
        return Population(self.fitness(values), values, nodes, first)

    def propose_individual(self, values: Floats, node: Callable[[], Nodes]) -> None:
        """Make one individual the model, if the referee agrees.

        Unless the run is faithful, it is first shrunk towards the target's mean as far as that lowers its error.
        """
        slope, intercept = 1.0, 0.0
        if not self.faithful:
            mean = float(self.weights @ values)
            weighted = self.weights * (values - mean)
            covariance, variance = float(weighted @ self.target), float(weighted @ (values - mean))
            slope = min(1.0, max(0.0, covariance / variance)) if variance > 0 else 0.0
            intercept = -slope * mean
        residuals = slope * values + intercept - self.target
        if self.referee.accepts(residuals):
            self.model = Model(node(), np.array([slope]), intercept, float(self.weights @ residuals**2))

    def evolve(
        self,
        options: Evolution,
        population: AnyPopulation,
        breed: Callable[[AnyPopulation, Mating], AnyPopulation],
        propose: Callable[[int, AnyPopulation], None],
    ) -> None:
        """Run the shared loop and keep the history. `propose` sees each generation, and may replace the model."""
        budget, generations = self.context.budget, options.generations

        def observe(generation: int, population: AnyPopulation) -> None:
            if generation == 0 or not budget.expired:  # or its evaluation may have been cut short
                propose(generation, population)
                self.note(generation, float(population.fitness.min()), generation / max(1, generations))

        with np.errstate(all="ignore"):
            evolve(
                population,
                breed,
                generations=generations,
                tournament_size=options.tournament_size,
                rng=self.rng,
                budget=budget,
                observe=observe,
            )

    def note(self, generation: int, best_fitness: float, fraction: float) -> None:
        rmse = self._rmse(self.model.error)
        self.history.append(Generation(generation, rmse, self._rmse(best_fitness)))
        self.report(fraction, f"generation {generation}, RMSE {rmse:.4g}")

    def report(self, fraction: float, status: str) -> None:
        budget = self.context.budget
        if budget.time_limit is not None:
            fraction = min(1.0, max(fraction, budget.elapsed / budget.time_limit))
        self.context.report(Progress(fraction, status))

    def finish(self, expected_error: float | None = None) -> EvolvedFit:
        """The model in the user's units."""
        terms, coefficients, intercept, error = self.model
        mean, deviation = float(self._target.means[0]), float(self._target.deviations[0])
        root = self._ancestry.add_weighted_sum(terms, coefficients * deviation, mean + intercept * deviation)
        formula = Formula(self._ancestry.extract(root), self._names)
        entry = FrontEntry(formula, self._rmse(error), 1.0 - error if deviation else 1.0)
        budget = self.context.budget
        return EvolvedFit(
            front=(entry,),
            chosen=entry,
            expected_rmse=None if expected_error is None else self._rmse(expected_error),
            expected_r2=None if expected_error is None else 1.0 - expected_error,
            seconds=budget.elapsed,
            stop_reason="interrupted" if budget.interrupted else "time limit" if budget.expired else "budget",
            history=tuple(self.history),
        )

    def _rmse(self, error: float) -> float:
        return math.sqrt(error) * float(self._target.deviations[0])


@kernel
def _mean_squared_errors(values: Floats, target: Floats, weights: Floats) -> Floats:
    """Infinite for an individual that is undefined on some row."""
    errors = np.empty(len(values))
    for individual in range(len(values)):
        total = 0.0
        for row in range(len(target)):
            total += weights[row] * (values[individual, row] - target[row]) ** 2
        errors[individual] = total if total < np.inf else np.inf
    return errors
