import re
from functools import cache
from itertools import combinations
from xml.etree import ElementTree

import pytest

from backgraft.logic.circuit import AND, KIND_NAMES, Circuit
from backgraft.logic.drawing import MOST_GATES, circuit_svg

KINDS = {name: kind for kind, name in KIND_NAMES.items()}


def numbers(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", text)]


def traced(drawing, inputs):
    """The value at each output's label, found by following the wires as a reader would."""
    root = ElementTree.fromstring(drawing)
    curves = [numbers(path.get("d")) for path in root.iterfind("{*}g/{*}path") if "C" in path.get("d")]
    starts = {(points[6] + 2, points[7]): (points[0], points[1]) for points in curves}
    gates = {tuple(numbers(path.get("transform"))): KINDS[path[0].text] for path in root.iterfind("{*}path")}
    bubbles = {(float(one.get("cx")), float(one.get("cy"))) for one in root.iterfind("{*}circle")}
    labels = {(float(one.get("x")), float(one.get("y")) - 4): one.text for one in root.iterfind("{*}text")}
    assert len(starts) == len(curves)
    assert all(a[0] != b[0] or abs(a[1] - b[1]) > 28 for a, b in combinations(gates, 2))

    def arriving(x, y):
        return leaving(*starts[x, y]) ^ ((x + 2, y) in bubbles)

    @cache
    def leaving(x, y):
        if (x - 5, y) in labels:
            return inputs[labels[x - 5, y]]
        if (kind := gates.get((x - 40, y))) is None:
            return arriving(x - 40, y)
        a, b = (arriving(x - 40, y + (0 if kind == KINDS["not"] else offset)) for offset in (-8, 8))
        assert ((x - 3, y) in bubbles) == kind & 1
        return kind >> a + 2 * b & 1

    return {name: arriving(x - 11, y) for (x, y), name in labels.items() if name not in inputs}


@pytest.mark.parametrize("seed", range(6))
def test_the_drawing_computes_what_the_circuit_does(seed, random_circuit, truth_table):
    circuit = random_circuit(seed, n_inputs=4)
    drawing = circuit._repr_svg_()
    for row, outputs in enumerate(truth_table(circuit)):
        inputs = {name: row >> place & 1 for place, name in enumerate(circuit.input_names)}
        assert traced(drawing, inputs | {"0": 0}) == dict(zip(circuit.output_names, outputs, strict=True))


def test_names_stay_text():
    drawing = circuit_svg(Circuit.of(["<a>&\0b"], ["</svg>"], [], [3]))
    assert traced(drawing, {"<a>& b": 1}) == {"</svg>": 0}


def test_a_constant_without_inputs_is_drawn():
    assert traced(circuit_svg(Circuit.of([], ["y"], [], [1])), {"0": 0}) == {"y": 1}


def test_a_large_circuit_is_not_drawn():
    chain = [(AND, 2, 2 * node) for node in range(1, MOST_GATES + 2)]
    assert circuit_svg(Circuit.of(["a"], ["y"], chain, [2 * len(chain) + 2])) is None
