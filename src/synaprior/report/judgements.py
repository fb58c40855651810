"""The report on fits to judgements."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from synaprior import plot
from synaprior.judgements.comparison import SAME
from synaprior.judgements.fit import RELIABLE, JudgementFit
from synaprior.judgements.replicas import tasks_of
from synaprior.plot import responses
from synaprior.plot.fits import people, recovery
from synaprior.report.page import Page, Section

_PEOPLE_A_FIGURE, _MOST_PEOPLE = 36, 300
_MOST_ROWS = 64  # Of people's estimates, over all tasks.
_GREY = "Grey accounts are clearly worse than the best."
_RESPONSES = {
    "normal": "Answers have normal noise, and stop at 0 and 1.",
    "choice": "Answers are choices, with lapses.",
    "rounded": "Answers are rounded reports, on the scale 0, 0.01, ..., 1.",
    "estimate": "For an estimate it is a density, in the table's own units.",
}


def best_of(fits: Mapping[str, JudgementFit], scores: pd.DataFrame) -> JudgementFit:
    """A control may lead the comparison, and not be among the fits."""
    return next(fits[name] for name in scores.index if name in fits)


def most_telling(fits: Mapping[str, JudgementFit], scores: pd.DataFrame) -> JudgementFit:
    """The paper's account if it says anything about these people, or else the best one."""
    informative = "decay" in fits and fits["decay"].parameters.iloc[:, 0].notna().any()
    return fits["decay"] if informative else best_of(fits, scores)


def judgement_page(
    fits: Mapping[str, JudgementFit], scores: pd.DataFrame, checks: Mapping[str, pd.DataFrame]
) -> Page:
    """``checks`` may hold the tables groups, parameter_recovery and model_recovery."""
    best = best_of(fits, scores)
    is_estimate = best.response == "estimate"
    shown = _estimates(best) if is_estimate else _judgements(best)
    summary, sections = _comparison(best, fits, scores, shown)
    if "groups" in checks:
        text = (
            "Each row is the first group's mean less the second's, with a 95% interval over "
            "people. No row is corrected for the others, so by chance one in twenty excludes 0."
        )
        sections.append(Section("Groups", text, table=checks["groups"]))
    if "parameter_recovery" in checks:
        sections += _recovery(checks["parameter_recovery"], checks["model_recovery"], scores)
    count = best.table["participant"].nunique() if "participant" in best.table else 1
    who = f"{count:,} participant{'s' * (count > 1)}"
    summary = f"{len(best.trials):,} answers from {who}. {summary}"
    return Page(
        f"Accounts of {'estimates' if is_estimate else 'probability judgement'}", summary, sections
    )


def _comparison(
    best: JudgementFit, fits: Mapping[str, JudgementFit], scores: pd.DataFrame, shown: list[Section]
) -> tuple[str, list[Section]]:
    controlled = scores[scores["control"].notna()]
    shared = "the same folds" if best.response == "estimate" else "this response model"
    sections = [
        Section(
            "The comparison",
            "The score is the log likelihood an answer on problems that were held out, averaged "
            f"over people. Higher is better. {_RESPONSES[best.response]} Every account has "
            f"{shared}, and {'all are' if best.pooling else 'none is'} pooled across people. "
            + _GREY,
            [plot.comparison(scores)],
            scores.loc[:, :"bic"].reset_index(),
        )
    ]
    if len(controlled):
        text = "A control has the same freedom and no network. The margin is paired, at 95%."
        table = controlled[["control", "over_control", "control_margin"]].reset_index()
        sections.append(Section("What the networks add", text, table=table))
    sections += [*shown, _parameters(most_telling(fits, scores))]
    for modules in [fit.modules for fit in fits.values() if fit.modules is not None][:1]:
        figures = [plot.topology(modules.module_1), plot.learning_curve(modules.module_1)]
        text = (
            "Module 1, which is grown on Bayes' rule and never sees an answer. Blue links excite, "
            "and vermilion ones inhibit."
        )
        sections.append(Section("The network and its growth", text, figures))
    if notes := list(dict.fromkeys(note for fit in fits.values() for note in fit.notes)):
        sections.append(Section("Notes", table=pd.DataFrame({"note": notes})))
    summary = (
        f"The highest held-out log likelihood is {scores['log_likelihood'].iloc[0]:.3f} an answer, "
        f"for {scores.index[0]}."
    )
    for name, row in controlled.iterrows():
        gain = row["over_control"]
        is_clear = abs(gain) > max(row["control_margin"], SAME)
        verb = ("beats" if gain > 0 else "loses to") if is_clear else "cannot be told apart from"
        summary += f" The {name} network {verb} its control."
    return summary, sections


def _judgements(fit: JudgementFit) -> list[Section]:
    lines = "Blue is the mean answer in each bin, and orange the account's, fitted to all rows."
    beside = "exact inference" if "bayes" in fit.trials else fit.name
    figures = people(fit, _PEOPLE_A_FIGURE, _MOST_PEOPLE)
    return [
        Section(f"Beside {beside}", figures=[plot.judgements(fit)]),
        Section("Each person", lines + _the_first(fit, _MOST_PEOPLE), figures),
    ]


def _estimates(fit: JudgementFit) -> list[Section]:
    tasks = list(tasks_of(fit, None, None))
    most = max(_MOST_ROWS // len(tasks), 12)
    figures = [figure for task in tasks for figure in responses.people(task, fit.name, most)]
    everyone = (
        "Dots are means over people, with their standard errors, and bars are all the responses. "
        "Lines are the same for responses that were simulated from the fit to all rows."
    )
    each = "The same, with standard errors over each person's trials." + _the_first(fit, most)
    return [
        Section(f"Beside {fit.name}", everyone, [responses.overview(tasks, fit.name)]),
        Section("Each person", each, figures),
    ]


def _the_first(fit: JudgementFit, most: int) -> str:
    is_cut = "participant" in fit.table and fit.table["participant"].nunique() > most
    return f" These are the first {most} people." * is_cut


def _parameters(fit: JudgementFit) -> Section:
    return Section(
        f"Parameters of {fit.name}",
        "A dash marks a value that the trials cannot identify.",
        [plot.parameters(fit)],
        fit.parameters.reset_index(),
    )


def _recovery(found: pd.DataFrame, accounts: pd.DataFrame, scores: pd.DataFrame) -> list[Section]:
    found = found[found["account"] != "best_rule"]  # Its one parameter is a name.
    with np.errstate(all="ignore"):
        rows = [
            (*key, own["true"].astype(float).corr(own["recovered"].astype(float), min_periods=3))
            for key, own in found.groupby(["account", "parameter"], sort=False)
        ]
    table = pd.DataFrame(rows, columns=["account", "parameter", "r"])
    table["verdict"] = np.where(table["r"] >= RELIABLE, "recovered", "not identified")
    shown = [name for name in scores.index if name in set(found["account"])][:1]
    sections = [
        Section(
            "Recovery of parameters",
            "Answers were simulated on this design from known values, and fitted again. A "
            f"parameter counts as recovered if the two correlate over people by {RELIABLE} or more."
            + "".join(f" The figure is for {name}." for name in shown),
            [recovery(found[found["account"] == name]) for name in shown],
            table,
        ),
    ]
    if len(accounts) > 1:
        text = "For the answers that each account simulated, the share that BIC gives to each."
        sections.append(Section("Recovery of accounts", text, table=accounts))
    return sections
