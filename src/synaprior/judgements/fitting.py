"""Fitting one account to a table of judgements."""

from collections.abc import Mapping

import pandas as pd

from synaprior.judgements.account import Account
from synaprior.judgements.analysis import Analysis, Options
from synaprior.judgements.fit import JudgementFit
from synaprior.judgements.scales import Scales
from synaprior.support.checks import Seed, warn


def fit_judgements(
    table: pd.DataFrame,
    account: str | Account = "neural",
    *,
    response: str | None = None,
    pooling: bool | None = None,
    by: str = "participant",
    columns: Mapping[str, str] | None = None,
    scales: Scales | None = None,
    rng: Seed = 0,
) -> JudgementFit:
    """Fit an account to each person's answers.

    ``response`` is how a prediction becomes an answer: "normal", "choice" or "rounded". By default
    whole numbers are choices, and other answers have normal noise. An account with its own
    likelihood takes "estimate", which is any number. ``pooling`` learns how people vary, and draws
    each towards the others. By default participants are pooled, and conditions are not.

    ``table`` needs the columns participant, response, and those that the account reads: for most,
    prior, likelihood_h1 and likelihood_h2.
    It may have problem, condition, delay and n_draws. ``columns`` maps those roles to your own
    names. ``by`` is "participant", "condition" or "pooled".

    ``scales`` is for columns that are not probabilities. It maps "prior", "likelihood" or
    "response" to 100 for percentages, or to the ends of a rating scale, such as ``(1, 7)``. The
    likelihoods may also be "density".
    """
    options = Options(response, pooling, by, columns, scales, rng)
    fit = JudgementFit.to(Analysis.of(table, [account], options), account)
    for note in fit.notes:
        warn(note)
    return fit
