"""A tree laid out for kernels that edit it in place: every node's span, parent and packed values."""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.bits import ONES, ZERO, Words
from backgraft.logic.circuit import inversion
from backgraft.runtime.jit import helper, kernel, scalar
from backgraft.synthesis.trees.tree import FIRST_INPUT, FIRST_LEAF, XOR, Tree

Codes = NDArray[np.int32]

START = cast(int, np.int64(0))  # a literal 0 as an argument makes numba compile the callee a second time


class Nodes(NamedTuple):
    """Room for trees end to end. A subtree runs from `node - spans[node] + 1` to `node`."""

    codes: Codes
    spans: Codes
    parents: Codes
    values: Words


def new_nodes(codes: Tree, capacity: int, n_words: int) -> Nodes:
    room = np.zeros((3, capacity), np.int32)
    room[0, : len(codes)] = codes
    return Nodes(room[0], room[1], room[2], np.zeros((capacity, n_words), np.uint64))


def output(tree: Tree, inputs: Words) -> Words:
    """The packed values of a tree. Bits past the last row mean nothing."""
    codes = np.array(tree, np.int32)
    height = int(np.where(codes < FIRST_LEAF, -1, 1).cumsum().max())
    return _output(codes, np.require(inputs, np.uint64, ["C", "W"]), height)


@kernel
def _output(codes: Codes, inputs: Words, height: int) -> Words:
    stack = np.empty((height, inputs.shape[1]), np.uint64)
    top = -1
    for code in codes:
        top += 1 if code >= FIRST_LEAF else -1
        _compute(code, stack, top, top, top + 1, inputs)
    return stack[0]


@scalar
def _compute(code: int, values: Words, node: int, left: int, right: int, inputs: Words) -> None:
    flip = inversion(code)
    if code >= FIRST_INPUT:
        for word in range(values.shape[1]):
            values[node, word] = inputs[(code - FIRST_INPUT) >> 1, word] ^ flip
    elif code >= FIRST_LEAF:
        for word in range(values.shape[1]):
            values[node, word] = flip
    else:
        is_xor = ONES if code & XOR else ZERO
        for word in range(values.shape[1]):
            a, b = values[left, word], values[right, word]
            values[node, word] = (a & b) ^ ((a | b) & is_xor) ^ flip


@scalar
def left_child(spans: Codes, node: int) -> int:
    """The right child is `node - 1`."""
    return node - 1 - spans[node - 1]


@scalar
def sibling(spans: Codes, parent: int, node: int) -> int:
    return left_child(spans, parent) if node == parent - 1 else parent - 1


@helper
def refresh(nodes: Nodes, inputs: Words, start: int, end: int) -> None:
    """Recompute the nodes from `start` on, after their codes have changed."""
    codes, spans, parents, values = nodes
    for node in range(start, end):
        left = node
        spans[node] = 1
        if codes[node] < FIRST_LEAF:
            left = left_child(spans, node)
            spans[node] += spans[left] + spans[node - 1]
            parents[left] = parents[node - 1] = node
        _compute(codes[node], values, node, left, node - 1, inputs)


@helper
def observed_rows(nodes: Nodes, node: int, root: int, care: Words, observed: Words) -> None:
    """Fill `observed` with the rows of `care` on which flipping the node flips the root."""
    codes, spans, parents, values = nodes
    for word in range(len(care)):
        observed[word] = care[word]
    while node != root:
        parent = parents[node]
        if not codes[parent] & XOR:
            other = sibling(spans, parent, node)
            for word in range(len(care)):
                observed[word] &= values[other, word]
        node = parent


@helper
def append_subtree(nodes: Nodes, literal: int, graft: Codes, length: int) -> int:
    """Copy the subtree at node `literal // 2`, inverted if that is odd, onto a graft. Give the graft's new length."""
    node = literal >> 1
    for source in range(node - nodes.spans[node] + 1, node + 1):
        graft[length] = nodes.codes[source]
        length += 1
    graft[length - 1] ^= literal & 1
    return length


@helper
def splice(nodes: Nodes, inputs: Words, end: int, node: int, graft: Codes, length: int) -> int:
    """Put the first `length` codes of `graft` in the place of a subtree. Give the new end of the nodes."""
    start = node - nodes.spans[node] + 1
    for source in range(node + 1, end):
        graft[length] = nodes.codes[source]
        length += 1
    for offset in range(length):
        nodes.codes[start + offset] = graft[offset]
    refresh(nodes, inputs, start, start + length)
    return start + length
