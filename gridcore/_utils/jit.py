"""Decorators that compile numba kernels and cache them on disk."""

import hashlib
import logging
import sys
from collections.abc import Callable
from functools import cache
from inspect import isfunction
from pathlib import Path

from numba import njit
from numba.extending import is_jitted, register_jitable

logger = logging.getLogger(__name__)

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compile_kernel[F: Callable[..., object]](function: F, **options: bool) -> F:
    """Compile `function`, which must not allocate: reference counting is disabled to remove its call overhead.

    `options` are passed to `numba.njit`.
    """
    # numba's cache checks only the function's own file, so it would keep the stale code of a callee in another
    # file. The cache file is named after `__qualname__`, so a hash of the dependencies is appended to that.
    function.__qualname__ += f"_{_hash_module(function.__module__).hex()[:8]}"
    compiled = njit(**_OPTIONS, **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError as error:
        logger.debug("No writable cache directory, so each process compiles %s: %s", function.__name__, error)
    return compiled


def compile_inline[F: Callable[..., object]](function: F) -> F:
    """Compile `function` as a kernel that is inlined into its callers.

    A call that is not inlined passes every field of every array in its tuple arguments, at the cost of a short loop.
    """
    if function.__name__.startswith("_"):
        # Only kernels call a private function, and its Python wrapper would take longer to compile than its body.
        return register_jitable(**_OPTIONS, forceinline=True)(function)
    return compile_kernel(function, forceinline=True)


@cache
def _hash_module(name: str) -> bytes:
    """Hash a module's source and numeric globals, and the same-package modules whose functions or types it imports."""
    module, package = sys.modules[name], name.partition(".")[0]
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes() + repr(_OPTIONS).encode())
    for value in vars(module).values():
        if isinstance(value, int | float):
            digest.update(repr(value).encode())
        elif is_jitted(value) or isfunction(value) or (isinstance(value, type) and issubclass(value, tuple | int)):
            dependency = value.__module__
            if dependency != name and dependency.partition(".")[0] == package:
                digest.update(_hash_module(dependency))
    return digest.digest()
