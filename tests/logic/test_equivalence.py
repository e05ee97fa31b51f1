from dataclasses import replace

import pytest

from backgraft import InputError, verify
from backgraft.files.circuits.expression import parse_equations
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
