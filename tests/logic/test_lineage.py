from dataclasses import replace

import numpy as np
import pytest

from backgraft.logic.circuit import AND, OR, Circuit
from backgraft.logic.lineage import Lineage, Window

A, B, C, D = 2, 4, 6, 8
# (a & b) & (a & c) becomes (b & c) & a, and the gate that then reads d is copied.
OLD = Circuit.of("abcd", "f", [(AND, A, B), (AND, A, C), (AND, 10, 12), (AND, 15, D)], [17])
NEW = Circuit.of("abcd", "f", [(AND, B, C), (AND, 10, A), (AND, 13, D)], [15])
MOVED = np.array([0, A, B, C, D, 10, 12, 12, 14])
WINDOW = Window([1, 2, 3], [5, 6, 7], [7], [5, 6])


def is_admitted(new, window=WINDOW, source=OLD):
    lineage = Lineage(source)
    lineage.extend(OLD, new, MOVED, [window])
    return new in lineage


def test_a_right_step_is_admitted():
    assert NEW not in Lineage(OLD)
    assert is_admitted(NEW)


@pytest.mark.parametrize("gate", range(3))
@pytest.mark.parametrize("column", range(3))
def test_a_change_to_any_gate_is_refused(gate, column):
    gates = NEW.gates.copy()
    gates[gate, column] = gates[gate, column] ^ 1 if column else OR
    assert not is_admitted(replace(NEW, gates=gates))


def test_a_step_with_a_gap_in_its_proof_is_refused():
    assert not is_admitted(replace(NEW, outputs=NEW.outputs ^ 1))
    assert not is_admitted(NEW, WINDOW._replace(exits=[]))
    assert not is_admitted(NEW, WINDOW._replace(leaves=[1, 2]))
    assert not is_admitted(NEW, source=replace(OLD, outputs=OLD.outputs ^ 1))
