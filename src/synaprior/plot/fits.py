"""Figures of fits to judgements."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from synaprior.judgements.fitting import JudgementFit
from synaprior.plot.canvas import axes, literal


def judgements(fit: JudgementFit, *, ax: Axes | None = None) -> Axes:
    """Judged against Bayesian probability, with the mean answer and the account's, bin by bin."""
    trials = fit.trials
    ax = axes(ax, xlabel="Bayesian probability", ylabel="judged probability")
    faintness = float(np.clip(600 / len(trials), 0.04, 0.5))
    ax.scatter(
        trials["bayes"], trials["response"], 5, "0.4", alpha=faintness, lw=0, rasterized=True
    )
    ax.plot([0, 1], [0, 1], "k:", label="Bayes")
    means = trials.groupby((trials["bayes"] * 10).round())[
        ["bayes", "response", "predicted"]
    ].mean()
    ax.plot(means["bayes"], means["response"], "o-", label="people")
    ax.plot(means["bayes"], means["predicted"], "s--", markersize=4, label=literal(fit.name))
    ax.legend(loc="upper left")
    return ax


def parameters(fit: JudgementFit, *, ax: Axes | None = None) -> Axes:
    """Each identified parameter across people, with its median."""
    table = fit.parameters.iloc[:, : fit.values.shape[1]].select_dtypes("number")
    table = table.dropna(axis=1, how="all")
    ax = axes(ax, xlabel=f"fitted value (a dot per {fit.by})", title=literal(fit.name))
    for row, (_, values) in enumerate(table.items()):
        jitter = np.random.default_rng(row).uniform(-0.3, 0.3, len(values))
        ax.scatter(values, row + jitter, 9, "C0", alpha=0.5, lw=0)
        ax.vlines(values.median(), row - 0.4, row + 0.4, "k")
    ax.set_yticks(range(table.shape[1]), list(map(literal, table.columns)))
    if table.empty:
        ax.text(0.5, 0.5, "no parameter is identified", ha="center")
    return ax


def comparison(scores: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The table from ``compare_accounts``. Grey accounts are clearly worse than the best."""
    ax = axes(ax, xlabel="held-out RMSE (whiskers: 95% margin against the best)")
    colours = np.where(scores["verdict"] == "worse", "0.7", "C0").tolist()
    ax.barh(list(map(literal, scores.index)), scores["rmse"], xerr=scores["margin"], color=colours)
    ax.invert_yaxis()
    return ax
