"""Independent tasks on several cores, with progress."""

import gc
import importlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from synaprior._progress import progress
from synaprior.errors import InputError


def check_jobs(n_jobs: Any) -> None:
    if not isinstance(n_jobs, int) or n_jobs == 0 or n_jobs < -1:
        raise InputError(f"the number of jobs is {n_jobs!r}; give 1 or more, or -1 for all cores")


def parallel_map(
    function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], n_jobs: int, label: str
) -> list[Any]:
    """``function(*task)`` for each task, in order."""
    check_jobs(n_jobs)
    results = Parallel(n_jobs, return_as="generator")(delayed(function)(*task) for task in tasks)
    return list(progress(label, results, total=len(tasks)))


@contextmanager
def workers_preloading(modules: Sequence[str], n_jobs: int) -> Iterator[None]:
    """Start joblib's workers on their imports now, while this process does its own."""
    check_jobs(n_jobs)
    tasks = [delayed(_preload)(modules)] * effective_n_jobs(n_jobs)
    loading = Parallel(n_jobs, return_as="generator")(tasks) if len(tasks) > 1 else ()
    try:
        yield
    finally:
        with suppress(BrokenProcessPool):
            list(loading)


def _preload(modules: Sequence[str]) -> None:
    gc.disable()  # Imports leave no garbage, and searching for it slows them by a fifth.
    for module in modules:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
