"""`backgraft.verify`: the Python face of equivalence checking."""

import os
from collections.abc import Sequence
from typing import Any

from backgraft.files.circuits.formats import read_circuit
from backgraft.files.specs.loading import load_spec
from backgraft.logic.algebra import AlgebraSpec
from backgraft.logic.circuit import Circuit
from backgraft.logic.equivalence import Counterexample, counterexample
from backgraft.runtime.errors import InputError


def verify(
    spec: Any,
    circuit: Circuit | str | os.PathLike[str],
    *,
    target: str | Sequence[str] | None = None,
    n_inputs: int | None = None,
) -> Counterexample | None:
    """A row on which the circuit is wrong, or None if it is right wherever the spec cares.

    `spec`, `target` and `n_inputs` are as in `synthesize`. Ports are matched by name, or failing that in order.
    """
    loaded = load_spec(spec, target=target, n_inputs=n_inputs)
    if isinstance(loaded, AlgebraSpec):
        raise InputError("a circuit cannot be checked against a spec over an algebra")
    return counterexample(loaded, circuit if isinstance(circuit, Circuit) else read_circuit(circuit))
