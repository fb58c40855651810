"""Sharing cases among threads, and saying why one did not settle."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from synaprior._checks import Array, check_count
from synaprior._progress import progress
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.engine import Budget
from synaprior.circuit.gains import Gains
from synaprior.circuit.kernel import Run
from synaprior.circuit.population import STEP_SECONDS
from synaprior.errors import NotSettledError

Watcher = Callable[[Run], None]
_STATES_PER_BATCH = 12_000


def in_batches(
    circuit: Circuit,
    items: Array,
    work: Callable[[Array, Watcher], None],
    n_jobs: int | None,
    label: str,
) -> None:
    """Call ``work`` on each batch of items. It passes its runs to the watcher now and then."""
    if n_jobs is not None:
        check_count("n_jobs", n_jobs, 1)
    stopped = Event()

    def watch(run: Run) -> None:
        if stopped.is_set():
            raise KeyboardInterrupt
        bar.set_postfix_str(f"step {run.steps.max():,}", refresh=False)
        bar.update(0)

    def counted(batch: Array) -> None:
        work(batch, watch)
        bar.update(len(batch))

    size = max(1, _STATES_PER_BATCH // (circuit.n_states * (20 if circuit.is_noisy else 1)))
    batches = [items[first : first + size] for first in range(0, len(items), size)]
    with (
        progress(label, total=len(items), miniters=0) as bar,
        ThreadPoolExecutor(n_jobs or os.cpu_count()) as pool,
    ):
        try:
            list((pool.map if len(batches) > 1 else map)(counted, batches))
        finally:
            stopped.set()


def require_settled(
    circuit: Circuit, gains: Gains, run: Run, budget: Budget, name: Callable[[int], str]
) -> None:
    """Raise for the first case that is not within tolerance, giving the likely cause."""
    for case in np.flatnonzero(~(run.error <= budget.tolerance)).tolist():
        needed = 15 / max(gains.decay[run.pattern[case]], 1e-300)
        if run.step_limit[case] == 0:
            cause = (
                "With this evidence the network is too stiff for float64 neurons: look for "
                "variances that are nearly zero (make them 0) or nearly flat"
            )
        elif circuit.damage is not None:
            cause = (
                "It is damaged; pass on_failure='flag' (--on-failure flag) to see its answer anyway"
            )
        elif circuit.is_noisy:
            seconds = max(2 * needed, 3 * budget.max_steps) * STEP_SECONDS
            cause = f"Try a duration of {seconds:,.0f} s, more neurons, or a higher tolerance"
        elif run.steps[case] >= budget.max_steps:
            cause = f"It needs about {needed:,.0f} steps, so raise max_steps"
        else:
            cause = (
                f"The loop amplifies the neurons' decoding error of "
                f"{circuit.population.decoding_error:.0e}, and more steps would not help: "
                "raise the tolerance, or n_neurons if it is below 20"
            )
        if circuit.dynamics == "paper":
            cause += ", or use dynamics 'fast', since Eq. 13 is slow on stiff networks"
        raise NotSettledError(
            f"{name(case)}: the circuit did not settle; after {run.steps[case]:,} steps its error "
            f"estimate is {run.error[case]:.2g} sd, above {budget.tolerance:g}. {cause}"
        )
