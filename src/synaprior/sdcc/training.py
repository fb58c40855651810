"""Growing a network on arrays, with either solver."""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from synaprior import _limits
from synaprior._checks import Array
from synaprior._progress import progress
from synaprior.errors import InputError
from synaprior.sdcc import fast, quickprop
from synaprior.sdcc.growth import Growth, Settings
from synaprior.sdcc.network import CascadeNetwork


def grow(
    inputs: Array,
    targets: Array,
    settings: Settings,
    seed: int,
    *,
    classes: bool = False,
    weights: Array | None = None,
    start: CascadeNetwork | None = None,
) -> CascadeNetwork:
    """Train a new network, or go on growing ``start``.

    With ``classes``, each target is 1 for the row's class and 0 for the others.
    """
    widest = max(inputs.shape[1], targets.shape[1])
    if widest > _limits.CASCADE_WIDTH:
        raise InputError(
            f"{widest:,} inputs, outputs or classes pass the limit of {_limits.CASCADE_WIDTH:,}; "
            "select fewer columns, and check that the target is not an identifier"
        )
    solver = fast if settings.solver == "fast" else quickprop
    output = "linear" if not classes else "softmax" if solver is fast else "sigmoid"
    inputs, targets, counts = _distinct_rows(inputs, targets, weights)
    if start is None:
        start = _unborn(inputs, targets, counts, output, settings.scale)
    elif (start.output, len(start.output_centres)) != (output, targets.shape[1]):
        raise InputError(
            "a warm start needs the same outputs as before, and for classes the same solver"
        )
    # Threads only slow such thin matrices down, and would make the sums depend on the machine.
    with _thread_pools().limit(limits=1), progress("growing", unit=" units") as bar:
        return solver.train(Growth(start, inputs, targets, counts, seed), settings, bar.update)


def _distinct_rows(inputs: Array, targets: Array, weights: Array | None) -> tuple[Array, ...]:
    """Merge repeated rows and sort them, so that neither order nor repetition changes a result.

    Whole-number weights are counts. Other weights are relative, and are scaled to average 1.
    """
    weights = np.ones(len(inputs)) if weights is None else weights
    rows, weights = np.hstack([inputs, targets])[weights > 0], weights[weights > 0]
    if (weights != weights.round()).any():
        weights = weights / weights.mean()
    order = np.lexsort(rows.T)
    rows = rows[order]
    firsts = np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)])
    counts = np.add.reduceat(weights[order], firsts)
    return *np.hsplit(rows[firsts], [inputs.shape[1]]), counts


def _unborn(
    inputs: Array, targets: Array, counts: Array, output: str, scale: bool
) -> CascadeNetwork:
    n_inputs, n_outputs = inputs.shape[1], targets.shape[1]
    output_centres, output_scales = _spread(targets, counts, scale and output == "linear")
    return CascadeNetwork(
        output,
        *_spread(inputs, counts, scale),
        output_centres + 0.5 * (output == "sigmoid"),
        output_scales,
        hidden_weights=np.zeros((0, 1 + n_inputs)),
        layers=np.zeros(0),
        output_weights=np.zeros((1, n_outputs, 1 + n_inputs)),
        errors=np.zeros(1),
        epochs=np.zeros(1),
    )


def _spread(columns: Array, counts: Array, scale: bool) -> tuple[Array, Array]:
    """Each column's mean and sd. A constant column keeps its own scale."""
    if not scale:
        return np.zeros(columns.shape[1]), np.ones(columns.shape[1])
    size = np.maximum(np.abs(columns).max(axis=0), 1e-300)
    if size.max() > 1e150:
        raise InputError(f"the value {size.max():g} is too large to train on; change its units")
    centres = np.average(columns, axis=0, weights=counts)
    sd = np.sqrt(np.average(((columns - centres) / size) ** 2, axis=0, weights=counts))
    return centres, np.where(sd > 1e-14, sd * size, np.maximum(size, 1))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
