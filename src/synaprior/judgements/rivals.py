"""The usual accounts of probability judgement. None of them uses a network."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from synaprior.judgements.account import Account
from synaprior.judgements.trials import Trials
from synaprior.support.checks import Array

_WEIGHT, _INTERCEPT = (1.0, -20.0, 20.0), (0.0, -20.0, 20.0)
_FREE = (0.0, -np.inf, np.inf)


def _bayes(prior: Array | float, trials: Trials) -> Array:
    joint = prior * trials.likelihood_h1
    return joint / (joint + (1 - prior) * trials.likelihood_h2)


RULES: dict[str, Callable[[Trials], Array]] = {
    "bayes": lambda trials: _bayes(trials.prior, trials),
    "likelihood_only": lambda trials: _bayes(0.5, trials),
    "prior_only": lambda trials: trials.prior,
    "hit_rate": lambda trials: trials.likelihood_h1,
    "joint": lambda trials: trials.prior * trials.likelihood_h1,
}


def _shrunk_prior(trials: Trials, weight: Array) -> Array:
    return _bayes(0.5 + weight * (trials.prior - 0.5), trials)


def _grether(
    trials: Trials, prior: Array, likelihood: Array, intercept: Array | float = 0
) -> Array:
    return _log_odds(trials, prior, likelihood, likelihood, intercept)


def _log_odds(
    trials: Trials,
    prior: Array,
    likelihood_h1: Array,
    likelihood_h2: Array,
    intercept: Array | float,
) -> Array:
    odds, first, second = trials.log_terms
    return expit(intercept + prior * odds + likelihood_h1 * first - likelihood_h2 * second)


def _additive(
    trials: Trials, intercept: Array, prior: Array, likelihood_h1: Array, likelihood_h2: Array
) -> Array:
    evidence = likelihood_h1 * trials.likelihood_h1 + likelihood_h2 * trials.likelihood_h2
    return intercept + prior * trials.prior + evidence


def _additive_normalised(
    trials: Trials, intercept: Array, prior: Array, likelihood: Array
) -> Array:
    return intercept + prior * trials.prior + likelihood * _bayes(0.5, trials)


def _all_rules(trials: Trials) -> Array:
    return np.array([rule(trials) for rule in RULES.values()])


def _one_rule(trials: Trials, rule: Array) -> Array:
    return _all_rules(trials)[rule.astype(int), np.arange(len(rule))]


class _BestRule(Account):
    """Each person follows whichever exact rule fits them best."""

    def fit(self, trials: Trials) -> tuple[Array, Array]:
        errors = trials.totals((_all_rules(trials) - trials.response).T ** 2)
        return errors.argmin(axis=1)[:, None] * 1.0, np.ones(trials.n_units)

    def identified(self, trials: Trials) -> tuple[Array, Array]:
        errors = np.sort(trials.totals((_all_rules(trials) - trials.response).T ** 2))
        return errors[:, [1]] - errors[:, [0]] > 1e-12, np.ones(trials.n_units)

    def describe(self, values: Array) -> dict[str, Array]:
        names = list(RULES)
        return {"rule": np.array([None if np.isnan(v) else names[int(v)] for v in values[:, 0]])}


_GRETHER = {"prior": _WEIGHT, "likelihood": _WEIGHT}
_SEPARATE = {"prior": _WEIGHT, "likelihood_h1": _WEIGHT, "likelihood_h2": _WEIGHT}
RIVALS = {
    account.name: account
    for account in [
        *(Account(name, rule) for name, rule in RULES.items()),
        _BestRule("best_rule", _one_rule, {"rule": (0, 0, len(RULES) - 1)}),
        Account("shrunk_prior", _shrunk_prior, {"weight": (1 - 1e-9, 0, 1 - 1e-9)}),
        Account("grether", _grether, _GRETHER),
        Account("grether_intercept", _grether, _GRETHER | {"intercept": _INTERCEPT}),
        Account("grether_separate", _log_odds, _SEPARATE | {"intercept": _INTERCEPT}),
        Account("additive", _additive, dict.fromkeys(["intercept", *_SEPARATE], _FREE)),
        Account(
            "additive_normalised",
            _additive_normalised,
            dict.fromkeys(["intercept", *_GRETHER], _FREE),
        ),
    ]
}
