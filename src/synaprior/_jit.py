"""The one way that kernels are compiled.

Numba's cache does not notice a change in another file, so a kernel calls only kernels
in its own file, and ``_logistic.py``. After editing that one, delete the ``__pycache__`` folders.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], *, reorder_sums: bool = False) -> Callable[..., Any]:
    """Compile to machine code that releases the GIL and keeps NaN and infinity meaningful."""
    fastmath = {"contract", "reassoc", "nsz"} if reorder_sums else {"contract"}
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder is writable, so compile afresh in each process.
        return numba.njit(**options)(function)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be reordered, which lets dot products vectorise."""
    return kernel(function, reorder_sums=True)
