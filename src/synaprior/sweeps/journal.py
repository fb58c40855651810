"""Finished cells on disk, a JSON line each, so that a rerun resumes."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from synaprior.errors import InputError

FORMAT_VERSION = 1
Outcome = dict[str, Any]


@contextmanager
def journal(path: Path | None) -> Iterator[tuple[dict[str, Outcome], Callable[..., None]]]:
    """The outcomes so far by key, and the function that adds one. Failures are not resumed."""
    outcomes: dict[str, Outcome] = {}
    if path is None:
        yield outcomes, outcomes.__setitem__
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b", buffering=0)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); choose another output"
        ) from None

    def record(key: str, outcome: Outcome) -> None:
        outcomes[key] = outcome
        # The line break comes first, so a line that a crash cut short cannot spoil the next.
        entry = {"version": FORMAT_VERSION, "cell": key, "outcome": outcome}
        file.write(b"\n" + json.dumps(entry).encode())

    with file:
        file.seek(0)
        outcomes.update(finished_cells(file.read(), path))
        yield outcomes, record


def finished_cells(data: bytes, source: object) -> dict[str, Outcome]:
    """A line that is cut short or garbled is skipped, which only means that its cell runs again."""
    finished = {}
    for line in data.splitlines():
        with suppress(json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            entry = json.loads(line)
            if entry["version"] != FORMAT_VERSION:
                raise InputError(f"{source}: it is from a later release; upgrade synaprior")
            if entry["outcome"]["status"] == "ok":
                finished[entry["cell"]] = entry["outcome"]
    return finished
