"""Small formulas and circuits from examples."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the command starts without importing scikit-learn or numba.
_HOMES = {
    "InputError": "backgraft.runtime.errors",
    "synthesize": "backgraft.estimators.synthesis",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'backgraft' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
