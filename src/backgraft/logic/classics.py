"""The classic Boolean problems by name: cmpN, majN, muxN and parN. Each is computed on packed columns."""

import re
from collections.abc import Callable

import numpy as np

from backgraft.logic.bits import ONES, Words, input_columns
from backgraft.logic.oracle import MAX_ORACLE_INPUTS, Oracle
from backgraft.logic.ports import column_names
from backgraft.logic.spec import MAX_TABLE_INPUTS, Spec
from backgraft.runtime.errors import InputError

CLASSIC_NAME = re.compile(r"(cmp|maj|mux|par)[-_]?([0-9]{1,9})", re.IGNORECASE)

_MULTIPLEXER_SIZES = {width + 2**width: width for width in range(1, 10)}  # inputs: how many of them are the address


def classic(name: str) -> Spec | Oracle:
    """The full truth table of a problem such as `mux11`, or an oracle if it has too many inputs for one."""
    if not (match := CLASSIC_NAME.fullmatch(name)):
        raise InputError(f"{name!r} is not one of cmpN, majN, muxN and parN")
    family, n_inputs = match[1].lower(), int(match[2])
    if not 1 <= n_inputs <= MAX_ORACLE_INPUTS:
        raise InputError(f"{name}: the number of inputs must be from 1 to {MAX_ORACLE_INPUTS}")
    if family == "cmp" and n_inputs % 2:
        raise InputError(f"{name}: a comparator has an even number of inputs")
    if family == "mux" and n_inputs not in _MULTIPLEXER_SIZES:
        raise InputError(f"{name}: a multiplexer has {', '.join(map(str, _MULTIPLEXER_SIZES))} inputs")
    function = _FAMILIES[family]
    if n_inputs <= MAX_TABLE_INPUTS:
        return Spec.from_table(n_inputs, function(input_columns(n_inputs)), source=name)

    def answer(inputs: Words) -> tuple[Words, Words]:
        return function(inputs)[None], np.full((1, inputs.shape[1]), ONES)

    return Oracle(*column_names(None, n_inputs, None, 1, name), answer, min(1 << 20, (1 << 26) // n_inputs), name)


def _less(low: Words, high: Words) -> Words:
    """Whether one number is below another, each given as its bits from the least significant."""
    less = np.zeros(low.shape[1], np.uint64)
    for a, b in zip(low, high, strict=True):
        less = ~a & b | ~(a ^ b) & less
    return less


def _majority(inputs: Words) -> Words:
    count = np.zeros((len(inputs).bit_length(), inputs.shape[1]), np.uint64)
    for carry in inputs:
        for digit in count:
            digit[:], carry = digit ^ carry, digit & carry
    half = (len(inputs) // 2 >> np.arange(len(count)) & 1).astype(np.uint64) * ONES
    return _less(np.broadcast_to(half[:, None], count.shape), count)


def _multiplexer(inputs: Words) -> Words:
    address, data = np.split(inputs, [_MULTIPLEXER_SIZES[len(inputs)]])
    for bit in address:
        data = ~bit & data[::2] | bit & data[1::2]
    return data[0]


_FAMILIES: dict[str, Callable[[Words], Words]] = {
    "cmp": lambda inputs: _less(*np.split(inputs, 2)),
    "maj": _majority,
    "mux": _multiplexer,
    "par": np.bitwise_xor.reduce,
}
