"""The gains that a pattern of evidence sets in a compiled circuit.

Which variables are clamped, never their values, decides which populations take part, how
large a step each takes and how fast error populations leak. The last two come from the
extreme eigenvalues of the loop. ``docs/circuits.md`` derives the formulas.
"""

from typing import NamedTuple

import numpy as np

from synaprior._checks import Array
from synaprior._jit import kernel
from synaprior.circuit.circuit import Circuit, Rows, Wiring

_STIFF = 1e-7  # Below this slowest / fastest ratio, try tiny variances as constraints.
SINGULAR = 1e-14


class Tempo(NamedTuple):
    """How hard a kind of circuit is driven."""

    loop_gain: float  # The loop's largest eigenvalue. It is stable up to 4 / (1 + 2 lookahead).
    lookahead: float  # The share of an error's latest change that is fed back on top of it.
    follow: float  # The share of the way that a follower moves to its parents' prediction.


def tempo_of(circuit: Circuit) -> Tempo:
    if circuit.dynamics == "paper":
        return Tempo(1.8, 0.0, 0.0)  # With no momentum, the loop is stable only up to 2.
    if circuit.dynamics == "spiking":
        return Tempo(0.04, 2.0, 0.08)  # Slower than the neurons fire, and heavily damped.
    if circuit.integrating:
        return Tempo(1.0, 0.3, 0.5)  # With room for decoders whose slope is off.
    return Tempo(2.57, 0.2, 1.0)


class Gains(NamedTuple):
    """Each field has a row per pattern, and the first five a column per variable."""

    clamped: Array
    step: Array  # How far a variable moves per unit of force.
    follow: Array  # Set where no evidence lies downstream, so the variable follows its parents.
    weight: Array  # The precision given to the variable's prediction error; 0 gates it off.
    leak: Array  # The leak of its error population: ``friction``, or less for a constraint.
    friction: Array
    slowest: Array  # The smallest eigenvalue of the loop, step sizes included.
    slowest_constraint: Array  # The same among the constraints alone.
    decay: Array  # The expected fall of the log error in one step.

    def of(self, pattern: int) -> "Gains":
        return Gains(*(field[pattern] for field in self))


def set_gains(circuit: Circuit, clamped: Array, in_force: Array, probed: Array) -> Gains:
    """Gains for each row of the masks. ``probed`` marks variables that get a test input."""
    n_patterns, n = clamped.shape
    gains = Gains(
        np.array(clamped),
        *(np.zeros((n_patterns, n)) for _ in range(4)),
        *(np.zeros(n_patterns) for _ in range(4)),
    )
    start = np.random.default_rng(circuit.seed).standard_normal(n)
    model = circuit.model
    paper = circuit.dynamics == "paper"
    _set_each(
        circuit.design,
        model.order,
        model.variances,
        np.array(in_force),
        np.array(probed),
        paper,
        tempo_of(circuit),
        start,
        gains,
    )
    return gains


@kernel
def _set_each(
    wiring: Wiring,
    order: Array,
    variances: Array,
    in_force: Array,
    probed: Array,
    paper: bool,
    tempo: Tempo,
    start: Array,
    gains: Gains,
) -> None:
    for p in range(len(in_force)):
        clamped = gains.clamped[p]
        heard = _heard(wiring.to_errors, order, clamped, in_force[p], probed[p], paper)
        free, active = heard & ~clamped, heard & in_force[p]
        gains.follow[p] = tempo.follow * (~heard & ~clamped)
        best = -1.0
        for tiny in (0.0, 1e-5):
            weight, step, softness = _balance(wiring, order, variances, free, active, tiny)
            if paper:
                step = free * 1.0
            slowest, fastest = _extremes(
                wiring.to_errors, wiring.to_values, weight, step, 0 * step, start
            )
            scale = tempo.loop_gain / fastest
            step, slowest = step * scale, slowest * scale
            # Critical damping of the slowest mode, less a little, which settles sooner.
            ahead = tempo.lookahead * slowest
            friction = 0.9 * (slowest - ahead + 2 * np.sqrt(slowest * (1 - ahead)))
            decay = min(slowest, 0.2) if paper else 0.5 * np.log1p(friction)

            hard = weight * (softness < 1)
            slowest_constraint = 1.0
            if hard.any():
                slowest_constraint = _extremes(
                    wiring.to_values,
                    wiring.to_errors,
                    step,
                    hard,
                    softness * min(tempo.loop_gain, 1.0),
                    start,
                )[0]
                damping = min(friction / min(tempo.loop_gain, 1.0), tempo.lookahead)
                decay = min(decay, 0.5 * damping * slowest_constraint)
            if decay > best:
                best = gains.decay[p] = decay
                gains.friction[p] = 0.0 if paper else friction
                gains.step[p], gains.weight[p] = step, weight
                gains.leak[p] = gains.friction[p] * softness
                gains.slowest[p], gains.slowest_constraint[p] = slowest, slowest_constraint
            if paper or slowest > _STIFF:
                break


@kernel
def _heard(
    to_errors: Rows, order: Array, clamped: Array, in_force: Array, probed: Array, everyone: bool
) -> Array:
    """Variables with evidence at or below them. The others' errors are zero at the answer."""
    heard = (clamped & in_force) | probed | everyone
    for child in order[::-1]:
        if heard[child] and in_force[child]:
            for arc in range(to_errors.starts[child], to_errors.starts[child + 1]):
                parent = to_errors.columns[arc]
                heard[parent] |= not clamped[parent]
    return heard


@kernel
def _balance(
    wiring: Wiring, order: Array, variances: Array, free: Array, active: Array, tiny: float
) -> tuple[Array, Array, Array]:
    """Weigh each error by its precision, and give each variable a step of 1 / its stiffness.

    An equation far more precise than the variables in it becomes a constraint. It gets a
    weight like its neighbours', and its error population makes up the rest by leaking less:
    ``softness`` times as much, which is not at all for zero variance.
    """
    starts, columns, values = wiring.to_errors
    n = len(order)
    weight, stiffness, softness = np.zeros(n), np.zeros(n), np.ones(n)
    for constraints_turn in (False, True):
        for row in order:
            if not active[row] or weight[row] > 0:
                continue
            play, any_free = 0.0, False
            for arc in range(starts[row], starts[row + 1]):
                i = columns[arc]
                any_free |= free[i]
                if free[i] and stiffness[i] > 0:
                    play += values[arc] ** 2 / stiffness[i]
            is_constraint = variances[row] <= tiny * play
            if not any_free or (is_constraint and not constraints_turn):
                continue
            if is_constraint:
                weight[row] = 4 / play if play > 0 else 1.0
                softness[row] = weight[row] * variances[row]
            else:
                weight[row] = 1 / variances[row]
            for arc in range(starts[row], starts[row + 1]):
                stiffness[columns[arc]] += weight[row] * values[arc] ** 2
    step = np.zeros(n)
    for i in range(n):
        if free[i] and stiffness[i] > 0:
            step[i] = 1 / stiffness[i]
    return weight, step, softness


@kernel
def _extremes(
    out: Rows, back: Rows, inner: Array, outer: Array, extra: Array, start: Array
) -> tuple[float, float]:
    """The extreme eigenvalues of ``outer^1/2 back inner out outer^1/2 + extra``, by Lanczos.

    It runs until less than a millionth of the random start is unexplained, so a slow mode
    cannot hide: the error estimate leans on the smallest eigenvalue.
    """
    root = np.sqrt(outer)
    places, middles = np.flatnonzero(outer), np.flatnonzero(inner)
    if len(places) == 0:
        return 1.0, 1.0
    q, previous = start * (outer > 0), np.zeros(len(start))
    q /= np.sqrt((q * q).sum())
    scaled, middle = q * root, np.zeros(len(start))
    diagonal: list[float] = []
    beside: list[float] = []
    beta, pivot, unexplained = 0.0, 1.0, np.sqrt(len(places))
    while unexplained > 1e-6 and len(diagonal) < 100_000:
        for row in middles:
            middle[row] = inner[row] * _row_times(out, row, scaled)
        alpha = 0.0
        for i in places:
            product = root[i] * _row_times(back, i, middle) + extra[i] * q[i]
            previous[i] = product - beta * previous[i]
            alpha += previous[i] * q[i]
        pivot = alpha - beta * beta / pivot
        diagonal.append(alpha)
        beside.append(beta)
        if not pivot > 0:
            break
        length = 0.0
        for i in places:
            previous[i] -= alpha * q[i]
            length += previous[i] ** 2
        beta = np.sqrt(length)
        unexplained *= beta / pivot
        for i in places:
            previous[i], q[i] = q[i], previous[i] / beta
            scaled[i] = root[i] * q[i]
    alphas, betas = np.array(diagonal), np.array(beside)
    ceiling = alphas.max() + 2 * betas.max()
    fastest = _bracket(alphas, betas, len(alphas), 0.99 * alphas.max(), 1.01 * ceiling)[1]
    floor = SINGULAR * fastest / 10
    return _bracket(alphas, betas, 1, floor, fastest)[0] if unexplained <= 1e-6 else floor, fastest


@kernel
def _row_times(matrix: Rows, row: int, vector: Array) -> float:
    total = 0.0
    for arc in range(matrix.starts[row], matrix.starts[row + 1]):
        total += matrix.values[arc] * vector[matrix.columns[arc]]
    return total


@kernel
def _bracket(
    diagonal: Array, beside: Array, rank: int, low: float, high: float
) -> tuple[float, float]:
    """Bounds 2% apart on a tridiagonal matrix's ``rank``-th eigenvalue, by Sturm counts."""
    while high > 1.02 * low > 0:
        middle = np.sqrt(low) * np.sqrt(high)
        below, pivot = 0, 1.0
        for k in range(len(diagonal)):
            pivot = diagonal[k] - middle - beside[k] ** 2 / pivot
            below += pivot < 0
        low, high = (low, middle) if below >= rank else (middle, high)
    return low, high
