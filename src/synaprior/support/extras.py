"""Optional dependencies."""

import importlib
from typing import Any

from synaprior.errors import InputError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs the '{extra}' extra ({error}); run pip install \"synaprior[{extra}]\", "
            f'or in a clone pip install ".[{extra}]"'
        ) from None
