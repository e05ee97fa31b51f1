"""The default circuit search: a knockout among starting circuits, in which each round anneals fewer for longer."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, cycle, islice, zip_longest
from typing import NamedTuple

import numpy as np

from backgraft.logic.builder import rebuilt
from backgraft.logic.circuit import Circuit
from backgraft.logic.lineage import Lineage
from backgraft.logic.reference import CircuitOracle, CircuitTable
from backgraft.logic.spec import Spec
from backgraft.runtime.budget import Budget
from backgraft.runtime.context import Context
from backgraft.runtime.errors import InputError
from backgraft.runtime.progress import silent
from backgraft.runtime.random import Stream, new_stream
from backgraft.runtime.workers import parallel_map, worker_count
from backgraft.synthesis.circuits.annealer import Task, anneal
from backgraft.synthesis.circuits.bypass import hastened
from backgraft.synthesis.circuits.gate_sets import AIG, XAIG, GateSet
from backgraft.synthesis.circuits.starts import Starts
from backgraft.synthesis.circuits.stint import Stint
from backgraft.synthesis.circuits.windows import anneal_in_windows
from backgraft.synthesis.problem import Found

# Without a time limit, and before `effort` scales them.
_SECONDS_FOR_STARTS = 0.5
_SECONDS_A_GATE, _LEAST_SECONDS, _MOST_SECONDS = 0.02, 0.1, 10.0

_STARTS_SHARE = 0.15
_XOR_SHARE, _FIRST_SHARE, _SECOND_SHARE = 0.04, 0.2, 0.35  # of what is left
_HEATS = (0.8, 2.2)
_KNOCKOUT = 6  # one in this many goes on to the next round
_MOST_ENTRANTS = 32
_HOPELESS = 6  # times the size of the best start
_LEAST_WORK_A_GATE = 2e4  # in the first round, on short tables
_LEAST_WORK_FOR_XORS = 5e4  # in the whole search, for each gate and block
_LONG_TABLE_BLOCKS = 256  # beyond it, windows get half the time
_MOST_BLOCKS = 1 << 23  # over all the gates; about 600 MB at worst


class _Entrant(NamedTuple):
    family: str
    circuit: Circuit  # in the form that `GateSet.adopt` gives
    heat: float = 1.0


def smallest_circuit(
    spec: Spec | CircuitOracle,
    gate_set: GateSet,
    max_depth: int | None,
    effort: float,
    context: Context,
    *,
    fill_time: bool = True,
) -> Found:
    """Never larger than a circuit that came with the spec, if that is in the gate set and within the depth.

    Without `fill_time`, a time limit can only cut the counted work short.
    """
    budget, rng = context.budget, np.random.default_rng(context.seed.spawn(1)[0])
    limit = budget.time_limit if fill_time else None
    timed = limit is not None
    given = {"given": [spec.circuit]} if isinstance(spec, CircuitTable | CircuitOracle) else {}
    families, task = dict(given), None
    if isinstance(spec, Spec):
        task = Task.of(spec, gate_set, max_depth, rng)
        seconds = _STARTS_SHARE * limit if limit else _SECONDS_FOR_STARTS * effort
        starts = Starts(spec, gate_set.has_xor, max_depth is not None, rng)
        families |= starts.families(Stint(budget, seconds, timed), variety=1 + min(5, int(20 * seconds)))
    size = min(circuit.size for circuits in families.values() for circuit in circuits)
    seconds = effort * min(max(_SECONDS_A_GATE * size, _LEAST_SECONDS), _MOST_SECONDS)
    stint = Stint(budget, limit - budget.elapsed if limit else seconds, timed, context.report)

    lineage = Lineage(spec.circuit) if isinstance(spec, CircuitOracle) else None
    search = _Search(task, gate_set, max_depth, context, lineage)
    if task and not gate_set.has_xor and stint.work > _LEAST_WORK_FOR_XORS * size * task.blocks:
        # An XOR of three ANDs is hard to move about, so one entrant gets its shape while it is a single gate.
        start = min(chain(*families.values()), key=lambda circuit: circuit.size)
        with_xors, stream = replace(search, gate_set=XAIG), new_stream(context.seed.spawn(1)[0])
        families["XORs"] = [rebuilt(with_xors.shrunk(XAIG.adopt(start), stint.part(_XOR_SHARE), stream))]
    if gate_set.free_inverters:
        best = search.knockout(families, stint)
    else:  # inverters slow the walk down, so the shape is found without them first
        rough = replace(search, gate_set=XAIG if gate_set.has_xor else AIG).knockout(families, stint.part(0.4))
        best = search.knockout(given | {rough.family: [rough.circuit, *families[rough.family][:1]]}, stint)
    if given:
        best = min(best, _Entrant("given", gate_set.adopt(given["given"][0])), key=search.rank)
    circuit = gate_set.finish(best.circuit)
    if max_depth is not None and circuit.depth > max_depth:
        raise InputError(f"found no circuit of depth {max_depth} or less: the shallowest has depth {circuit.depth}")
    return Found(circuit, {"start": best.family}, lineage=lineage)


def shrink(
    circuit: Circuit,
    spec: Spec,
    *,
    budget: Budget,
    seed: np.random.SeedSequence,
    effort: float = 1.0,
    gate_set: GateSet = AIG,
) -> Circuit:
    """A circuit no larger with the same outputs wherever the spec cares. An `effort` of 1 is about a second's work."""
    task = Task.of(spec, gate_set, None, np.random.default_rng(seed))
    search = _Search(task, gate_set, None, Context(budget, seed, 1, silent))
    return gate_set.finish(search.shrunk(gate_set.adopt(circuit), Stint(budget, effort), new_stream(seed)))


@dataclass(frozen=True)
class _Search:
    task: Task | None  # None if the spec has no table
    gate_set: GateSet
    max_depth: int | None
    context: Context
    lineage: Lineage | None = None  # takes the place of a table in the final check

    def knockout(self, families: dict[str, list[Circuit]], stint: Stint) -> _Entrant:
        entrants = self._entrants(families, stint)
        if len(entrants) > 1:
            entrants = self._round(entrants, stint.part(_FIRST_SHARE))[: max(1, len(entrants) // _KNOCKOUT)]
            # Arithmetic gains from being melted and random logic loses, and only a trial tells them apart.
            entrants = [entrant._replace(heat=heat) for entrant in entrants for heat in _HEATS]
            entrants = self._round(entrants, stint.part(_SECOND_SHARE))[:1]
        return self._round(entrants, stint.part(1))[0]

    def shrunk(self, circuit: Circuit, stint: Stint, stream: Stream, heat: float = 1.0) -> Circuit:
        if self.max_depth and (lateness := circuit.depth - self.max_depth) > 0:
            plain = rebuilt(circuit, xor_gates=self.gate_set.has_xor)
            faster = self.gate_set.adopt(hastened(plain, plain.depth - lateness, self.gate_set.has_xor, stint))
            circuit = faster if faster.depth < circuit.depth else circuit
        blocks = self.task.blocks if self.task else math.inf
        if blocks > _LONG_TABLE_BLOCKS or circuit.size * blocks > _MOST_BLOCKS:
            circuit = anneal_in_windows(circuit, self.gate_set, self.max_depth, stint.part(0.5), stream, self.lineage)
        if self.task is None or circuit.size * blocks > _MOST_BLOCKS:
            return anneal_in_windows(circuit, self.gate_set, self.max_depth, stint, stream, self.lineage)
        task = replace(self.task, gate_set=self.gate_set)
        return circuit if stint.over else anneal(circuit, task, stint, stream, heat)

    def _entrants(self, families: dict[str, list[Circuit]], stint: Stint) -> list[_Entrant]:
        """The best of each family, then the second of each, and so on, for as many as the stint can try."""
        ranked = [sorted(map(partial(_Entrant, name), circuits), key=self.rank) for name, circuits in families.items()]
        ranked.sort(key=lambda family: self.rank(family[0]))
        size = 1 + ranked[0][0].circuit.size
        hopeful = [one for one in chain(*zip_longest(*ranked)) if one and one.circuit.size <= _HOPELESS * size]
        blocks = min(self.task.blocks, _LONG_TABLE_BLOCKS) if self.task else _LONG_TABLE_BLOCKS
        affordable = _FIRST_SHARE * stint.work / (_LEAST_WORK_A_GATE * size * (1 + blocks / 8 + size / 200))
        count = max(1, int(min(affordable, max(len(hopeful), affordable / 10), _MOST_ENTRANTS)))
        adopted = [_Entrant(family, self.gate_set.adopt(circuit)) for family, circuit, _ in hopeful[:count]]
        return list(islice(cycle(adopted), count))

    def _round(self, entrants: list[_Entrant], stint: Stint) -> list[_Entrant]:
        workers = worker_count(self.context.n_jobs) if stint.timed else 1  # counted work is the same on any number
        turns = math.ceil(len(entrants) / workers)
        seeds = self.context.seed.spawn(turns * workers)

        def run(place: int) -> _Entrant:
            family, circuit, heat = entrants[place % len(entrants)]
            turn = stint.turn(place // workers, turns)
            return _Entrant(family, self.shrunk(circuit, turn, new_stream(seeds[place]), heat), heat)

        return sorted(parallel_map(run, range(len(seeds)), self.context.n_jobs), key=self.rank)

    def rank(self, entrant: _Entrant) -> tuple[int, int, int]:
        size, depth = entrant.circuit.size, entrant.circuit.depth
        return max(0, depth - self.max_depth) if self.max_depth else 0, size, depth
