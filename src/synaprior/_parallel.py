"""Independent tasks on several cores, with progress."""

from collections.abc import Callable, Sequence
from typing import Any

from joblib import Parallel, delayed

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
