"""Progress on stderr for work that turns out to be long."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(label: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar that appears after two seconds. ``TQDM_DISABLE=1`` turns it off."""
    return tqdm(items, desc=label, delay=2, mininterval=0.5, leave=False, **options)


def notice(text: str) -> tqdm:
    """A line that shows at once, and goes when it is closed."""
    return tqdm(desc=text, bar_format="{desc}", leave=False)
