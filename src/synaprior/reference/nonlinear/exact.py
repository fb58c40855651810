"""Exact answers for a small nonlinear network: the reference that circuits are judged by."""

import warnings

import numpy as np
import pandas as pd

from synaprior.errors import ComputationError, InputError, SynapriorWarning
from synaprior.models.cases import distinct, rows_of_each
from synaprior.models.network import Network
from synaprior.models.nonlinear.evidence import Evidence
from synaprior.models.nonlinear.expressions import evaluate
from synaprior.models.nonlinear.numbered_states import numeric_moments
from synaprior.reference.nonlinear.estimates import Estimates, share
from synaprior.reference.nonlinear.integrand import OUTSIDE, Integrand
from synaprior.reference.nonlinear.plan import Part, parts
from synaprior.reference.nonlinear.summation import USE_SAMPLE, prepared, summed
from synaprior.reference.posterior import Posterior
from synaprior.support.checks import Array, Floats, Indices, Mask
from synaprior.support.circular import from_resultant, wrapped
from synaprior.support.names import listing

_TOLERANCE = 1e-5  # The most estimated error, as a share of the mass or of a variable's spread.


def nonlinear_posterior(evidence: Evidence) -> Posterior:
    model = evidence.model
    return tabulated(model, evidence.index, *solve(evidence, evidence.n_own or len(model.names)))


@np.errstate(all="ignore")
def solve(
    evidence: Evidence, n_own: int, row_of_case: Indices | None = None
) -> tuple[Floats, Floats]:
    """For each case, the first ``n_own`` variables' means, sds and states' probabilities side by
    side, and the log evidence.

    A filter gives the row that each case stands for. Its cases may be impossible, since other
    states of the lags can explain that row.
    """
    model, offsets = evidence.model, evidence.model.offsets
    values, computed = _with_equations(evidence)
    mean, sd, logs = wrapped(values, model.is_angle), np.abs(values) * 0, np.zeros(len(values))
    owners = np.repeat(np.arange(len(model.names)), np.diff(offsets))
    chances = 1.0 * (values[:, owners] == np.arange(len(owners)) - offsets[owners])
    impossible = np.zeros(len(values), bool)
    # Everything is planned first, so that a model too large is refused at once.
    for rows, integrand in _planned(evidence, ~np.isnan(values), computed):
        part, found = integrand.part, summed(integrand, values[rows])
        impossible[rows] |= _is_impossible(part, found)
        if row_of_case is None and impossible.any():
            names = listing(model.names[i] for i in part.having("observed") or part.hidden)
            raise InputError(
                f"row {impossible.argmax() + 1}: the evidence on {names} is impossible in this "
                "model, or too unlikely to compute; correct it, or leave it blank"
            )
        hidden = part.hidden
        states = [k for i in hidden for k in range(offsets[i], offsets[i + 1])]
        of_states = slice(first := len(hidden) + len(part.angles), first + len(states))
        chance_error = found.mean_error[:, of_states].max(axis=1, initial=0)
        error = np.maximum(share(found.log_error, found.log_mass), chance_error)
        error[impossible[rows]] = 0
        _check_converged(part, rows if row_of_case is None else row_of_case[rows], error)
        mean[rows[:, None], hidden], sd[rows[:, None], hidden] = _moments(part, found)
        chances[rows[:, None], states] = np.minimum(found.mean[:, of_states], 1)
        logs[rows] += np.nan if model.is_flat[hidden].any() else found.log_mass
    answers = np.hstack([mean[:, :n_own], sd[:, :n_own], chances[:, : offsets[n_own]]])
    answers[impossible], logs[impossible] = 0, -np.inf
    return answers, logs


def _moments(part: Part, found: Estimates) -> Floats:
    """The means and the sds, with NaN for any that did not converge."""
    mean_error, variance_error = found.relative(found.mean_error, found.variance_error)
    has_mean = mean_error < _TOLERANCE
    has_sd = has_mean & (variance_error < _TOLERANCE)
    mean, sd = both = np.where([has_mean, has_sd], [found.mean, np.sqrt(found.variance)], np.nan)
    for sine, k in enumerate(part.angles, len(part.hidden)):
        both[:, :, k] = from_resultant(mean[:, k], mean[:, sine], sd[:, k] ** 2 + sd[:, sine] ** 2)
    return both[:, :, : len(part.hidden)]


def tabulated(model: Network, index: pd.Index, answers: Floats, logs: Floats) -> Posterior:
    """From the arrays that ``solve`` gives."""
    n = (answers.shape[1] - len(states := model.state_columns)) // 2
    table = pd.DataFrame(answers[:, 2 * n :].clip(max=1), index, states) if len(states) else None
    mean, sd = (pd.DataFrame(answers[:, k : k + n], index, model.columns[:n]) for k in (0, n))
    mean, sd = numeric_moments(mean, sd, table)
    if (gaps := sd.isna().to_numpy()).any():
        row = int(gaps.any(axis=1).argmax())
        warnings.warn(
            f"row {row + 1}: the mean or sd of {listing(sd.columns[gaps[row]])} does not "
            "exist, or converges too slowly to compute, and is given as NaN; "
            "give more evidence, or a prior with lighter tails",
            SynapriorWarning,
            stacklevel=4,
        )
    return Posterior(mean, sd, table, pd.Series(logs, index, name="log_evidence"))


def _with_equations(evidence: Evidence) -> tuple[Floats, Mask]:
    """The values with those that equations fix, which then tie no hidden variables together."""
    model, values = evidence.model, evidence.values.copy()
    for i in model.order:
        if model.is_exact[i]:
            known = ~np.isnan(values[:, list(model.parents[i])]).any(axis=1)
            given = {model.names[p]: values[known, p] for p in model.parents[i]}
            found = evaluate(model.equations[i].arguments[0], given)
            values[known, i] = np.where(np.isfinite(found), found, np.nan)
    return values, np.isnan(evidence.values) & ~np.isnan(values)


def _planned(evidence: Evidence, known: Mask, computed: Mask) -> list[tuple[Array, Integrand]]:
    unscored = evidence.intervened | computed
    return [
        (rows, prepared(part))
        for rows in rows_of_each(distinct(np.hstack([known, unscored]))[0])
        for part in parts(evidence.model, known[rows[0]], unscored[rows[0]])
    ]


def _is_impossible(part: Part, found: Estimates) -> Mask:
    is_bounded = any(part.model.equations[i].support == "interval" for i in part.having("observed"))
    return ~(found.log_mass > (OUTSIDE / 2 if is_bounded else -np.inf))


def _check_converged(part: Part, rows: Array, error: Array) -> None:
    integrated = listing(part.model.names[i] for i in part.having("integrated") or part.hidden)
    if (wrong := ~(error < _TOLERANCE)).any():
        raise ComputationError(
            f"row {rows[wrong.argmax()] + 1}: the quadrature over {integrated} did not converge "
            f"(estimated error {min(error[wrong.argmax()], 1):.1g}, limit {_TOLERANCE:g}); "
            f"check that the posterior is proper, or {USE_SAMPLE}"
        )
