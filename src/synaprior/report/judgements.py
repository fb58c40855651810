"""The report on fits to judgements."""

from collections.abc import Mapping

import pandas as pd

from synaprior import plot
from synaprior.judgements.fitting import JudgementFit
from synaprior.plot.canvas import panels
from synaprior.report.page import Page, Section


def most_telling(fits: Mapping[str, JudgementFit], scores: pd.DataFrame) -> JudgementFit:
    """The paper's account if it says anything about these people, or else the best one."""
    informative = "decay" in fits and fits["decay"].n_parameters.any()
    return fits["decay" if informative else scores.index[0]]


def judgement_page(fits: Mapping[str, JudgementFit], scores: pd.DataFrame) -> Page:
    best = fits[scores.index[0]]
    shown = most_telling(fits, scores)
    sections = [
        Section(
            "The comparison",
            "RMSE is on problems that were held out. BIC is on all rows. Lower is better. The "
            "neural account has far more freedom than the paper's, which is decay. It alone is "
            "pooled across people, and where it wins that is why: on published studies, the same "
            "pooling with no network ties it to within 0.001.",
            [plot.comparison(scores)],
            scores.reset_index(),
        ),
        Section("Beside exact inference", "Each dot is one answer.", [plot.judgements(best)]),
    ]
    for modules in [fit.modules for fit in fits.values() if fit.modules is not None][:1]:
        left, right = panels(2)
        plot.topology(modules.module_1, ax=left)
        plot.learning_curve(modules.module_1, ax=right)
        text = "Module 1, which is grown on Bayes' rule and never sees an answer."
        sections.append(Section("The network and its growth", text, [left]))
    sections.append(
        Section(
            f"Parameters of {shown.name}",
            "A dash marks a value that the trials cannot identify.",
            [plot.parameters(shown)],
            shown.parameters.reset_index(),
        )
    )
    summary = (
        f"{len(best.table):,} answers from {best.table['participant'].nunique():,} participants. "
        f"The lowest held-out RMSE is {scores['rmse'].iloc[0]:.3f}, for {best.name}."
    )
    if best.account == "neural":
        summary += " It alone is pooled across people, so this is no evidence for its networks."
    return Page("Accounts of probability judgement", summary, sections)
