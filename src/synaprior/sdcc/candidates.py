"""The fast solver's input phase: Levenberg-Marquardt on the error that a unit would remove.

A candidate is judged as if all output weights were refitted with it installed. Only the part
of its activity that the existing units cannot already express counts.
"""

from typing import NamedTuple

import numpy as np

from synaprior.sdcc.growth import Growth, Settings, epochs_per_call
from synaprior.sdcc.readout import Readout, ridge_for_new_unit
from synaprior.support.checks import Array
from synaprior.support.fast_math import logistic
from synaprior.support.jit import kernel

_SCREENING_STEPS = 8
_FINALISTS = 3
_FINAL_STEPS = 20
_BLOCK = 2048


class _Problem(NamedTuple):
    """The first four are cut into blocks of rows, each of which fits the processor's cache."""

    values: Array
    roots: Array  # Of the row weights.
    basis: Array  # ``basis' basis`` projects onto what the existing units can express.
    residuals: Array
    output_ridge: float
    decay: Array


def recruit(growth: Growth, settings: Settings, readout: Readout, sharpness: float) -> None:
    """Give every candidate a few steps and the best many more, then install the winner.

    ``sharpness`` is the prior sd of the net input that one source may cause.
    """
    values, rng = growth.values, growth.rng()
    is_sibling, fan_in, discount = growth.pool(settings)
    roots = np.sqrt(readout.row_weights)
    weighted = values * roots
    factor = np.linalg.cholesky(weighted @ weighted.T + np.diag(readout.ridge))
    spread = np.maximum(values.std(axis=1), 0.05)
    spread[0] = 0.3
    decay = readout.noise * (spread / sharpness) ** 2
    ridge = ridge_for_new_unit(growth, readout.noise)
    basis = np.linalg.inv(factor) @ weighted
    problem = _Problem(
        _blocks(values), _blocks(roots), _blocks(basis), _blocks(readout.residuals), ridge, decay
    )

    # Each candidate starts in a random direction, through a row that is badly fitted.
    badness = np.cumsum((readout.residuals**2).sum(axis=0))
    anchors = np.searchsorted(badness, rng.random(len(fan_in)) * badness[-1])
    pool = []
    for width, anchor in zip(fan_in, anchors, strict=True):
        # What later units have left to fit is ever finer, so they may start steeper.
        steepness = rng.uniform(1, max(4, growth.n_units)) / np.sqrt(width)
        weights = steepness * rng.standard_normal(width) / spread[:width]
        weights[0] = -weights[1:] @ values[1:width, anchor]
        pool.append(weights)

    gains = np.array([_improve(problem, weights, _SCREENING_STEPS)[0] for weights in pool])
    growth.epochs += _SCREENING_STEPS
    finalists = np.argsort(-gains * discount, kind="stable")[:_FINALISTS]
    finals = [
        _improve(problem, pool[c], min(_FINAL_STEPS, int(settings.max_epochs))) for c in finalists
    ]
    growth.epochs += max(steps for _, steps in finals)
    winner = finalists[np.argmax([gain for gain, _ in finals] * discount[finalists])]
    growth.install(pool[winner], is_sibling[winner])


def _blocks(columns: Array) -> Array:
    """Equal blocks along a new first axis. The rows that pad the last one have no weight."""
    *shape, n_rows = columns.shape
    n_blocks = -(-n_rows // _BLOCK)
    padded = np.concatenate([columns, np.zeros((*shape, -n_rows % n_blocks))], axis=-1)
    return np.ascontiguousarray(np.moveaxis(padded.reshape(*shape, n_blocks, -1), -2, 0))


def _improve(problem: _Problem, weights: Array, max_steps: int) -> tuple[float, int]:
    """Train one candidate in place. Returns the error that it removes, and the steps taken."""
    stride = epochs_per_call((problem.basis.size + problem.residuals.size) * len(weights) // 8 + 1)
    taken, damping, done = 0, 0.01, False
    while not done and taken < max_steps:
        gain, steps, damping, done = _descend(
            problem, weights, min(stride, max_steps - taken), damping
        )
        taken += steps
    return gain, taken


@kernel
def _descend(
    problem: _Problem, weights: Array, max_steps: int, damping: float
) -> tuple[float, int, float, bool]:
    activity = np.empty(problem.roots.shape)
    gain = _gain(problem, weights, activity)
    for step in range(max_steps):
        curvature, descent = _gauss_newton(problem, weights, activity)
        for _ in range(6):
            trial = _damped_step(weights, curvature, descent, damping)
            trial_gain = _gain(problem, trial, activity)
            if trial_gain > gain:
                break
            damping *= 6
        else:
            return gain, step + 1, damping, True
        stalled = trial_gain - gain < 1e-3 * abs(gain)
        for i in range(len(weights)):
            weights[i] = trial[i]
        gain, damping = trial_gain, damping / 5
        if stalled and damping < 0.01:
            return gain, step + 1, damping, True
    return gain, max_steps, damping, False


@kernel
def _gain(problem: _Problem, weights: Array, activity: Array) -> float:
    known, fit = np.zeros(problem.basis.shape[1]), np.zeros(problem.residuals.shape[1])
    length, weighted = 0.0, np.empty(activity.shape[1])
    for b in range(len(activity)):
        net = np.dot(weights, problem.values[b][: len(weights)])
        for n in range(len(net)):
            z = 30.0 if net[n] > 30.0 else net[n]
            activity[b, n] = logistic(-30.0 if z < -30.0 else z) - 0.5
            weighted[n] = problem.roots[b, n] * activity[b, n]
        known += np.dot(problem.basis[b], weighted)
        fit += np.dot(problem.residuals[b], weighted)
        length += np.dot(weighted, weighted)
    novelty = length - np.dot(known, known)
    gain = np.dot(fit, fit) / (max(novelty, 0.0) + problem.output_ridge)
    for i in range(len(weights)):
        gain -= problem.decay[i] * weights[i] ** 2
    return gain


@kernel
def _gauss_newton(problem: _Problem, weights: Array, activity: Array) -> tuple[Array, Array]:
    """The normal equations for the candidate's weights, with all output weights eliminated."""
    width, n_rows = len(weights), activity.shape[1]
    rows = np.empty((width + 1, n_rows))  # The activity's derivatives, then the activity itself.
    known = np.zeros((width + 1, problem.basis.shape[1]))
    fit, gram = np.zeros((width + 1, problem.residuals.shape[1])), np.zeros((width + 1, width + 1))
    for b in range(len(activity)):
        for n in range(n_rows):
            rows[0, n] = problem.roots[b, n] * (0.25 - activity[b, n] ** 2)
            rows[width, n] = problem.roots[b, n] * activity[b, n]
        for i in range(1, width):
            for n in range(n_rows):
                rows[i, n] = rows[0, n] * problem.values[b, i, n]
        known += np.dot(rows, problem.basis[b].T)
        fit += np.dot(rows, problem.residuals[b].T)
        gram += np.dot(rows, rows.T)
    known_gram = np.dot(known, known.T)
    novelty = max(gram[width, width] - known_gram[width, width], 0.0) + problem.output_ridge
    strength = np.dot(fit[width], fit[width]) / novelty**2
    curvature, descent = np.empty((width, width)), np.empty(width)
    for i in range(width):
        overlap = gram[i, width] - known_gram[i, width]
        pull = np.dot(fit[i], fit[width]) / novelty
        descent[i] = pull - strength * overlap - problem.decay[i] * weights[i]
        for j in range(width):
            shared = overlap * (gram[j, width] - known_gram[j, width]) / novelty
            curvature[i, j] = strength * (gram[i, j] - known_gram[i, j] - shared)
        curvature[i, i] += problem.decay[i]
    return curvature, descent


@kernel
def _damped_step(weights: Array, curvature: Array, descent: Array, damping: float) -> Array:
    """Solve by Cholesky. A matrix that rounding has spoilt gives NaN, and the step is refused."""
    width = len(weights)
    lower, step = np.zeros((width, width)), descent.copy()
    for i in range(width):
        for j in range(i + 1):
            rest = curvature[i, j] * (1 + damping if i == j else 1)
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = np.sqrt(rest) if i == j else rest / lower[j, j]
        for k in range(i):
            step[i] -= lower[i, k] * step[k]
        step[i] /= lower[i, i]
    for i in range(width - 1, -1, -1):
        for k in range(i + 1, width):
            step[i] -= lower[k, i] * step[k]
        step[i] /= lower[i, i]
    for i in range(width):
        step[i] += weights[i]
    return step
