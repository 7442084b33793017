"""numba's disk cache, in a folder of our choice and quicker to load. All our use of numba's internals."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys


def cache_in(compiled: Any, folder: Path) -> None:
    """Where no folder can be written, each process compiles for itself."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(getattr(compiled, "py_func", compiled))
    config.CACHE_DIR = usual


class _QuickCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import its whole compiler, a quarter of a small job. Loading needs less."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


class SelfContained(Compiler):
    """Gives each kernel private copies of those that it calls.

    Copies are optimised apart, so their sums round differently. If they were shared, all callers would use
    the copy that was loaded first, and a process that compiles would differ from one that reads the cache.
    """

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Library(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and not function.name.startswith("NRT_"):
                function.linkage = "internal"
        super()._optimize_final_module()
