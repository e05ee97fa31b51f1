"""numba's compiler without the work that it would throw away, since users wait for it on first use.

numba turns every function into machine code, and does so again inside each caller. Only the caller's copy is cached,
and the two may round differently, so dropping the first also lets a seed give the same digits on first use as later.
numba optimises each function twice as well, but that pays: without it the circuit search is about a sixth slower.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler


class KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()  # compiling makes millions of objects, and nearly all of them live until it ends
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _LinkedOnly(codegen.JITCodeLibrary):
    """LLVM code for callers to link. It never runs by itself, so it has no address and no environment to be told of."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True
