"""The default circuit search."""

import numpy as np

from backgraft.logic.circuit import Circuit
from backgraft.logic.spec import Spec
from backgraft.runtime.budget import Budget
from backgraft.runtime.random import new_stream
from backgraft.synthesis.circuits.annealer import Annealer, Task
from backgraft.synthesis.circuits.gate_sets import AIG, XAIG


def shrink(
    circuit: Circuit,
    spec: Spec,
    *,
    budget: Budget,
    seed: np.random.SeedSequence,
    effort: float = 1.0,
    xor_gates: bool = False,
) -> Circuit:
    """A circuit no larger with the same outputs wherever the spec cares. An `effort` of 1 is about a second's work."""
    gate_set = XAIG if xor_gates else AIG
    annealer = Annealer(
        gate_set.adopt(circuit), Task.of(spec, gate_set, None, np.random.default_rng(seed)), new_stream(seed)
    )
    steps = max(10, int(200 * effort))
    for temperature in np.linspace(0.6, 0.2, steps):
        if budget.expired:
            break
        annealer.run(temperature, int(7e8 * effort / steps))
    return gate_set.finish(annealer.best)
