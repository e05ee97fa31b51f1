"""The one way that this package compiles Python: numba, with a cache that cannot go stale."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching

from backgraft.runtime import clock

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (backgraft[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)

clock.watch_compiler()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
    """
    compiled = _compile(function, fastmath={"reassoc", "contract"})
    if not numba.config.DISABLE_JIT:
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It skips the Python entry point, which halves its compile time."""
    return cast(Function, _compile(function, fastmath={"reassoc", "contract"}, no_cpython_wrapper=True))


def lean(function: Function) -> Function:
    """A `helper` that allocates nothing. Its array views need no reference counts, which matters in short loops."""
    return cast(Function, _compile(function, fastmath={"reassoc", "contract"}, no_cpython_wrapper=True, _nrt=False))


def scalar(function: Function) -> Function:
    """Compile a small function for use inside loops: always inlined, with its arithmetic in the order written."""
    return cast(Function, _compile(function, fastmath={"contract"}, no_cpython_wrapper=True, forceinline=True))


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)


@cache
def _read(module: str) -> str:
    stem = _SOURCE_ROOT.joinpath(*module.split("."))
    path = stem.with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@cache
def _fingerprint(module: str) -> str:
    """Hash a module with all that it imports from this package. numba alone misses an edit to a callee's file."""
    reached, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            for parent, members in _IMPORT.findall(_read(name)):
                pending += [parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    settings = f"{numba.__version__} {numba.config.BOUNDSCHECK}"
    return hashlib.sha256("".join([settings, *map(_read, sorted(reached))]).encode()).hexdigest()[:16]


class _Locator(caching._CacheLocator):
    """Files a module's kernels under its fingerprint, in the user's cache folder."""

    def __init__(self, function: Any) -> None:
        self._function = function

    @classmethod
    def from_function(cls, function: Any, source_path: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("backgraft"))
        return str(root / f"{self._function.__module__}-{self.get_source_stamp()}")

    def get_source_stamp(self) -> str:
        return _fingerprint(self._function.__module__)

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    """A cache whose failures (a read-only home, a full disk) cost a compilation and nothing else."""

    _impl_class = _CacheImpl

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
