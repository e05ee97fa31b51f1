"""The search's form of a formula: a postfix tree whose every node computes `scale * op(children) + offset`.

Constants ride on nodes instead of being nodes. That more than halves the passes over the rows, and makes adding or
dropping a constant a change of one flag. Moves build trees from *pieces*, the bytes of whole subtrees, by joining them.
"""

import struct
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.formula.operators import CONSTANT, DIV, LOG, MUL, OPERATORS, POW, VARIABLE
from backgraft.runtime.arrays import Indices

NODE = np.dtype(
    [
        ("scale", np.float64),  # 1 or -1 unless `scaled`
        ("offset", np.float64),  # 0 unless `shifted`; a constant node's value
        ("op", np.int32),
        ("column", np.int32),
        ("scaled", np.bool_),  # the printed formula has this constant
        ("shifted", np.bool_),
        # The rest is derived by normal_form.normalize.
        ("absorbs", np.bool_),  # a change of scale would fold into a constant that is printed anyway
        ("fit_scale", np.bool_),  # fitting varies this constant
        ("fit_offset", np.bool_),
        ("part", np.int8),  # of a template: FRAME, or the number of a hole's call from 1. Otherwise 0
        ("left", np.int32),
        ("right", np.int32),  # equal to `left` under a function
        ("parent", np.int32),  # -1 at the root
        ("first", np.int32),  # where this node's subtree begins
        ("size", np.int32),  # of the subtree as printed
    ],
    align=True,
)
IDENTITY = VARIABLE + 1  # carries a further scale and offset in a piece, until normalising folds it away
FRAME = -1  # marks nodes that the user wrote, which are in no normal form

# By opcode: does scaling an argument merely scale or shift the result?
SCALE_FREE = np.array([op.degree is not None or code in (MUL, DIV, POW, LOG) for code, op in enumerate(OPERATORS)])

Tree = NDArray[np.void]
Piece = bytes


class Move(NamedTuple):
    draft: Piece  # a whole tree, before its constants are refitted
    forecast: float  # the relative change in squared error to expect after that; NaN if unknown


_Record = namedtuple("_Record", NODE.names or ())  # type: ignore[misc]
_PIECE = struct.Struct("=ddii??")
_PADDING = bytes(NODE.itemsize - _PIECE.size)


def _node(op: int, scale: float | None = None, offset: float | None = None, column: int = 0) -> Piece:
    scaled, shifted = scale is not None, offset is not None
    return _PIECE.pack(scale if scaled else 1.0, offset or 0.0, op, column, scaled, shifted) + _PADDING


def constant(value: float) -> Piece:
    return _node(CONSTANT, offset=value)


def fixed(value: float) -> Piece:
    """A constant that fitting leaves alone: a whole exponent, or the 1 of a reciprocal."""
    return _PIECE.pack(1.0, value, CONSTANT, 0, False, False) + _PADDING


def variable(column: int) -> Piece:
    return _node(VARIABLE, column=column)


def call(op: int, *arguments: Piece) -> Piece:
    return b"".join(arguments) + _node(op)


def affine(piece: Piece, scale: float | None = None, offset: float | None = None) -> Piece:
    """`scale * piece + offset`, each given constant being free to fit. A scale of exactly 1 is no constant."""
    return piece + _node(IDENTITY, None if scale == 1 else scale, offset)


def negated(piece: Piece) -> Piece:
    return piece + _PIECE.pack(-1.0, 0.0, IDENTITY, 0, False, False) + _PADDING


def subtree(tree: Tree, node: int) -> Piece:
    return tree[tree["first"][node] : node + 1].tobytes()


def bare(tree: Tree, node: int) -> Piece:
    """A subtree without its top node's scale and offset."""
    return subtree(tree, node)[: -NODE.itemsize] + _node(tree["op"][node], column=tree["column"][node])


def replace(tree: Tree, node: int, piece: Piece) -> Piece:
    whole = tree.tobytes()
    return whole[: tree["first"][node] * NODE.itemsize] + piece + whole[(node + 1) * NODE.itemsize :]


def unpack(piece: Piece) -> Tree:
    return np.frombuffer(bytearray(piece), NODE)


def records(tree: Tree) -> list[Any]:
    """The nodes as named tuples, which Python reads far faster."""
    return list(map(_Record._make, tree.tolist()))


def parent_ops(tree: Tree) -> NDArray[np.int32]:
    """The operator above each node, and CONSTANT, which is above nothing, for the root."""
    ops = tree["op"][tree["parent"]]
    ops[-1] = CONSTANT
    return ops


def bare_sizes(tree: Tree) -> Indices:
    return tree["size"] - 2 * tree["scaled"] - 2 * tree["shifted"]
