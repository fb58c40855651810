"""The fast solver's input phase: Levenberg-Marquardt on the error that a unit would remove.

A candidate is judged as if all output weights were refitted with it installed. Only the part
of its activity that the existing units cannot already express counts.
"""

from typing import NamedTuple

import numpy as np

from synaprior._checks import Array
from synaprior._jit import kernel
from synaprior._logistic import logistic
from synaprior.sdcc.growth import Growth, Settings
from synaprior.sdcc.readout import Readout, ridge_for_new_unit

_SCREENING_STEPS = 8
_FINALISTS = 3
_FINAL_STEPS = 20


class _Problem(NamedTuple):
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
    problem = _Problem(values, roots, basis, np.ascontiguousarray(readout.residuals), ridge, decay)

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


@kernel
def _improve(problem: _Problem, weights: Array, max_steps: int) -> tuple[float, int]:
    """Train one candidate in place. Returns the error that it removes, and the steps taken."""
    width, n_rows = len(weights), len(problem.roots)
    activity = np.empty(n_rows)
    rows = np.empty((width + 1, n_rows))  # The activity's derivatives, then the activity itself.
    gain = _gain(problem, weights, activity, rows[width])
    damping = 0.01
    for step in range(max_steps):
        for n in range(n_rows):
            rows[0, n] = problem.roots[n] * (0.25 - activity[n] ** 2)
        for i in range(1, width):
            for n in range(n_rows):
                rows[i, n] = rows[0, n] * problem.values[i, n]
        curvature, descent = _gauss_newton(problem, weights, rows)
        for _ in range(6):
            trial = _damped_step(weights, curvature, descent, damping)
            trial_gain = _gain(problem, trial, activity, rows[width])
            if trial_gain > gain:
                break
            damping *= 6
        else:
            return gain, step + 1
        stalled = trial_gain - gain < 1e-3 * abs(gain)
        for i in range(width):
            weights[i] = trial[i]
        gain, damping = trial_gain, damping / 5
        if stalled and damping < 0.01:
            return gain, step + 1
    return gain, max_steps


@kernel
def _gain(problem: _Problem, weights: Array, activity: Array, weighted: Array) -> float:
    net = np.dot(weights, problem.values[: len(weights)])
    for n in range(len(net)):
        z = 30.0 if net[n] > 30.0 else net[n]
        activity[n] = logistic(-30.0 if z < -30.0 else z) - 0.5
        weighted[n] = problem.roots[n] * activity[n]
    known, fit = np.dot(problem.basis, weighted), np.dot(problem.residuals, weighted)
    novelty = np.dot(weighted, weighted) - np.dot(known, known)
    gain = np.dot(fit, fit) / (max(novelty, 0.0) + problem.output_ridge)
    for i in range(len(weights)):
        gain -= problem.decay[i] * weights[i] ** 2
    return gain


@kernel
def _gauss_newton(problem: _Problem, weights: Array, rows: Array) -> tuple[Array, Array]:
    """The normal equations for the candidate's weights, with all output weights eliminated."""
    width = len(weights)
    known, fit = np.dot(rows, problem.basis.T), np.dot(rows, problem.residuals.T)
    gram, known_gram = np.dot(rows, rows.T), np.dot(known, known.T)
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
