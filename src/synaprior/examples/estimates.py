"""Two observers are fitted to SIMULATED people who reproduce intervals of time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import synaprior as sp

OBSERVER = """
weber = free(0.1, 0.02, 0.5)
interval ~ normal(1, 0.2)
felt ~ normal(interval, weber*interval)
"""


def simulated_reproductions(n_people: int = 5, n_trials: int = 300, rng: int = 0) -> pd.DataFrame:
    """In seconds. People report the posterior's mean, with Weber fractions from 0.1 to 0.18."""
    generator, grid, people = np.random.default_rng(rng), np.linspace(0.05, 2.5, 250)[:, None], []
    for k, weber in enumerate(np.linspace(0.1, 0.18, n_people)):
        interval = generator.normal(1, 0.2, n_trials).round(1).clip(0.6, 1.4)
        felt = generator.normal(interval, weber * interval)
        misses = ((grid - 1) / 0.2) ** 2 + ((felt - grid) / (weber * grid)) ** 2
        posterior = np.exp(-misses / 2) / grid
        response = generator.normal((grid * posterior).sum(axis=0) / posterior.sum(axis=0), 0.04)
        trials = {"participant": f"simulated {k + 1}", "interval": interval, "response": response}
        people.append(pd.DataFrame(trials).round(3))
    return pd.concat(people, ignore_index=True)


def run(_name: str) -> Axes:
    trials = simulated_reproductions()
    print("These data are SIMULATED. No real person gave these answers.\n")
    mean, sample = (
        sp.circuit_account(report, OBSERVER, "interval", sensed="felt", report=report)
        for report in ("mean", "sample")
    )
    fit = sp.fit_judgements(trials, mean)
    print(fit.parameters.round(3).to_string(), end="\n\n")
    scores = sp.compare_accounts(trials, [mean, sample], folds=2, n_jobs=1)
    print(scores[["log_likelihood", "rmse", "verdict"]].round(3).to_string())
    ax = sp.plot.estimates(fit)
    ax.set_title("interval (simulated data)", fontsize=10, loc="left")
    return ax
