"""Whether groups of people, or conditions, differ in an account's parameters."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.analysis import Analysis, Options
from synaprior.judgements.catalogue import outline
from synaprior.judgements.fit import JudgementFit
from synaprior.judgements.hierarchy import estimate
from synaprior.judgements.population import times
from synaprior.judgements.scales import Scales
from synaprior.support.checks import Indices, Seed, check_number

_MOST_GROUPS = 50
_COLUMNS = ["parameter", "first", "second", "difference", "low", "high", "p", "n_first", "n_second"]


def compare_groups(
    table: pd.DataFrame,
    account: str | Account = "decay",
    *,
    group: str = "condition",
    response: str | None = None,
    pooling: bool | None = None,
    level: float = 0.95,
    columns: Mapping[str, str] | None = None,
    scales: Scales | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """For each parameter and pair of groups, the first's mean less the second's, with an interval.

    Each person is fitted within each group that they are in, and pooled within that group alone.
    The interval is Welch's over people, and is paired as far as the groups share them.
    """
    check_number("level", level, 0, 1, positive=True)
    names = dict(columns or {}) | ({"condition": group} if group != "condition" else {})
    if "condition" in outline(account).reads:
        raise InputError("the account reads 'condition', which names the groups here; rename it")
    pooling = True if pooling is None else pooling
    options = Options(response, pooling, "condition", names, scales, rng)
    analysis = Analysis.of(table, [account], options)
    analysis.warn_of_rows_left_out()
    rows = analysis.table
    if "participant" not in rows:
        raise InputError("the intervals are over people; give a participant column")
    if not 2 <= rows["condition"].nunique() <= _MOST_GROUPS:
        raise InputError(
            f"'{group}' has {rows['condition'].nunique():,} values; "
            f"give a column with 2 to {_MOST_GROUPS} groups"
        )
    cell, cells = pd.MultiIndex.from_frame(rows[["condition", "participant"]]).factorize()
    analysis = replace(analysis, table=rows.assign(condition=cell))
    account = analysis.model(account).account
    if analysis.pooling and not account.is_chosen:
        own = _unshrunk(analysis, account, pd.factorize(cells.get_level_values(0))[0])
    else:
        fit = JudgementFit.to(analysis, account)
        own = fit.parameters[list(account.parameters)].select_dtypes("number")
    found = [
        (name, first, second, *_contrast(values[first].dropna(), values[second].dropna(), level))
        for name, values in own.set_axis(cells).items()
        for first, second in combinations(cells.unique(0), 2)
    ]
    return pd.DataFrame(found, columns=_COLUMNS)


def _unshrunk(analysis: Analysis, account: Account, groups: Indices) -> pd.DataFrame:
    """A row per person and group, whose mean and spread give the group's mean and its error.

    Pooled values vary too little for that, and those of people fitted alone are biased when trials
    are few. So each value is moved as far from its group's centre as it draws that centre.
    """
    model, trials = analysis.model(account), analysis.trials()
    scored, answered = analysis.scored, analysis.answered
    found = estimate(model, trials, scored, True, groups)
    values, population = found.by_unit()[0], found.population
    model.check_answers(trials, scored, values)
    pulls = pd.DataFrame(found.weights[:, None] * found.pulls).groupby(found.unit).sum().to_numpy()
    moves = times(population.centre_covariances[groups], pulls)
    apart = (
        population.centres[groups] + np.bincount(groups, answered)[groups, None] * moves - values
    )
    natural = model.natural(values)
    own = natural + apart[:, : model.n_own] * np.where(model.is_logged, natural, 1)
    by_group = replace(trials, unit=groups[trials.unit], n_units=groups.max() + 1)
    known = model.identified(by_group, scored)[groups] & answered[:, None]
    return pd.DataFrame(np.where(known, own, np.nan), columns=list(account.parameters))


def _contrast(first: pd.Series, second: pd.Series, level: float) -> tuple[float, ...]:
    sizes, both = np.array([len(first), len(second)]), first.index.intersection(second.index)
    difference = first.mean() - second.mean()
    if sizes.min() < 2:
        return difference, np.nan, np.nan, np.nan, *sizes
    parts = np.array([first.var(), second.var()]) / sizes
    shared = 2 * len(both) * first[both].cov(second[both]) / sizes.prod() if len(both) > 1 else 0
    error = np.sqrt(max(parts.sum() - shared, 0))
    with np.errstate(all="ignore"):
        freedom = (
            sizes.min() - 1 if len(both) > 1 else parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
        )
        p = 2 * stats.t.sf(abs(difference) / error, freedom)
    reach = stats.t.ppf((1 + level) / 2, freedom) * error
    return difference, difference - reach, difference + reach, p, *sizes
