"""Whether a design can recover the parameters, and the account, that made its answers."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.fitting import by_name, fit_rows, modules_for, noisy, resolve
from synaprior.judgements.neural import JudgementModules
from synaprior.judgements.trials import Trials, column_names, units_of, usable
from synaprior.support.checks import Seed, check_number
from synaprior.support.names import NameIndex
from synaprior.support.parallel import check_jobs, parallel_map


def recover_parameters(
    design: pd.DataFrame,
    account: str | Account = "decay",
    *,
    noise: float = 0.15,
    by: str = "participant",
    columns: Mapping[str, str] | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Simulate known values on a design and fit them again: a row per unit and parameter.

    An account whose parameters all lie between 0 and 1 draws them uniformly, and needs no
    answers in the design. Others take their values from a fit to the answers.
    """
    check_number("noise", noise)
    rows, modules = _rows(design, columns, by), modules_for([account], rng)
    truth, simulated = _simulate(rows, account, by, modules, noise, np.random.default_rng(rng))
    fit = fit_rows(simulated, account, by, modules)
    true = pd.DataFrame(resolve(account, modules, rows).describe(truth), fit.parameters.index)
    index = pd.MultiIndex.from_product([true.index, true.columns], names=[by, "parameter"])
    both = {"true": true, "recovered": fit.parameters[true.columns]}
    return pd.DataFrame({k: v.to_numpy().ravel() for k, v in both.items()}, index).reset_index()


def recover_accounts(
    design: pd.DataFrame,
    accounts: Sequence[str | Account] = ("bayes", "decay", "grether", "additive", "neural"),
    *,
    noise: float = 0.15,
    by: str = "participant",
    columns: Mapping[str, str] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = 1,
) -> pd.DataFrame:
    """For the answers that each account (row) makes, the share of units that BIC gives to each.

    Accounts that tie for a unit share it.
    """
    check_number("noise", noise)
    check_jobs(n_jobs)
    named = by_name(accounts)
    names, accounts = pd.Index(list(named)), list(named.values())
    rows, modules = _rows(design, columns, by), modules_for(accounts, rng)
    streams = np.random.default_rng(rng).spawn(len(accounts))
    made = [
        _simulate(rows, a, by, modules, noise, own)[1]
        for a, own in zip(accounts, streams, strict=True)
    ]
    tasks = [(simulated, account, by, modules) for simulated in made for account in accounts]
    scores = np.array(parallel_map(_bic_by_unit, tasks, n_jobs, "recovering accounts"))
    scores = scores.reshape(len(accounts), len(accounts), -1)
    wins = scores < scores.min(axis=1, keepdims=True) + 1e-3
    shares = (wins / wins.sum(axis=1, keepdims=True)).mean(axis=2)
    return pd.DataFrame(shares, names.rename("simulated"), names)


def _rows(design: pd.DataFrame, columns: Mapping[str, str] | None, by: str) -> pd.DataFrame:
    response = column_names(columns)["response"]
    if NameIndex(design.columns, "the design").get(response) is not None:
        return usable(design, columns, by)[0]
    return usable(design.assign(**{response: 0.5}), columns, by)[0].drop(columns="response")


def _simulate(
    rows: pd.DataFrame,
    account: str | Account,
    by: str,
    modules: JudgementModules | None,
    noise: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, pd.DataFrame]:
    unit, labels = units_of(rows, by)
    trials, model = Trials.of(rows, unit, len(labels)), resolve(account, modules, rows)
    if all(low >= 0 and high <= 1 for _, low, high in model.parameters.values()):
        _, low, high = np.reshape(list(model.parameters.values()), (-1, 3)).T
        truth = rng.uniform(low, high, (len(labels), len(low)))
    elif "response" in rows:
        truth = model.fit(trials)[0]
    else:
        raise InputError(f"'{model.name}' takes its true values from a fit; give pilot responses")
    return truth, rows.assign(response=noisy(model.predict(trials, truth), noise, rng))


def _bic_by_unit(
    rows: pd.DataFrame, account: str | Account, by: str, modules: JudgementModules | None
) -> np.ndarray:
    fit = fit_rows(rows, account, by, modules)
    table = fit.parameters
    return (fit.n_parameters * np.log(table["n_trials"]) - 2 * table["log_likelihood"]).to_numpy()
