from types import SimpleNamespace

import numpy as np

from backgraft.evolution.loop import evolve
from backgraft.runtime.budget import Budget


def run(observe, budget=None, n_elites=1):
    rng = np.random.default_rng(0)

    def breed(parents, mating):
        children = (parents.fitness[mating.mothers] + parents.fitness[mating.fathers]) / 2
        noisy = np.abs(children + rng.normal(size=len(children)))
        return SimpleNamespace(fitness=np.concatenate([parents.fitness[mating.elites], noisy]))

    first = SimpleNamespace(fitness=rng.uniform(20, 30, 40))
    settings = {"generations": 50, "tournament_size": 4, "n_elites": n_elites}
    return evolve(first, breed, **settings, rng=rng, budget=budget or Budget(), observe=observe)


def test_every_generation_is_observed_and_the_elite_survives():
    seen = {}
    last = run(lambda generation, population: seen.update({generation: population.fitness.min()}))
    assert list(seen) == list(range(51))
    assert (np.diff(list(seen.values())) <= 0).all()
    assert len(last.fitness) == 40
    assert seen[50] < 1


def test_the_observer_or_the_budget_ends_the_run():
    seen, budget = [], Budget()
    run(lambda generation, _: seen.append(generation) or generation == 3)
    budget.interrupted = True
    run(lambda generation, _: seen.append(generation), budget)
    assert seen == [0, 1, 2, 3, 0]
