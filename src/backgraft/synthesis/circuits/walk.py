"""The random walk over exact circuits: visit a gate, find where it matters, and graft in a replacement."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.circuit import Literals
from backgraft.runtime.jit import kernel, lean
from backgraft.runtime.random import random_below, random_unit
from backgraft.synthesis.circuits.grafts import WIRE, Workshop, build
from backgraft.synthesis.circuits.lanes import load, spread, store
from backgraft.synthesis.circuits.network import (
    CARE,
    Network,
    add_gate,
    find_care,
    find_dependants,
    find_height,
    is_xor,
    link,
    refresh,
    substitute,
    values,
    wide,
    write_out,
)
from backgraft.synthesis.circuits.resubstitution import find_graft

RECORD = np.dtype([(name, np.int64) for name in ("lateness", "size", "work", "cursor")])
_MOST_CARE_BLOCKS = 4000  # simulated in a visit, on average; beyond it, some visits take every row to matter
_LARGEST_GRAFT = 8  # two gates with three inverters each


@kernel
def read_in(network: Network, gates: Literals, outputs: Literals) -> int:
    """Fill an empty network, and give the levels by which it is too deep."""
    for index in range(len(gates)):
        add_gate(network, wide(gates[index, 0]), wide(gates[index, 1]), wide(gates[index, 2]))
    for index in range(len(outputs)):
        link(network.nodes, network.edges, 2 * (network.tallies[0].first_port + index), wide(outputs[index]))
    return _lateness(network)


@kernel
def walk(
    network: Network,
    workshop: Workshop,
    temperature: float,
    work: int,
    records: NDArray[Any],
    best_gates: Literals,
    best_outputs: Literals,
) -> None:
    """Walk for this much work. A circuit that beats the record is copied out."""
    tally, record = network.tallies[0], records[0]
    end = tally.work + work
    while tally.work < end:
        record.cursor = record.cursor + 1 if record.cursor + 1 < tally.top else tally.first_gate
        tally.work += 2
        if network.nodes[record.cursor].kind > 0:
            _visit(network, workshop, record.cursor, temperature)
        # A large circuit on its way down sets a record at most steps: copying each would take all the time.
        due = tally.work >= min(end, record.work + 100 * record.size)
        if due and (tally.size < record.size or record.lateness):
            lateness = _lateness(network)
            if lateness < record.lateness or (lateness == record.lateness and tally.size < record.size):
                record.size = write_out(network, best_gates, best_outputs)
                record.lateness, record.work = lateness, tally.work


@kernel
def copy_out(network: Network, gates: Literals, outputs: Literals) -> int:
    return write_out(network, gates, outputs)


@lean
def _lateness(network: Network) -> int:
    """The levels by which the deepest output is over the limit."""
    tally, depth = network.tallies[0], 0
    if tally.max_depth:
        for port in range(tally.first_port, len(network.nodes)):
            depth = max(depth, network.nodes[network.edges[2 * port].literal >> 1].level + network.nodes[port].level)
    return max(0, depth - tally.max_depth)


@lean
def _visit(network: Network, workshop: Workshop, slot: int, temperature: float) -> None:
    """Try to replace a gate, then a gate that only it reads, and so on down.

    Finding where a gate matters is the dear part, and one level down it takes a single AND.
    """
    nodes, edges, rows, tally = network.nodes, network.edges, network.rows, network.tallies[0]
    terms, stream, care = workshop.terms[0], workshop.stream, tally.first_spare + CARE
    find_dependants(network, slot)
    terms.height = find_height(network) if tally.max_depth else 0
    if tally.dependants * tally.blocks * random_unit(stream) < _MOST_CARE_BLOCKS:
        find_care(network)
    else:
        for block in range(tally.blocks):
            store(rows, care, block, spread(1))
    changed = False
    while tally.first_gate + tally.size + _LARGEST_GRAFT <= tally.first_port:
        terms.node = slot
        if find_graft(network, workshop, -temperature * math.log(1.0 - random_unit(stream))):
            literal = build(network, workshop)
            substitute(network, slot, literal)
            changed, slot = True, literal >> 1
            if workshop.grafts[1].inner == WIRE:
                tally.dependants -= 1
                break
            nodes[slot].visit, network.dependants[tally.dependants - 1] = tally.visit, slot
        edge = 2 * slot + random_below(stream, 2)
        if not _reads_alone(network, edge):
            edge ^= 1
            if not _reads_alone(network, edge):
                break
        if not is_xor(nodes[slot].kind):
            for block in range(tally.blocks):
                store(rows, care, block, load(rows, care, block) & values(rows, edges[edge ^ 1].literal, block))
        slot = edges[edge].literal >> 1
        nodes[slot].visit, network.dependants[tally.dependants] = tally.visit, slot
        tally.dependants += 1
        terms.height += 1
    if changed:
        refresh(network)


@lean
def _reads_alone(network: Network, edge: int) -> bool:
    source = network.nodes[network.edges[edge].literal >> 1]
    return source.uses == 1 and source.kind > 0
