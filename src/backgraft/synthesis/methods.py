"""The synthesis methods by name. Each is a frozen dataclass of options, whose docstrings are the command's help."""

from backgraft.synthesis.circuits.options import SmallestCircuit
from backgraft.synthesis.learning.options import Learn
from backgraft.synthesis.memetic.options import MEMETIC_METHODS, TreeMethod
from backgraft.synthesis.terms.options import Meet
from backgraft.synthesis.trees.options import SmallestFormula

Method = SmallestCircuit | SmallestFormula | Learn | TreeMethod | Meet

METHODS: dict[str, type[Method]] = {
    "circuit": SmallestCircuit,
    "formula": SmallestFormula,
    "learn": Learn,
    **MEMETIC_METHODS,
    "meet": Meet,
}


def name_of(method: Method) -> str:
    return next(name for name, kind in METHODS.items() if type(method) is kind)
