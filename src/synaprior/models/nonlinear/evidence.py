"""Cases of a nonlinear network, turned from names into numbers and held to each support."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.models.cases import Cases
from synaprior.models.evidence import Given, read_cases
from synaprior.models.gaussian.sensors import EvidenceSd
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import Expression, evaluate, variable, variables_in
from synaprior.models.nonlinear.network import NonlinearNetwork
from synaprior.support.checks import Floats, Mask
from synaprior.support.circular import wrapped
from synaprior.support.names import listing


@dataclass(frozen=True, eq=False)
class Evidence:
    """``values`` is [case, variable]: NaN if unknown, and a state's number where there are states.

    It includes the values that ``intervened`` marks.
    """

    model: NonlinearNetwork
    index: pd.Index
    values: Floats
    intervened: Mask
    n_own: int | None = None  # The caller's own variables come first, and any sensors after.


def prepare_evidence(
    model: NonlinearNetwork, cases: Cases, do: Cases = None, evidence_sd: EvidenceSd = None
) -> Evidence:
    """Check cases and interventions against a model."""
    given, n_own = read_cases(model, cases, do, evidence_sd), len(model.names)
    model, values = _with_sensors(model, given)
    if model.is_angle.any():
        values = wrapped(values, model.is_angle)
    intervened = np.pad(given.intervened, [(0, 0), (0, len(model.names) - n_own)])
    for i in np.flatnonzero(~np.isnan(values).all(axis=0)):
        _check_support(model, int(i), values, intervened[:, i])
    for k, equation in enumerate(model.equations):
        if equation.family == "binomial":
            _trials(model, k, values)  # Even if its count is hidden.
    return Evidence(model, given.labels, values, intervened, n_own)


def _with_sensors(model: NonlinearNetwork, given: Given) -> tuple[NonlinearNetwork, Floats]:
    """A reading is exact evidence about a noisy child, whose log sd is observed too.

    An angle's is von Mises, with a concentration of 1/sd^2.
    """
    if not len(given.measured):
        return model, given.values
    names, equations, columns = list(model.names), list(model.equations), [given.values]
    for k, i in enumerate(given.measured):
        name, noise = model.names[i], given.noise[:, k]
        names += [f"{name} (log sd)", f"{name} (as measured)"]
        family, power = ("von_mises", -2) if model.is_angle[i] else ("normal", 1)
        spread = Expression("exp", (power * variable(names[-2]),))
        equations += [Equation("flat"), Equation(family, (variable(name), spread))]
        columns += [np.log(np.where(noise > 0, noise, 1)) / 2, given.readings[:, k]]
    return NonlinearNetwork(tuple(names), tuple(equations)), np.column_stack(columns)


def _trials(model: NonlinearNetwork, i: int, values: Floats) -> Floats:
    """A binomial's n in each case, or NaN where that depends on what is hidden."""
    n, found = model.equations[i].arguments[0], np.full(len(values), np.nan)
    sources = [model.index.find(name) for name in variables_in(n)]
    known = ~np.isnan(values[:, sources]).any(axis=1)
    found[known] = evaluate(n, {model.names[k]: values[known, k] for k in sources})
    if (wrong := (found < 0) | (abs(found - found.round()) > 1e-9)).any():
        raise InputError(
            f"row {wrong.argmax() + 1}: the n of '{model.names[i]}' is {found[wrong][0]:.12g}; "
            "give a whole number of trials"
        )
    return found.round()


def _check_support(model: NonlinearNetwork, i: int, values: Floats, is_set: Mask) -> None:
    name, equation, x = model.names[i], model.equations[i], values[:, i]
    if equation.family == "equals":
        parents = listing(model.names[p] for p in model.parents[i]) or "another variable"
        raise InputError(
            f"row {np.argmax(~np.isnan(x)) + 1}: '{name}' is defined with no noise, so it cannot "
            f"be observed or set; give {parents} instead, or write {name} ~ normal(..., sd)"
        )
    support, (low, high) = equation.support, model.supports[name]
    lows, highs = np.full(len(x), low), np.full(len(x), high)
    if support == "interval":
        known = ~is_set & ~np.isnan(values[:, list(model.parents[i])]).any(axis=1)
        given = {model.names[p]: values[known, p] for p in model.parents[i]}
        lows[known], highs[known] = equation.arguments_at(given)
    elif equation.family == "binomial":
        highs[~is_set] = np.fmin(high, _trials(model, i, values))[~is_set]
    wrong = (x < lows) | (x > highs) | ((x % 1 > 0) & (support == "count"))
    ranges, is_open = [model.bounds(arg) for arg in equation.arguments], False
    for k, end in enumerate((low, high) if support in ("positive", "unit") else ()):
        if not equation.distribution.can_be_at(k, *ranges):
            wrong, is_open = wrong | ((x == end) & ~is_set), is_open or not k
    if wrong.any():
        row = int(wrong.argmax())
        allowed = {
            "count": "a whole number of 0 or more"
            + f", up to {highs[row]:g}" * bool(highs[row] < np.inf),
            "positive": "a number above 0" if is_open else "a number of 0 or more",
            "unit": "a number above 0 and below 1",
        }.get(support, f"a number from {lows[row]:g} to {highs[row]:g}")
        raise InputError(
            f"{'do: ' if is_set[row] else ''}row {row + 1}: '{name}' is {x[row]:.12g}, outside "
            f"the support of its {equation.family} distribution; give {allowed}, or leave it blank"
        )
