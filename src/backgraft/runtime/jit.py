"""The one way that this package compiles Python: numba, with a cache that cannot go stale."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from backgraft.runtime import clock
from backgraft.runtime.compiler import HelperCompiler, KernelCompiler
from backgraft.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
_INSIDE_KERNELS = {"no_cpython_wrapper": True, "pipeline_class": HelperCompiler}

clock.watch_compiler()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Sums may be reordered, which lets them vectorise; NaN and infinity keep their meaning.
    """
    compiled = _compile(function, fastmath={"reassoc", "contract"}, pipeline_class=KernelCompiler)
    if not numba.config.DISABLE_JIT:
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It gets no Python entry point and no machine code of its own."""
    return cast(Function, _compile(function, fastmath={"reassoc", "contract"}, **_INSIDE_KERNELS))


def lean(function: Function) -> Function:
    """A `helper` that allocates nothing. Its array views need no reference counts, which matters in short loops."""
    return cast(Function, _compile(function, fastmath={"reassoc", "contract"}, _nrt=False, **_INSIDE_KERNELS))


def scalar(function: Function) -> Function:
    """Compile a small function for use inside loops: always inlined, with its arithmetic in the order written."""
    return cast(Function, _compile(function, fastmath={"contract"}, forceinline=True, **_INSIDE_KERNELS))


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
