"""Trees as flat arrays of symbols in postfix order, and random ones. A lone leaf has depth 0.

A symbol is an index into a table of arities. What it means (a gate, a variable, a constant) is up to the caller.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backgraft.runtime.jit import helper, kernel
from backgraft.runtime.random import Stream, random_below, random_unit

Symbols = NDArray[np.int32]


class Grammar(NamedTuple):
    """The symbols that random trees draw from, uniformly. Repeat a symbol to give it more weight."""

    arities: NDArray[np.int32]  # by symbol; 0 for a leaf
    functions: Symbols
    leaves: Symbols
    leaf_chance: float  # that a branch of a grown tree ends early


def new_grammar(arities: ArrayLike, symbols: ArrayLike) -> Grammar:
    """Koza's: a grown tree draws among all these symbols alike, functions and leaves."""
    table, drawn = np.asarray(arities, np.int32), np.asarray(symbols, np.int32)
    is_leaf = table[drawn] == 0
    return Grammar(table, drawn[~is_leaf], drawn[is_leaf], float(is_leaf.mean()))


class Forest(NamedTuple):
    """Trees end to end: tree `i` is `symbols[starts[i]:starts[i + 1]]`, with its root last."""

    symbols: Symbols
    starts: NDArray[np.int64]

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def tree(self, index: int) -> Symbols:
        return self.symbols[self.starts[index] : self.starts[index + 1]]

    def take(self, indices: NDArray[np.integer]) -> "Forest":
        return gather(self.symbols, self.starts[indices], self.sizes[indices])


def gather(symbols: Symbols, firsts: NDArray[np.integer], sizes: NDArray[np.integer]) -> Forest:
    """A forest of the subtrees that begin at `firsts`."""
    starts = _starts(sizes)
    return Forest(symbols[np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])], starts)


def forest_of(trees: Sequence[Symbols]) -> Forest:
    return Forest(np.concatenate([np.empty(0, np.int32), *trees], dtype=np.int32), _starts([*map(len, trees)]))


def join(*forests: Forest) -> Forest:
    sizes = np.concatenate([forest.sizes for forest in forests])
    return Forest(np.concatenate([forest.symbols for forest in forests]), _starts(sizes))


def _starts(sizes: ArrayLike) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def ramped_half_and_half(grammar: Grammar, count: int, min_depth: int, max_depth: int, stream: Stream) -> Forest:
    """Equal shares of each depth, half of them full and half grown."""
    index = np.arange(count)
    return random_trees(grammar, min_depth + index // 2 % (max_depth - min_depth + 1), index % 2 == 0, stream)


def random_trees(grammar: Grammar, depths: NDArray[np.integer], full: ArrayLike, stream: Stream) -> Forest:
    """A tree for each depth: full, or else grown to that depth at most. Only depth 0 gives a lone leaf."""
    leaf_chances = np.where(np.broadcast_to(full, depths.shape), 0.0, grammar.leaf_chance)
    widest = max(2, int(grammar.arities.max()))
    room = int((widest ** (depths.astype(np.int64) + 1)).sum())
    return Forest(*_random_trees(grammar, depths.astype(np.int64), leaf_chances, np.empty(room, np.int32), stream))


@kernel
def _random_trees(
    grammar: Grammar, depths: NDArray[np.int64], leaf_chances: NDArray[np.float64], symbols: Symbols, stream: Stream
) -> tuple[Symbols, NDArray[np.int64]]:
    starts = np.zeros(len(depths) + 1, np.int64)
    open_depths = np.empty(len(symbols), np.int32)
    for tree in range(len(depths)):
        end = starts[tree]
        open_depths[0], n_open = 0, 1
        while n_open:
            n_open -= 1
            depth = open_depths[n_open]
            ends_here = depth == depths[tree] or (depth > 0 and random_unit(stream) < leaf_chances[tree])
            choices = grammar.leaves if ends_here else grammar.functions
            symbols[end] = choices[random_below(stream, len(choices))]
            for _ in range(grammar.arities[symbols[end]]):
                open_depths[n_open] = depth + 1
                n_open += 1
            end += 1
        _reverse(symbols, starts[tree], end)  # prefix order backwards is the postfix order of the mirror image
        starts[tree + 1] = end
    return symbols[: starts[-1]], starts


@helper
def _reverse(symbols: Symbols, start: int, end: int) -> None:
    for offset in range((end - start) // 2):
        low, high = start + offset, end - 1 - offset
        symbols[low], symbols[high] = symbols[high], symbols[low]


@kernel
def measure(symbols: Symbols, arities: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The size and the height of the subtree under each node of a tree, or of a whole forest.

    A node's last child is just before it, and each earlier child is just before the next one's subtree.
    """
    sizes, heights = np.empty(len(symbols), np.int32), np.empty(len(symbols), np.int32)
    for node in range(len(symbols)):
        size, height = 1, 0
        for _ in range(arities[symbols[node]]):
            height = max(height, heights[node - size] + 1)
            size += sizes[node - size]
        sizes[node], heights[node] = size, height
    return sizes, heights


@kernel
def node_depths(symbols: Symbols, arities: NDArray[np.int32], sizes: NDArray[np.int32]) -> NDArray[np.int32]:
    """How far each node of a tree or forest is below its root."""
    depths = np.zeros(len(symbols), np.int32)
    for node in range(len(symbols) - 1, -1, -1):
        child = node - 1
        for _ in range(arities[symbols[node]]):
            depths[child] = depths[node] + 1
            child -= sizes[child]
    return depths
