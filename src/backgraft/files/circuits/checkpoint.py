"""The best exact circuit of a running search, kept in a file from which the next search starts."""

import hashlib
import time
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from backgraft.files.checkpoint_file import Stamp, load_checkpoint, save_checkpoint
from backgraft.logic.algebra import gate_symbols
from backgraft.logic.circuit import KIND_NAMES, Circuit
from backgraft.logic.reference import CircuitOracle, with_circuit
from backgraft.logic.spec import Spec
from backgraft.runtime.errors import InputError
from backgraft.runtime.progress import Progress
from backgraft.synthesis.circuits.gate_sets import GateSet
from backgraft.synthesis.circuits.options import SmallestCircuit
from backgraft.synthesis.methods import Method, name_of
from backgraft.synthesis.problem import AnySpec, Best, Result
from backgraft.synthesis.trees.options import SmallestFormula

_STAMP = Stamp("backgraft-circuit-checkpoint", 1)
_SECONDS_BETWEEN_SAVES = 2.0
_MOST_TIME_SAVING = 0.05  # of the search's, for a large circuit


class _Document(Stamp, kw_only=True):
    size: int  # as the method counts it
    gates: list[tuple[int, int, int]]
    outputs: list[int]
    seal: str  # a digest of the job and the circuit. It stands in for a wide circuit's proof, which can take hours


class CircuitCheckpoint:
    """`spec` is the one to search on. It comes with the saved circuit, if `resumed_size` says that there was one."""

    def __init__(self, path: Path, spec: AnySpec, method: Method) -> None:
        if not isinstance(method, SmallestCircuit | SmallestFormula) or not isinstance(spec, Spec | CircuitOracle):
            limit = "a checkpoint needs the method circuit or formula, and rows or a circuit as the spec"
            raise InputError(f"{limit}, but this search is by {name_of(method)}")
        self._path, self._job, self._due = path, _job_digest(spec, method), 0.0
        self.spec: AnySpec = spec
        saved = load_checkpoint(path, _Document, _STAMP)
        self.resumed_size = self._size = saved.size if saved else None
        if saved:
            if saved.seal != self._seal(saved.gates, saved.outputs) or not _is_circuit(saved, spec):
                cause = "is for another spec, method, gates or depth, or was edited"
                raise InputError(f"{path}: this checkpoint {cause}: remove it or choose another name")
            self.spec = with_circuit(spec, Circuit.of(spec.input_names, spec.output_names, saved.gates, saved.outputs))

    def observe(self, progress: Progress) -> None:
        started = time.monotonic()
        if isinstance(progress, Best) and progress.circuit and self._is_gain(progress.size) and started >= self._due:
            if circuit := progress.circuit():
                self._save(circuit, progress.size)
            self._due = started + max(_SECONDS_BETWEEN_SAVES, (time.monotonic() - started) / _MOST_TIME_SAVING)

    def finish(self, result: Result) -> None:
        if result.proved and self._is_gain(result.size):
            self._save(result.circuit, result.size)

    def _is_gain(self, size: int) -> bool:
        return self._size is None or size < self._size

    def _save(self, circuit: Circuit, size: int) -> None:
        gates, outputs = [(kind, a, b) for kind, a, b in circuit.gates.tolist()], circuit.outputs.tolist()
        seal = self._seal(gates, outputs)
        document = _Document(_STAMP.format, _STAMP.version, size=size, gates=gates, outputs=outputs, seal=seal)
        if save_checkpoint(self._path, document):
            self._size = size

    def _seal(self, gates: list[tuple[int, int, int]], outputs: list[int]) -> str:
        return hashlib.sha256(self._job + repr((gates, outputs)).encode()).hexdigest()


def _job_digest(spec: Spec | CircuitOracle, method: SmallestCircuit | SmallestFormula) -> bytes:
    """Time, effort, seed and workers may change between runs; what counts as a valid circuit may not."""
    rules = (
        (GateSet.parse(method.gates).free_inverters, method.max_depth) if isinstance(method, SmallestCircuit) else ()
    )
    digest = hashlib.sha256(repr((gate_symbols(method.gates), rules, spec.n_inputs)).encode())
    if isinstance(spec, Spec):
        arrays: list[NDArray[Any]] = [spec.inputs, spec.outputs, spec.care]
    else:
        arrays = [part for circuit in (spec.circuit, spec.care) if circuit for part in (circuit.gates, circuit.outputs)]
    for array in arrays:
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.digest()


def _is_circuit(saved: _Document, spec: Spec | CircuitOracle) -> bool:
    """Kernels do not check their indices, and anybody can make a seal."""
    first_gate, gates = 1 + spec.n_inputs, saved.gates
    return (
        all(
            kind in KIND_NAMES and 0 <= min(a, b) <= max(a, b) < 2 * node
            for node, (kind, a, b) in enumerate(gates, first_gate)
        )
        and len(saved.outputs) == spec.n_outputs
        and all(0 <= literal < 2 * (first_gate + len(gates)) for literal in saved.outputs)
    )
