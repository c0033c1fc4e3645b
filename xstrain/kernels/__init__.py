"""Compiled loops over plain arrays, in index units.

Kernels are serial and release the GIL: dask supplies the threads. Numba's disk cache does not see
edits to a callee in another file, so a kernel only calls kernels of its own file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from xstrain.release import VERSION

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},  # less the flags that assume no NaN
    "error_model": "numpy",
    "no_cfunc_wrapper": True,  # only needed to pass a kernel as an argument, and slow to compile
}


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the machine code on disk if any cache folder is writable.

    A read-only install without a writable home, as in a cluster's container, compiles once in each process.
    Setting `NUMBA_CACHE_DIR` avoids that.
    """
    # Numba names its cache after the function, pip leaves it on an upgrade, and an old one may not even unpickle.
    function.__qualname__ += "_" + VERSION.replace(".", "_")
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError, AttributeError):  # no writable folder; or NUMBA_DISABLE_JIT left a plain function
        compiled.enable_caching()
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """A function that only kernels call. It needs no wrapper for Python and no cache, and so compiles sooner."""
    return cast(Function, register_jitable(**_OPTIONS)(function))
