"""Drawing one stream from a temporal network."""

from bisect import bisect_right
from typing import Any

import numpy as np
import pandas as pd

from synaprior.errors import ComputationError
from synaprior.models.network import Network
from synaprior.models.nonlinear.network import states_as_values
from synaprior.models.temporal.loadings import total_effects
from synaprior.support.checks import Floats
from synaprior.support.circular import wrapped

_STEPS_PER_BLOCK = 10_000


def simulate(model: Network, n_steps: int, rng: np.random.Generator) -> pd.DataFrame:
    simulator = {"linear-Gaussian": _gaussian, "discrete": _discrete, "nonlinear": _nonlinear}
    with np.errstate(all="ignore"):
        values = simulator[model.kind](model, n_steps, rng)
    if (wrong := ~np.isfinite(values)).any():
        row, i = np.argwhere(wrong)[0]
        raise ComputationError(
            f"step {row + 1}: '{model.names[i]}' is {values[row, i]}, since the model grows "
            "without bound or leaves the range of an argument; correct it, or take fewer steps"
        )
    columns: dict[str, Any] = dict(zip(model.names, values.T, strict=True))
    is_discrete = model.kind == "discrete"
    for name, states in zip(model.names, model.states, strict=False):
        if states:
            cells = np.array(states, object) if is_discrete else states_as_values(states)
            columns[name] = cells[columns[name].astype(np.int64)]
    return pd.DataFrame(columns, dtype=object if is_discrete else None)


def _gaussian(model: Network, n_steps: int, rng: np.random.Generator) -> Floats:
    step, n = model.step, len(model.names)
    state = step.sample(1, rng=rng).to_numpy()[0, n:]
    effects = total_effects(step, np.arange(len(step.names)) >= n)[:n]
    inputs = step.intercepts[:n] + rng.standard_normal((n_steps, n)) * np.sqrt(step.variances[:n])
    values, lags = inputs @ effects[:, :n].T, np.empty((n_steps, len(state)))
    transition = effects[model.present, n:]
    for t, push in enumerate(values[:, model.present]):
        lags[t], state = state, transition.dot(state) + push
    return np.asarray(values + lags @ effects[:, n:].T)


def _discrete(model: Network, n_steps: int, rng: np.random.Generator) -> Floats:
    step, n, nodes = model.step, len(model.names), []
    for i in step.order.tolist():
        ends = step.tables[i].cumsum(axis=-1)
        # Rounding must leave no room for a last state of probability 0.
        nodes.append((i, step.parents[i], (ends / ends[..., -1:]).tolist()))
    codes, present = [0] * len(step.names), model.present.tolist()

    def draw(chosen: list[tuple[int, Any, Any]], uniforms: list[float]) -> None:
        for i, parents, ends in chosen:
            for parent in parents:
                ends = ends[codes[parent]]
            codes[i] = bisect_right(ends, uniforms[i])

    draw([node for node in nodes if node[0] >= n], rng.random(len(codes)).tolist())
    own, values = [node for node in nodes if node[0] < n], np.empty((n_steps, n))
    for at in range(0, n_steps, _STEPS_PER_BLOCK):
        block = []
        for uniforms in rng.random(values[at : at + _STEPS_PER_BLOCK].shape).tolist():
            draw(own, uniforms)
            block.append(codes[:n])
            codes[n:] = [codes[i] for i in present]
        values[at : at + _STEPS_PER_BLOCK] = block
    return values


def _nonlinear(model: Network, n_steps: int, rng: np.random.Generator) -> Floats:
    step, n, angles = model.step, len(model.names), model.angle_names
    now: dict[str, Floats] = {}

    def draw(chosen: list[int]) -> None:
        for i in chosen:
            equation = step.equations[i]
            now[step.names[i]] = equation.draw(rng, *equation.arguments_at(now))

    draw([i for i in step.order if i >= n])
    own, values = [i for i in step.order if i < n], np.zeros((n_steps, n))
    for row in values:
        try:
            draw(own)
        except ValueError:  # NumPy refuses an argument, and what was not drawn is NaN.
            row[:] = [now.get(name, np.nan) for name in model.names]
            break
        now |= {name: wrapped(now[name]) for name in angles}
        row[:] = [now[name] for name in model.names]
        if not np.isfinite(row).all():
            break
        now = {lag: now[name] for lag, name in zip(step.names[n:], model.lagged, strict=True)}
    return values
