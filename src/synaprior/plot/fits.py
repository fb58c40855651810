"""Figures of fits to judgements."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from synaprior.errors import InputError
from synaprior.judgements.catalogue import outline
from synaprior.judgements.fit import JudgementFit
from synaprior.plot.canvas import axes, facets, literal
from synaprior.plot.responses import estimates
from synaprior.plot.style import BLUE, StyledFigure
from synaprior.support.names import suggestion

_TIME_BINS = 40
_WHISKERS = "(whiskers: 95% margin against the best)"
_MOST_DRAWN_DOTS = 500  # More become one image, which keeps the file small.


def judgements(fit: JudgementFit, *, participant: object = None, ax: Axes | None = None) -> Axes:
    """The mean answer and the account's, bin by bin, for everyone or for one ``participant``.

    They are drawn against Bayes' answer, or if there is none, against the account's. One person's
    are drawn over their trials, if the account has memory. Estimates are drawn by ``estimates``.
    """
    if fit.response == "estimate":
        return estimates(fit, participant=participant, ax=ax)
    trials = _about_h1(fit)
    if participant is not None:
        names = trials["participant"].astype(str)
        if (names != str(participant)).all():
            remedy = suggestion(str(participant), names.unique().tolist())
            raise InputError(f"participant '{participant}' is not in the fit; {remedy}")
        trials = trials[names == str(participant)]
    across = _across(fit, is_one_person=participant is not None)
    ax = axes(ax, **_labels(fit, across))
    _draw(ax, fit, trials, across, 6)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def people(fit: JudgementFit, a_figure: int, most: int) -> list[Axes]:
    """A small panel for each person, on as many figures as that takes."""
    across, firsts = _across(fit, is_one_person=True), []
    everyone = list(_about_h1(fit).groupby("participant", sort=False))[:most]
    n_columns, labels = 2 if across == "trial" else 6, _labels(fit, across)
    for start in range(0, len(everyone), a_figure):
        some = everyone[start : start + a_figure]
        n_rows = -(-len(some) // n_columns)
        # Fixed margins, since a layout engine takes seconds over so many panels.
        height = 0.8 + 1.5 * n_rows
        figure = StyledFigure(figsize=(9.5, height))
        figure.subplots_adjust(0.07, 0.55 / height, 0.99, 1 - 0.25 / height, 0.15, 0.45)
        for place, (name, trials) in enumerate(some):
            ax = axes(figure.add_subplot(n_rows, n_columns, place + 1), ylim=(-0.05, 1.05))
            _draw(ax, fit, trials, across, 2.5)
            ax.set_title(literal(name, 18), fontsize=9, y=1, pad=2)
            ax.set_yticks([0, 1] if place % n_columns == 0 else [])
            if across != "trial":
                ax.set_xticks([0, 1] if place >= len(some) - n_columns else [])
        figure.supxlabel(labels["xlabel"], fontsize=10)
        figure.supylabel(labels["ylabel"], fontsize=10, x=0.01)
        firsts.append(figure.axes[0])
    return firsts


def _is_choice(fit: JudgementFit) -> bool:
    return fit.response == "choice"


def _about_h1(fit: JudgementFit) -> pd.DataFrame:
    """The fitted rows, with a choice as 1 if it was of h1, and otherwise 0."""
    trials = fit.trials if "participant" in fit.table else fit.trials.assign(participant="all")
    return trials.assign(response=1.0 * (trials["response"] == 1)) if _is_choice(fit) else trials


def _across(fit: JudgementFit, is_one_person: bool) -> str:
    if is_one_person and outline(fit.account).memory:
        return "trial"
    return "bayes" if "bayes" in fit.trials else "predicted"


def _labels(fit: JudgementFit, across: str) -> dict[str, str]:
    names = {"bayes": "Bayesian probability", "predicted": "predicted probability"}
    answer = "share of choices of h1" if _is_choice(fit) else "judged probability"
    return {"xlabel": names.get(across, across), "ylabel": answer}


def _draw(ax: Axes, fit: JudgementFit, trials: pd.DataFrame, across: str, size: float) -> None:
    x = trials[across]
    if not _is_choice(fit):  # Dots at 0 and 1 would show nothing.
        faintness = float(np.clip(600 / len(trials), 0.04, 0.5))
        if len(trials) > _MOST_DRAWN_DOTS:
            ax.scatter(x, trials["response"], 5, "0.4", alpha=faintness, lw=0, rasterized=True)
        else:
            ax.plot(x, trials["response"], "o", color="0.4", alpha=faintness, ms=2.2, mew=0)
    if across == "trial":
        bins = (x.rank() - 1) // max(5, len(x) // _TIME_BINS)
    else:
        bins = (x * 10).round()
        ax.plot([0, 1], [0, 1], "k:", label="Bayes" if across == "bayes" else None)
    means, at = trials[["response", "predicted"]].groupby(bins).mean(), x.groupby(bins).mean()
    ax.plot(at, means["response"], "o-", markersize=size, lw=size / 4, label="people")
    name = literal(fit.name)
    ax.plot(at, means["predicted"], "s--", markersize=size / 1.5, lw=size / 4, label=name)


def parameters(fit: JudgementFit, *, ax: Axes | None = None) -> Axes:
    """Each identified parameter across people, with its median."""
    table = fit.parameters.drop(columns=["n_trials", "rmse", "log_likelihood"])
    table = table.select_dtypes("number").dropna(axis=1, how="all")
    label = f"fitted value (a dot per {fit.by}, and a bar at the median)"
    if fit.response == "estimate" and table.shape[1] > 1:
        return _on_own_scales(table, label, ax)
    ax = axes(ax, (6.4, 1.4 + 0.45 * table.shape[1]), xlabel=label, title=literal(fit.name))
    for row, (_, values) in enumerate(table.items()):
        jitter = np.random.default_rng(row).uniform(-0.3, 0.3, len(values))
        ax.scatter(values, row + jitter, 16, BLUE, alpha=0.6, lw=0)
        ax.vlines(values.median(), row - 0.4, row + 0.4, "k")
    ax.set_yticks(range(table.shape[1]), list(map(literal, table.columns)))
    if table.empty:
        ax.text(0.5, 0.5, "no parameter is identified", ha="center")
    return ax


def _on_own_scales(table: pd.DataFrame, label: str, ax: Axes | None) -> Axes:
    """The parameters of estimates have units, so each gets a panel."""
    is_own, (ax, grid) = ax is None, facets(ax, table.shape[1])
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(table))
    for panel, (name, values) in zip(grid, table.items(), strict=True):
        panel.scatter(values, jitter, 16, BLUE, alpha=0.6, lw=0)
        panel.vlines(values.median(), -0.4, 0.4, "k")
        panel.set(title=literal(name), yticks=[])
        panel.spines["left"].set_visible(False)
        panel.locator_params(axis="x", nbins=4)
    if is_own:
        ax.figure.figure.set_figheight(ax.figure.figure.get_figheight() / 2 + 0.3)
        ax.figure.supxlabel(label, fontsize=10)
    return ax


def comparison(scores: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The table from ``compare_accounts``. Grey accounts are clearly worse than the best."""
    colours = np.where(scores["verdict"] == "worse", "0.7", BLUE).tolist()
    roles = {control: f" (control for {name})" for name, control in scores["control"].items()}
    names = [literal(name + roles.get(name, "")) for name in scores.index]
    ax = axes(ax, (max(6.4, 3.4 + 0.08 * max(map(len, names))), 1.4 + 0.3 * len(scores)))
    ax.set_xlabel(f"held-out log likelihood (nats an answer)\n{_WHISKERS}")
    ax.errorbar(scores["log_likelihood"], names, xerr=scores["margin"], fmt="none", color="k")
    ax.scatter(scores["log_likelihood"], names, 50, colours, zorder=3)
    ax.set_ylim(-0.5, len(names) - 0.5)
    ax.locator_params(axis="x", nbins=4)  # Close scores have long labels.
    ax.invert_yaxis()
    return ax


def recovery(found: pd.DataFrame) -> Axes:
    """The table from ``recover_parameters``: each parameter as it was fitted, against the truth."""
    by_parameter = found.groupby("parameter", sort=False)
    ax, grid = facets(None, by_parameter.ngroups)
    for panel, (name, own) in zip(grid, by_parameter, strict=True):
        true, recovered = own[["true", "recovered"]].to_numpy(float).T
        panel.scatter(true, recovered, 9, BLUE, alpha=0.6, lw=0)
        ends = np.sort(np.r_[true, recovered])
        panel.plot(ends, ends, "k:")
        panel.locator_params(nbins=4)
        panel.set(title=literal(name), xlabel="true", ylabel="recovered")
    return ax
