"""People's estimates beside those that their fit simulates, arranged to be drawn."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.fit import JudgementFit
from synaprior.judgements.own_likelihood import wrapped
from synaprior.support.checks import Floats
from synaprior.support.names import listing

_SIMULATED_EACH = 12_000  # Trials a person, which make the lines smooth.
_MOST_LINES = 6


class Task(NamedTuple):
    """``rows`` has the columns person, line, x, y and replica, which is 0 for the real ones."""

    title: str
    x: str
    y: str  # "error" if the truth is known, "choice" for 1 or 0, or else the column's name.
    rows: pd.DataFrame
    is_simulated: bool  # If not, replica 1 holds the mean predictions.


def tasks_of(fit: JudgementFit, against: str | None, split: str | None) -> Iterator[Task]:
    """One for each query, set of cues that are present, and simulated column."""
    account, scored, table = fit._account, fit._analysis.scored, fit.table.reset_index(drop=True)
    kinds, truths = account.row_kinds(fit._trials), account.stimuli(fit._trials)
    _abscissa(table, against, "", [], []), _lines(table, split, [])  # Mistakes need not wait.
    replicas = _replicas(fit)
    outputs = list(replicas[0]) if replicas else ["response"]
    numbers = [k for k in table.select_dtypes("number") if k not in outputs]
    cues = [k for k in account.may_read if k in numbers]
    query = getattr(account, "query", "")
    asked = table[query] if query in account.reads and query not in numbers else query
    conditions = ["condition"] if "condition" in table and "condition" not in account.reads else []
    present = table[cues].notna()
    groups = present.assign(_kind=kinds, _query=asked)[scored].groupby(["_kind", "_query", *cues])
    for (kind, title, *_), group in groups:
        own, at = table.loc[group.index], group.index.to_numpy()
        shown = [k for k in cues if own[k].notna().all()]
        inputs = [k for k in account.reads if k not in outputs and own[k].nunique() > 1]
        name, x = _abscissa(own, against, title, shown, [k for k in inputs if k in numbers])
        x = fit._predicted[at] if x is None else wrapped(x) if kind == "angle" else x
        lines = _lines(own, split, [k for k in (*inputs, *conditions) if k != name])
        title += f" (shown: {listing(shown)})" if (present.nunique() > 1).any() else ""
        for column in outputs:
            if not pd.api.types.is_numeric_dtype(table[column]):
                continue
            drawn = [each[column] for each in replicas] or [fit._predicted]
            y = np.array([table[column], *drawn], float)[:, at]
            label = "choice" if kind == "choice" or np.isin(y[0], (0, 1)).all() else column
            if label == "response" and np.isfinite(truths[at]).all():
                label, y = "error", y - truths[at]
            rows = pd.DataFrame({"person": own.get("participant", "all"), "line": lines, "x": x})
            rows = pd.concat([rows] * len(y), keys=range(len(y)), names=["replica"]).reset_index(0)
            rows["y"] = (wrapped(y) if kind == "angle" else y).ravel()
            yield Task(title, name, label, rows.reset_index(drop=True), bool(replicas))


def _replicas(fit: JudgementFit) -> list[dict[str, Floats]]:
    account, rng = fit._account, np.random.default_rng(0)
    if account.log_likelihood is not None and account.simulate is None:
        return []
    # All in one call, since much of an account's work is the same for every trial.
    n = int(np.clip(_SIMULATED_EACH // fit._trials.counts.max(), 5, 30))
    copy, rows = np.divmod(np.arange(n * len(fit.table)), len(fit.table))
    trials = fit._trials.take(rows)
    drawn = fit._model.draw(replace(trials, extra={**trials.extra, "copy": copy}), fit.values, rng)
    return [{name: column[copy == k] for name, column in drawn.items()} for k in range(n)]


def _abscissa(
    rows: pd.DataFrame, against: str | None, query: str, cues: list[str], inputs: list[str]
) -> tuple[str, Floats | None]:
    """By default it is the stimulus, or with two cues, how far the other is from it."""
    if against is not None:
        try:
            return against, np.broadcast_to(np.asarray(rows.eval(against), float), len(rows))
        except (NameError, SyntaxError, TypeError, ValueError):
            raise InputError(
                f"against is '{against}'; give a column of numbers that the fit kept, or a "
                f"difference of two, from {listing(list(rows.select_dtypes('number')), 20)}"
            ) from None
    cues = sorted(cues, key=lambda name: name != query)
    if len(cues) == 2:
        return f"{cues[1]} - {cues[0]}", (rows[cues[1]] - rows[cues[0]]).to_numpy()
    names = [k for k in cues if rows[k].nunique() > 1]
    names += sorted(inputs, key=lambda name: -rows[name].nunique())
    return (names[0], rows[names[0]].to_numpy()) if names else ("prediction", None)


def _lines(rows: pd.DataFrame, split: str | None, inputs: list[str]) -> pd.Series:
    """By default, a line for each set of inputs, as far as they are few."""
    if split is not None and (split not in rows or rows[split].nunique() > _MOST_LINES):
        raise InputError(
            f"split is '{split}'; give a column with up to {_MOST_LINES} values that the fit kept, "
            f"from {listing(list(rows), 20)}, or fit with columns={ {'condition': split} }"
        )
    lines = pd.Series("", rows.index)
    for name in inputs if split is None else [split]:
        labels = rows[name].map(lambda cell: f"{cell:.3g}" if isinstance(cell, float) else cell)
        finer = lines + f", {name} " + labels.astype(str)
        lines = finer if finer.nunique() <= _MOST_LINES else lines
    return lines.str.removeprefix(", ").astype("category")
