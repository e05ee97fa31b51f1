import re
import signal

import numpy as np
import pytest

# A shell ignores it in background jobs, and tests press Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

LOGIC_TESTS = re.compile(r"tests/(logic/|synthesis/|files/circuits/)|circuit|synth|ilti|rule_")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """With `-n`, one worker takes the whole logic wing first, so that the workers compile different kernels."""
    from xdist.scheduler import LoadScopeScheduling

    class ByWing(LoadScopeScheduling):
        def _split_scope(self, nodeid):
            file = nodeid.partition("::")[0]
            return "logic" if LOGIC_TESTS.search(file) else file

    return ByWing(config, log)


@pytest.fixture
def ctrl_c():
    """Presses Ctrl-C, with Python's usual handler in place: a background job starts with the signal ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="session")
def random_circuit():
    """Makes circuits with every kind of gate, and with constant, repeated and input outputs among the rest."""
    from backgraft.logic.circuit import KIND_NAMES, NOT, Circuit

    def make(seed, n_inputs=6, n_gates=40, n_outputs=4):
        rng, gates = np.random.default_rng(seed), []
        for node in range(1 + n_inputs, 1 + n_inputs + n_gates):
            kind, (a, b) = rng.choice(list(KIND_NAMES)), rng.integers(2 * node, size=2)
            gates.append((kind, a, a if kind == NOT else b))
        outputs = rng.integers(n_gates, 2 * (1 + n_inputs + n_gates), size=n_outputs).tolist()
        outputs += [outputs[0], outputs[0] ^ 1, 0, 1, 2, 3]
        names = [f"x{index}" for index in range(n_inputs)], [f"y{index}" for index in range(len(outputs))]
        return Circuit.of(*names, gates, outputs)

    return make


@pytest.fixture(scope="session")
def truth_table():
    """A circuit's outputs on each row in turn, by the plainest evaluation."""

    def tabulate(circuit):
        table = []
        for row in range(1 << circuit.n_inputs):
            values = [0, *(row >> index & 1 for index in range(circuit.n_inputs))]
            for kind, a, b in circuit.gates.tolist():
                values.append(kind >> (values[a >> 1] ^ a & 1) + 2 * (values[b >> 1] ^ b & 1) & 1)
            table.append([values[literal >> 1] ^ literal & 1 for literal in circuit.outputs.tolist()])
        return table

    return tabulate
