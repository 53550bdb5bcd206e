"""How this package's loops are compiled and cached."""

import hashlib
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code allocates nothing, so reference counting (_nrt) would only slow down every call and slice.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


class _OptionalCache(FunctionCache):
    """numba's cache, except that a full disk costs only the time to compile again."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            warnings.warn(
                f"The compiled engine could not be saved in {self.cache_path} ({error.strerror}), so the "
                "next run compiles it again. Free space there, or set NUMBA_CACHE_DIR to another folder.",
                stacklevel=1,
            )


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    # numba's cache watches only the kernel's own file. It names its entries after the function,
    # so a name that follows all the sources makes it notice a change to a step in another file.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    # Raised when neither the package's folder nor the user's cache is writable. Each process then compiles.
    with suppress(RuntimeError):
        compiled._cache = _OptionalCache(function)
    return compiled


def step(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def reduction(function: Function) -> Function:
    """Compile a step that may add numbers in any order, which lets it use SIMD."""
    return numba.njit(function, no_cpython_wrapper=True, fastmath={"reassoc"}, **_OPTIONS)


@step
def bits(number: float) -> Any:
    """A float's bits as an integer. These rise with positive floats, and their maximum compiles to SIMD."""
    return np.float64(number).view(np.int64)


@step
def from_bits(pattern: int) -> Any:
    return np.int64(pattern).view(np.float64)


def read_only(array: Array) -> Array:
    """A read-only view. numba compiles once per writability, so kernels get all their inputs this way."""
    view = array.view()
    view.flags.writeable = False
    return view
