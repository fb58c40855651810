"""Comparing accounts by held-out log likelihood, each network beside its control."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtri

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.analysis import Analysis, Options
from synaprior.judgements.answer_model import AnswerModel
from synaprior.judgements.catalogue import ACCOUNTS, by_name
from synaprior.judgements.fit import JudgementFit
from synaprior.judgements.hierarchy import Posterior, estimate
from synaprior.judgements.population import times
from synaprior.judgements.scales import Scales
from synaprior.judgements.trials import Trials, units_of
from synaprior.support.checks import Floats, Indices, Mask, Seed, check_count, warn
from synaprior.support.names import listing
from synaprior.support.parallel import check_jobs, parallel_map

SAME = 1e-3  # In nats an answer. A network's own error moves its score by less.
_WORTH_WORKERS = 50_000  # Rows times accounts.


def compare_accounts(
    table: pd.DataFrame,
    accounts: Sequence[str | Account] = ACCOUNTS,
    *,
    response: str | None = None,
    pooling: bool | None = None,
    by: str = "participant",
    columns: Mapping[str, str] | None = None,
    scales: Scales | None = None,
    folds: int | None = None,
    rng: Seed = 0,
    n_jobs: int | str | None = "auto",
) -> pd.DataFrame:
    """A row per account, best first, by cross-validation with whole problems held out.

    Every account gets the same response model, pooling and folds, of which there are 5 by default.
    ``log_likelihood`` is the mean over people of their held-out log likelihood an answer, with
    their parameters integrated out, and ``rmse`` the mean of their held-out RMSE. ``behind_best``
    is the gap to the best account, and ``margin`` its paired 95% margin, which allows for the
    number of accounts. ``verdict`` says when the two cannot be told apart. ``bic`` and
    ``parameters``, the number in use a person, come from a fit to all the rows.

    Each network's ``control``, which has its freedom and no network, joins in. ``over_control`` is
    what the network adds, and ``control_margin`` the paired 95% margin of that.

    ``accounts`` holds names or ``Account`` objects. ``n_jobs="auto"`` takes every core for a large
    comparison. The other arguments are as in ``fit_judgements``.
    """
    folds = 5 if folds is None else folds
    check_count("folds", folds, 2)
    check_jobs(None if n_jobs == "auto" else n_jobs)
    analysis = Analysis.of(table, accounts, Options(response, pooling, by, columns, scales, rng))
    named = {name: analysis.model(each).account for name, each in by_name(accounts).items()}
    controls = {
        name: named.setdefault(account.control.name, account.control).name
        for name, account in list(named.items())
        if account.control
    }
    analysis.warn_of_rows_left_out()
    rows, scored, fold = analysis.table, analysis.scored, _folds_of(analysis.table, folds, rng)
    parts = np.unique(fold[scored])
    if len(parts) < 2:
        raise InputError("cross-validation needs answers to at least two different problems")
    is_slow = any(account.warms_up or account.memory for account in named.values())
    is_large = is_slow or len(rows) * len(named) > _WORTH_WORKERS
    jobs: Any = (-1 if is_large else 1) if n_jobs == "auto" else n_jobs
    masks = [None, *(fold == part for part in parts)]
    # An account that starts from its control's fit follows it, so that it is made only once.
    follows = {
        k: v for k, v in controls.items() if named[k].warms_up and named[v] is named[k].control
    }
    families = [
        [follows[k], k] if k in follows else [k] for k in named if k not in follows.values()
    ]
    tasks = [(analysis, [named[k] for k in own], mask) for own in families for mask in masks]
    done = iter(parallel_map(_fit_family, tasks, jobs, "cross-validating"))
    results: dict[str, Any] = {}
    for own in families:
        results |= dict(zip(own, zip(*islice(done, len(masks)), strict=True), strict=True))

    person = units_of(rows, "participant")[0][scored]
    replicate = person if np.ptp(person) else fold[scored]  # One person has only the folds.
    logs, summary, guesses, influences = {}, {}, {}, {}
    for name in named:
        ((bic, used), influences[name]), *by_part = results[name]
        held_out = np.zeros((3, len(rows)))
        for part, (found, influence) in zip(parts, by_part, strict=True):
            held_out[:, scored & (fold == part)] = found
            influences[name] += influence
        logs[name], squared, guesses[name] = held_out[:, scored]
        rmse = np.sqrt(pd.Series(squared).groupby(person).mean()).mean()
        summary[name] = pd.Series(logs[name]).groupby(replicate).mean().mean(), rmse, used, bic
    if counts := [f"{k} ({v.sum():,.0f} of {len(v):,})" for k, v in guesses.items() if v.any()]:
        warn(
            f"held-out answers for {listing(counts, 20)} turn on parameters that the other "
            "problems leave open, and cannot make an account worse; add problems"
        )
    scores = pd.DataFrame(summary, ["log_likelihood", "rmse", "parameters", "bic"]).T
    held = pd.DataFrame(logs, replicate), pd.DataFrame(guesses, replicate) > 0
    return _judged(scores, *held, pd.DataFrame(influences), controls)


def margin_of(gaps: pd.DataFrame, n_contrasts: int = 1) -> pd.Series:
    """Half the paired 95% interval of each column's mean.

    With many contrasts it is wider, so that chance passes any of them at most one time in twenty.
    """
    return stats.t.isf(0.05 / max(n_contrasts, 2), len(gaps) - 1) * gaps.sem()


def _folds_of(rows: pd.DataFrame, n_folds: int, rng: Seed) -> Indices:
    """Each row's fold. A problem is held out for everyone at once."""
    problem, problems = pd.factorize(rows["problem"])
    return (np.random.default_rng(rng).permutation(len(problems)) % n_folds)[problem]


def _judged(
    scores: pd.DataFrame,
    logs: pd.DataFrame,
    guesses: pd.DataFrame,
    influences: pd.DataFrame,
    controls: Mapping[str, str],
) -> pd.DataFrame:
    """``logs`` and ``guesses`` have a column per account and a row per answer, named by its person.

    ``influences`` is what each person does to everyone's score, through the population. With few
    problems that is much of the error, since a held-out one then finds everyone wrong together.
    """
    ranks = scores["log_likelihood"] - SAME * scores.index.isin(controls.values())
    scores = scores.loc[ranks.sort_values(ascending=False, kind="stable").index]
    best, means = scores.index[0], logs.groupby(level=0).mean()
    parts = means + influences.reindex(means.index, fill_value=0)
    scores["behind_best"] = (means[best].mean() - means.mean()).clip(lower=0)
    scores["margin"] = margin_of(parts.rsub(parts[best], axis=0), len(scores) - 1)
    # A guess at what the other problems leave open is no evidence against an account.
    fair = logs.rsub(logs[best].to_numpy(), axis=0).mask(guesses, 0).groupby(level=0).mean().mean()
    is_worse = np.minimum(scores["behind_best"], fair[scores.index]) > scores["margin"] + SAME
    told = np.where(is_worse, "worse", f"cannot be told apart from {best}")
    scores["verdict"] = ["best", *told[1:]]
    scores["bic"] = scores.pop("bic")
    gains, spread = (
        t[list(controls)] - t[list(controls.values())].to_numpy() for t in (means, parts)
    )
    scores["control"] = pd.Series(controls, dtype=object)
    scores["over_control"], scores["control_margin"] = gains.mean(), margin_of(spread)
    return scores.rename_axis("account")


def _fit_family(analysis: Analysis, family: list[Account], held_out: Mask | None) -> list[Any]:
    seen = analysis.scored if held_out is None else analysis.scored & ~held_out
    posterior, found = None, []
    for account in family:
        model, trials = analysis.model(account), analysis.trials()
        posterior = estimate(model, trials, seen, analysis.pooling, warm=posterior)
        found.append(_scored(analysis, account, posterior, held_out))
    return found


def _scored(
    analysis: Analysis, account: Account, posterior: Posterior, held_out: Mask | None
) -> tuple[Floats, Any]:
    """Each held-out answer's log likelihood and squared error, and whether it is a guess; and each
    person's influence on the score. With none held out, the BIC and the mean number of parameters.
    """
    if held_out is None:
        fit = JudgementFit.to(analysis, account, posterior)
        return np.array([fit.bic, fit.n_parameters.mean()]), 0.0
    model, trials, scored = analysis.model(account), analysis.trials(), analysis.scored
    seen, asked = scored & ~held_out, scored & held_out
    shares = asked / trials.totals(1.0 * scored).clip(1)[trials.unit]
    guessed = analysis.guessed(account.control or account, seen, trials)[asked]
    if not account.memory:
        trials, shares, asked = trials.take(asked), shares[asked], asked[asked]
    logs, predicted, slopes = _predictive(model, trials, posterior, shares)
    misses = model.misses(trials, predicted)
    found = np.array([logs[asked], misses[asked] ** 2, guessed])
    is_shared = analysis.pooling and analysis.by == "participant"
    return found, posterior.influences(slopes) * is_shared


def _predictive(
    model: AnswerModel, trials: Trials, posterior: Posterior, shares: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each answer's log likelihood and its prediction, averaged over the unit's posterior; and by
    each try's values, the slopes of the sum of those ``shares`` of the log likelihoods.

    A few trials leave a person's values in doubt, and a score at the best of them would punish an
    account for each parameter that it has.
    """
    kept = posterior.weights > 1e-4
    tried, rows = trials.side_by_side(posterior.unit[kept], posterior.start[kept])
    variances, axes = np.linalg.eigh(posterior.covariances[kept])
    roots = (axes * np.sqrt(variances.clip(0))[:, None]) @ axes.transpose(0, 2, 1)
    draws, logs, predicted = _even_normals(axes.shape[1], model.n_draws), [], []
    for draw in draws:
        values = (posterior.values[kept] + roots @ draw).clip(*model.limits[1:])
        answers = model.answers(tried, values)
        logs.append(model.log_likelihoods(tried, values, answers))
        if not model.account.has_own_likelihood:
            predicted.append(
                model.response.expected(tried, answers, values[:, model.n_own :])[:, 0]
            )
    predicted = predicted or [model.expected(tried, posterior.values[kept])[:, 0]]
    weights = posterior.weights[kept][tried.unit]
    weights /= np.bincount(rows, weights)[rows]
    parts = weights * np.exp(np.nan_to_num(logs)) / len(draws)
    chances = np.bincount(rows, parts.sum(axis=0)) + np.exp(model.response.least_log) + 1e-300
    slopes, by_draw = np.zeros(posterior.values.shape), (parts * (shares / chances)[rows]).T
    slopes[kept] = times(np.linalg.pinv(roots, 1e-6, hermitian=True), tried.totals(by_draw @ draws))
    return np.log(chances), np.bincount(rows, weights * np.mean(predicted, axis=0)), slopes


def _even_normals(n: int, n_draws: int) -> Floats:
    """[draw, n], in opposite pairs, with exactly a standard normal's covariance."""
    half = 2 ** int(np.ceil(np.log2(max(n_draws // 2, n + 1))))
    draws = ndtri(stats.qmc.Sobol(n, seed=0).random(half))
    draws = draws @ np.linalg.inv(np.linalg.cholesky(draws.T @ draws / half)).T
    return np.vstack([draws, -draws])
