import numpy as np
import pytest

from backgraft import InputError
from backgraft.logic.bits import unpack
from backgraft.logic.classics import classic
from backgraft.logic.oracle import Oracle


def number(bits):
    return sum(int(bit) << place for place, bit in enumerate(bits))


def multiplexer(bits):
    width = len(bits).bit_length() - 1
    return bits[width + number(bits[:width])]


DEFINITIONS = {
    "cmp": lambda bits: number(bits[: len(bits) // 2]) < number(bits[len(bits) // 2 :]),
    "maj": lambda bits: sum(bits) > len(bits) / 2,
    "mux": multiplexer,
    "par": lambda bits: sum(bits) % 2,
}


@pytest.mark.parametrize("name", ["cmp2", "Cmp08", "cmp70", "maj1", "maj7", "maj8", "maj64", "mux11", "mux37", "par9"])
def test_each_problem_meets_its_definition(name):
    spec = classic(name)
    rows = spec.sample(500, np.random.default_rng(0)) if isinstance(spec, Oracle) else spec
    expected = [bool(DEFINITIONS[name[:3].lower()](bits)) for bits in unpack(rows.inputs, rows.n_rows).T.tolist()]
    assert unpack(rows.outputs[0], rows.n_rows).tolist() == expected


@pytest.mark.parametrize(
    ("name", "message"), [("cmp7", "even"), ("mux7", "3, 6, 11"), ("par0", "1 to"), ("par9999", "1 to")]
)
def test_impossible_sizes_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        classic(name)
