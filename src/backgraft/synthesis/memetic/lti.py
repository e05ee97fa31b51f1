"""Local Tree Improvement: which node to replace, and with which library tree. A step takes microseconds, so the
policy is compiled. It is the same for Boolean gates and for algebras."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.library import Library, scan
from backgraft.logic.semantics import Machine, Symbols
from backgraft.runtime.jit import helper, kernel, scalar
from backgraft.runtime.random import Stream, random_below, random_unit
from backgraft.synthesis.memetic.workspace import ROOT, Workspace, error_with, replace, swap_faulty, write_tree

BY_DEPTH, BY_ERROR, BY_SUBSTITUTION = range(3)  # how the node is chosen when none can be improved
SOLVED, PAUSED, STUCK, FULL = range(4)  # why `iterate` returned
EVERY_NODE = NONE = 2**31 - 1

_STEP_WORK, _VISIT_WORK = 2000, 50  # overheads, in the unit of work: one word of one library entry


class Policy(NamedTuple):
    tournament: int  # nodes compared at a time; 0 visits them one by one, by rank
    fallback: int
    kappa: int
    elitist: bool  # refuse a step that adds errors


TALLY = np.dtype([("steps", np.int64), ("visits", np.int64), ("best_error", np.int64), ("best_size", np.int64)])


@kernel
def iterate(
    space: Workspace,
    machine: Machine,
    library: Library,
    policy: Policy,
    stream: Stream,
    tallies: NDArray[Any],
    best: Symbols,
    trace: NDArray[np.int32],
    work_limit: int,
    pause_when_stuck: bool,
) -> int:
    """Take up to `len(trace)` steps, noting the tree's error after each. `best` keeps the best tree left behind."""
    root, counts, tally = space.nodes[ROOT], space.counts[0], tallies[0]
    errors, values = np.empty(len(library.sizes), np.int64), np.empty(len(library.columns), np.uint64)
    for step in range(len(trace)):
        if root.error == 0 or counts.work >= work_limit:
            break
        if counts.free < library.sizes[-1]:
            return FULL
        counts.work += _STEP_WORK
        node = _improvable_node(space, library, policy, errors, tally, stream)
        if node != NONE:
            entry = _draw_entry(space, library, policy, node, space.nodes[node].least, errors, stream)
        elif pause_when_stuck:
            return STUCK
        else:
            node, entry = _escape(space, library, policy, errors, stream)
        for word in range(len(values)):
            values[word] = library.columns[word, entry]
        matters = policy.elitist or root.error < tally.best_error
        harmful = matters and error_with(space, machine, node, values) > root.error
        if harmful and policy.elitist:
            _rule_out(space, node)
        else:
            if harmful:
                tally.best_error, tally.best_size = root.error, write_tree(space, machine, best)
            first = library.firsts[entry]
            replace(space, machine, node, library.symbols[first : first + library.sizes[entry]])
        trace[step] = root.error
        tally.steps += 1
    return SOLVED if root.error == 0 else PAUSED


@helper
def _improvable_node(
    space: Workspace, library: Library, policy: Policy, errors: NDArray[np.int64], tally: Any, stream: Stream
) -> int:
    """Visit faulty nodes, a tournament at a time, until the library can lower the error of one."""
    unvisited, winner, winning_key = space.counts[0].faulty, NONE, np.inf
    while unvisited and winner == NONE:
        for _ in range(min(unvisited, max(1, policy.tournament))):
            place = random_below(stream, unvisited) if policy.tournament else _place_by_rank(space, unvisited, stream)
            unvisited -= 1
            swap_faulty(space, place, unvisited)
            index = space.faulty[unvisited]
            node = space.nodes[index]
            tally.visits += 1
            space.counts[0].work += _VISIT_WORK
            if node.least < node.error and not node.consulted:
                _consult(space, library, policy, index, errors)
            key = _key(node.least, node.least_size - node.size)
            if node.least < node.error and key < winning_key:
                winner, winning_key = index, key
    return winner


@scalar
def _place_by_rank(space: Workspace, count: int, stream: Stream) -> int:
    """One of the first `count` faulty nodes, with weights that fall linearly by error, then by rows cared about.

    The better of two distinct draws, among the nodes and one loser, has just those weights and needs no sorting.
    """
    first, second = random_below(stream, count + 1), random_below(stream, count)
    second += second >= first
    if count in (first, second):
        return min(first, second)
    one, other = space.nodes[space.faulty[first]], space.nodes[space.faulty[second]]
    return first if _key(one.error, one.cared) <= _key(other.error, other.cared) else second


@scalar
def _key(major: int, minor: int) -> float:
    return major * 2.0**26 + minor


@scalar
def _rank_select(count: int, stream: Stream) -> int:
    """A place among `count`, with weights `count`, ..., 2, 1."""
    first, second = random_below(stream, count + 1), random_below(stream, count)
    return min(first, second + (second >= first))


@helper
def _consult(space: Workspace, library: Library, policy: Policy, index: int, errors: NDArray[np.int64]) -> None:
    """Scan the library for a node and bring its notes up to date."""
    node = space.nodes[index]
    space.counts[0].work += len(errors) * (1 + scan(library.columns, space.wishes[index], errors))
    own, least, worse = node.error, np.int32(NONE), np.int32(NONE)
    for entry in range(len(errors)):
        error = np.int32(errors[entry])  # 32-bit minima vectorise on more processors
        least, worse = min(least, error), min(worse, error if error > own else np.int32(NONE))
    node.least, node.worse, node.consulted = least, worse, True
    if policy.tournament:
        node.least_size, node.worse_size = _smallest(library, errors, least), _smallest(library, errors, worse)


@scalar
def _smallest(library: Library, errors: NDArray[np.int64], error: np.int32) -> int:
    """The size of the smallest library tree with this error."""
    for entry in range(len(errors)):
        if errors[entry] == error:
            return library.sizes[entry]
    return 0


@helper
def _draw_entry(
    space: Workspace,
    library: Library,
    policy: Policy,
    index: int,
    error: int,
    errors: NDArray[np.int64],
    stream: Stream,
) -> int:
    """A library tree with this substitution error: by rank of size, or a smallest one if perfect or in GLTI."""
    space.counts[0].work += len(errors) * (1 + scan(library.columns, space.wishes[index], errors))
    smallest_only = error == 0 or policy.fallback == BY_SUBSTITUTION
    count = 0
    for entry in range(len(errors)):
        if errors[entry] == error:
            if count and smallest_only and library.sizes[entry] > library.sizes[errors[0]]:
                break
            errors[count] = entry  # the front of `errors` becomes the list of ties
            count += 1
    return int(errors[random_below(stream, count) if smallest_only else _rank_select(count, stream)])


@helper
def _escape(
    space: Workspace, library: Library, policy: Policy, errors: NDArray[np.int64], stream: Stream
) -> tuple[int, int]:
    """The move when nothing improves: the least bad of the strictly worse trees, at one of the top kappa nodes."""
    keys, leaders = np.empty(policy.kappa + 1), np.empty(policy.kappa + 1, np.int64)
    n_leaders, faulty = 0, space.faulty[: space.counts[0].faulty]
    for consulted in (True, False):  # nodes with current notes go first, so that a bound rules out most of the rest
        for index in faulty:
            node, chance = space.nodes[index], random_unit(stream)
            if bool(node.consulted) != consulted:
                continue
            if not consulted:
                node.worse, node.worse_size = max(node.least, node.error + 1), 1
                if n_leaders == policy.kappa and _escape_key(node, policy) + chance >= keys[n_leaders - 1]:
                    continue
                _consult(space, library, policy, index, errors)
            if node.worse != NONE:
                _insert(keys, leaders, n_leaders, _escape_key(node, policy) + chance, index)
                n_leaders = min(n_leaders + 1, policy.kappa)
    if n_leaders == 0:
        for place in range(len(faulty)):
            _insert(keys, leaders, min(place, 1), space.nodes[faulty[place]].size + random_unit(stream), faulty[place])
        return leaders[0], _random_small_entry(library, stream)
    index = leaders[_rank_select(n_leaders, stream)]
    return index, _draw_entry(space, library, policy, index, space.nodes[index].worse, errors, stream)


@scalar
def _escape_key(node: Any, policy: Policy) -> float:
    if policy.fallback == BY_DEPTH:
        return _key(node.size, node.worse)
    if policy.fallback == BY_ERROR:
        return _key(node.error, 0)
    return _key(node.worse, node.worse_size - node.size)


@scalar
def _insert(keys: NDArray[np.float64], items: NDArray[np.int64], count: int, key: float, item: int) -> None:
    """Add an item to the first `count`, which are sorted by key."""
    while count and key < keys[count - 1]:
        keys[count], items[count] = keys[count - 1], items[count - 1]
        count -= 1
    keys[count], items[count] = key, item


@scalar
def _random_small_entry(library: Library, stream: Stream) -> int:
    """A tree of one operation at most."""
    count = 1
    while count < len(library.sizes) and library.sizes[count] <= 3:
        count += 1
    return random_below(stream, count)


@scalar
def _rule_out(space: Workspace, index: int) -> None:
    """Do not try a refused kind of move at this node again before its wish changes."""
    node = space.nodes[index]
    if node.least < node.error:
        node.least = node.error
    else:
        node.worse = NONE
