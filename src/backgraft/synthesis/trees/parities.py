"""XOR without an XOR gate, where each operand must be written twice."""

import heapq
from collections.abc import Iterable

from backgraft.synthesis.trees.tree import XOR, Tree, and_, fold, invert, join, or_

_Operands = tuple[list[Tree], int]  # of an XOR of any width, and whether it is inverted


def without_xors(tree: Tree, max_nodes: int) -> Tree | None:
    """The same function from ANDs alone, or None if it would pass `max_nodes`."""

    def at_leaf(code: int) -> _Operands:
        return [(code & ~1,)], code & 1

    def at_gate(code: int, a: _Operands, b: _Operands) -> _Operands:
        if code & XOR:
            return a[0] + b[0], a[1] ^ b[1] ^ code & 1
        return [join(code, written(a), written(b))], 0

    def written(operands: _Operands) -> Tree:
        return invert(_parity(operands[0], max_nodes), operands[1])

    try:
        return written(fold(tree, at_leaf, at_gate))
    except OverflowError:
        return None


def _parity(operands: Iterable[Tree], max_nodes: int) -> Tree:
    """Pair the two smallest each time, as Huffman's code does, so that the largest are doubled least often."""
    heap = sorted((len(operand), operand) for operand in operands)
    while len(heap) > 1:
        (_, a), (_, b) = heapq.heappop(heap), heapq.heappop(heap)
        if 2 * (len(a) + len(b)) > max_nodes:
            raise OverflowError
        both = and_(or_(a, b), invert(and_(a, b)))
        heapq.heappush(heap, (len(both), both))
    return heap[0][1]
