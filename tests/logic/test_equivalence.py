import os
import signal
import threading
from dataclasses import replace

import pytest

from backgraft import InputError, verify
from backgraft.files.circuits.expression import parse_equations
from backgraft.logic import reference
from backgraft.logic.builder import Builder


def adder(width, by_majority, fault=False):
    builder, digits, carry = Builder(2 * width), [], 0
    for a, b in zip(builder.inputs[:width], builder.inputs[width:], strict=True):
        total, ripple = builder.full_adder(a, b, carry)
        carry = builder.mux(carry, builder.or_(a, b), builder.and_(a, b)) if by_majority else ripple
        digits.append(total)
    if fault:
        digits[3] = builder.xor(digits[3], builder.all_of(builder.inputs))
    return builder.circuit([*digits, carry])


def test_wide_circuits_are_proved_and_one_wrong_row_is_found():
    assert verify(adder(32, False), adder(32, True)) is None
    wrong = verify(adder(32, False), adder(32, True, fault=True))
    assert (wrong.output, wrong.expected, set(wrong.inputs.values())) == ("y3", 1, {1})


def test_ports_pair_by_name_and_otherwise_in_order():
    circuit = parse_equations("g = ~b & a; f = b", "")
    assert verify("f = a & b | ~a & b; g = a & ~b", circuit) is None
    renamed = replace(circuit, input_names=("p", "q"), output_names=("u", "v"))
    assert str(verify("g = a & ~b; f = a", renamed)) == "g is 0 but should be 1 for a=1 b=0"
    with pytest.raises(InputError, match="the circuit has 2 inputs and the spec has 3"):
        verify("a & b & c", renamed)


def test_a_sample_is_never_passed_off_as_a_proof():
    builder = Builder(30)
    with pytest.raises(InputError, match="not proved"):
        verify("par30", builder.circuit([builder.parity(builder.inputs)]))
    assert verify("par30", builder.circuit([builder.parity(builder.inputs[1:])])).inputs["x0"] == 1


def test_ports_are_not_paired_in_order_against_their_names():
    with pytest.raises(InputError, match="the spec has no 'd', or in order, since 'b' stands in different places"):
        verify("a & ~b | c", parse_equations("b & ~a | d", ""))
    assert verify("a & ~b", parse_equations("~B & A", "")) is None
    assert verify("x0 & ~x1", parse_equations("x1 & ~x2", "")) is None  # x0 and x1 stand for no names at all


@pytest.mark.parametrize("seed", range(6))
def test_the_solver_agrees_with_a_table(random_circuit, monkeypatch, seed):
    source = random_circuit(seed, 16, 200, 8)
    builder = Builder(16)
    outputs = builder.add(source)
    faults = [builder.xor(outputs[0], builder.all_of([*builder.inputs[1:], rare])) for rare in outputs]
    circuits = [builder.circuit([fault, *outputs[1:]]) for fault in faults]
    by_table = [verify(source, circuit) is None for circuit in circuits]
    monkeypatch.setattr(reference, "MAX_TABLE_INPUTS", 0)
    monkeypatch.setattr(reference, "_MOST_CHECK_ROWS", 64)
    assert [verify(source, circuit) is None for circuit in circuits] == by_table
    assert len(set(by_table)) == 2


def test_ctrl_c_ends_a_hard_proof():
    def product(swapped):
        builder, digits = Builder(32), [0] * 32
        first, second = (builder.inputs[:16], builder.inputs[16:])[:: -1 if swapped else 1]
        for shift, a in enumerate(first):
            carry = 0
            for place, b in enumerate(second, shift):
                digits[place], carry = builder.full_adder(digits[place], builder.and_(a, b), carry)
            digits[shift + 16] = carry
        return builder.circuit(digits)

    verify(adder(32, False), adder(32, True))  # so that the kernels are compiled
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        verify(product(False), product(True))
