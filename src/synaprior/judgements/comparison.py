"""Comparing accounts on the same folds."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from synaprior._checks import Array, Seed, check_count
from synaprior._parallel import parallel_map
from synaprior.errors import InputError, SynapriorWarning
from synaprior.judgements.account import Account
from synaprior.judgements.fitting import ACCOUNTS, fit_rows, modules_for, resolve
from synaprior.judgements.neural import JudgementModules
from synaprior.judgements.trials import Trials, units_of, usable

_SAME_RMSE = 1e-6


def compare_accounts(
    table: pd.DataFrame,
    accounts: Sequence[str | Account] = ACCOUNTS,
    *,
    by: str = "participant",
    columns: Mapping[str, str] | None = None,
    folds: int = 10,
    rng: Seed = 0,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """A row per account, best first, by cross-validation with whole problems held out.

    ``rmse`` is the mean over people of their held-out RMSE. ``behind_best`` is the gap to the
    best account and ``margin`` its paired 95% margin; ``verdict`` says when the two cannot be
    told apart. ``bic`` comes from a fit to all the rows.
    """
    check_count("folds", folds, 2)
    rows, left_out = usable(table, columns, by)
    for note in left_out:
        warnings.warn(note, SynapriorWarning, stacklevel=2)
    modules = modules_for(accounts, rng)
    problem, problems = pd.factorize(rows["problem"])
    if len(problems) < 2 or not accounts:
        raise InputError("cross-validation needs an account and at least two different problems")
    fold = (np.random.default_rng(rng).permutation(len(problems)) % folds)[problem]
    parts = [*np.unique(fold), None]
    tasks = [(rows, account, by, modules, fold, part) for account in accounts for part in parts]
    results = iter(parallel_map(_fit_part, tasks, n_jobs, "cross-validating"))

    person = units_of(rows, "participant")[0]
    # With one person, the folds are the only replicates that there are.
    replicate = person if person.max() > 0 else fold
    summary, spread = {}, {}
    for account in accounts:
        predicted = np.empty(len(rows))
        for part in parts[:-1]:
            predicted[fold == part] = next(results)
        squared = pd.Series((predicted - rows["response"].to_numpy()) ** 2)
        name = account if isinstance(account, str) else account.name
        summary[name] = [np.sqrt(squared.groupby(person).mean()).mean(), *next(results)]
        spread[name] = np.sqrt(squared.groupby(replicate).mean())
    scores = pd.DataFrame(summary, ["rmse", "bic", "parameters"]).T.sort_values(
        "rmse", kind="stable"
    )
    gaps = pd.DataFrame(spread).sub(spread[scores.index[0]], axis=0)
    scores["behind_best"] = scores["rmse"] - scores["rmse"].iloc[0]
    scores["margin"] = stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem()
    clear = scores["behind_best"] > scores["margin"] + _SAME_RMSE
    scores["verdict"] = np.where(clear, "worse", f"cannot be told apart from {scores.index[0]}")
    scores.loc[scores.index[0], "verdict"] = "best"
    return scores.rename_axis("account")


def _fit_part(
    rows: pd.DataFrame,
    account: str | Account,
    by: str,
    modules: JudgementModules | None,
    fold: Array,
    part: int | None,
) -> Array:
    """Predictions for one held-out fold, or with none held out the BIC and mean parameters."""
    if part is None:
        fit = fit_rows(rows, account, by, modules)
        return np.array([fit.bic, fit.n_parameters.mean()])
    unit, labels = units_of(rows, by)
    trials, model = Trials.of(rows, unit, len(labels)), resolve(account, modules, rows)
    return model.predict(trials.take(fold == part), model.fit(trials.take(fold != part))[0])
