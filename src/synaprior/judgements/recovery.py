"""Whether a design can recover the parameters, and the account, that made its answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.analysis import Analysis, Options
from synaprior.judgements.answer_model import AnswerModel
from synaprior.judgements.catalogue import by_name, outline
from synaprior.judgements.fit import RELIABLE, JudgementFit, bic_by_unit, plausible_values
from synaprior.judgements.scales import Scales
from synaprior.support.checks import Floats, Seed, warn
from synaprior.support.names import NameIndex, listing
from synaprior.support.parallel import check_jobs, parallel_map

_USUAL_NOISE = 0.15
_Simulated = tuple[dict[str, Floats], Analysis]  # The true values, and the answers that they give.


def recover_parameters(
    design: pd.DataFrame,
    account: str | Account = "decay",
    *,
    response: str | None = None,
    pooling: bool | None = None,
    noise: float | None = None,
    by: str = "participant",
    columns: Mapping[str, str] | None = None,
    scales: Scales | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Simulate known values on a design and fit them again: a row per unit and parameter.

    The true values come from a fit to the design's answers, or with none, are drawn about the
    starting values. ``noise`` replaces the sd of normal noise. If no ``response`` is named, it is
    0.15 by default, and an account whose parameters all lie between 0 and 1 draws them uniformly.

    A parameter that is recovered with a correlation below 0.8 is named in a warning.
    """
    options = Options(response, pooling, by, columns, scales, rng)
    simulate = _simulator(design, [account], noise, options)
    truth, simulated = simulate(account, np.random.default_rng(rng))
    fit = JudgementFit.to(simulated, account)
    true = pd.DataFrame(truth, simulated.units)
    index = pd.MultiIndex.from_product([true.index, true.columns], names=[by, "parameter"])
    both = {"true": true, "recovered": fit.parameters[true.columns]}
    if len(true) > 2:
        fixed = compress(fit._account.parameters, fit._account.is_fixed)
        numbers = true.select_dtypes("number").drop(columns=list(fixed), errors="ignore")
        with np.errstate(all="ignore"):
            correlations = numbers.corrwith(both["recovered"][numbers.columns])
        if len(poor := numbers.columns[~(correlations >= RELIABLE)]):
            names = listing(poor, 20)
            warn(f"{fit.name}: this design does not identify {names} (r is below {RELIABLE})")
    return pd.DataFrame({k: v.to_numpy().ravel() for k, v in both.items()}, index).reset_index()


def recover_accounts(
    design: pd.DataFrame,
    accounts: Sequence[str | Account] = ("bayes", "decay", "grether", "additive", "neural"),
    *,
    response: str | None = None,
    pooling: bool | None = None,
    noise: float | None = None,
    by: str = "participant",
    columns: Mapping[str, str] | None = None,
    scales: Scales | None = None,
    rng: Seed = 0,
    n_jobs: int | None = 1,
) -> pd.DataFrame:
    """For the answers that each account (row) makes, the share of units that BIC gives to each.

    Accounts that tie for a unit share it. The answers are made as in ``recover_parameters``. BIC
    judges each unit by itself, so by default none is pooled.
    """
    check_jobs(n_jobs)
    named = by_name(accounts)
    names, accounts = pd.Index(list(named)), list(named.values())
    options = Options(response, pooling, by, columns, scales, rng)
    simulate = _simulator(design, accounts, noise, options)
    streams = np.random.default_rng(rng).spawn(len(accounts))
    made = [simulate(account, own)[1] for account, own in zip(accounts, streams, strict=True)]
    made = [replace(each, pooling=each.pooling and bool(pooling)) for each in made]
    tasks = [(analysis, account) for analysis in made for account in accounts]
    scores = np.array(parallel_map(_bics, tasks, n_jobs, "recovering accounts"))
    scores = scores.reshape(len(accounts), len(accounts), -1)
    wins = scores < scores.min(axis=1, keepdims=True) + 1e-3
    shares = (wins / wins.sum(axis=1, keepdims=True)).mean(axis=2)
    return pd.DataFrame(shares, names.rename("simulated"), names)


def _bics(analysis: Analysis, account: str | Account) -> Floats:
    return bic_by_unit(JudgementFit.to(analysis, account)).to_numpy()


def _simulator(
    design: pd.DataFrame, accounts: Sequence[str | Account], noise: float | None, options: Options
) -> Callable[[str | Account, np.random.Generator], _Simulated]:
    """Check a design once, and give the function that simulates any of these accounts on it."""
    if not isinstance(design, pd.DataFrame):
        raise InputError(f"design is a {type(design).__name__}; give a DataFrame of trials")
    name, is_uniform = (options.columns or {}).get("response", "response"), options.response is None
    is_answered = NameIndex(design.columns, "the design").get(name) is not None
    if not is_answered:
        is_estimate = any(outline(each).has_own_likelihood for each in by_name(accounts).values())
        # A made-up estimate might set the account's units.
        design = design.assign(**{name: np.nan if is_estimate else 1.0})
        options = options._replace(response=options.response or (None if is_estimate else "normal"))
    analysis = Analysis.of(design, accounts, options)
    if noise is None and is_uniform and analysis.response == "normal":
        noise = _USUAL_NOISE

    def simulate(account: str | Account, rng: np.random.Generator) -> _Simulated:
        model, n_units = analysis.model(account), len(analysis.units)
        if is_answered:
            values = plausible_values(JudgementFit.to(analysis, account), rng)
        else:
            values = _drawn(model, n_units, rng)
        _, low, high = model.account.limits()
        if (
            is_uniform
            and analysis.response != "estimate"
            and (low >= 0).all()
            and (high <= 1).all()
        ):
            values[:, : model.n_own] = model.working(rng.uniform(low, high, (n_units, model.n_own)))
        answers = model.draw(analysis.trials(), model.with_noise(values, noise), rng)
        truth = model.account.describe(model.natural(values))
        return truth, replace(analysis, table=analysis.table.assign(**answers))

    return simulate


def _drawn(model: AnswerModel, n_units: int, rng: np.random.Generator) -> Floats:
    """People who differ in the account's parameters, and answer alike."""
    (start, low, high), own = model.limits, slice(model.n_own)
    values, reach = np.tile(start, (n_units, 1)), model.spreads
    least, most = np.maximum(low, start - reach)[own], np.minimum(high, start + reach)[own]
    values[:, own] = rng.uniform(least, most, (n_units, model.n_own))
    if model.account.is_chosen:
        values[:, own] = rng.choice([start[own], *model.account.kinds], n_units)
    return values
