"""SIMULATED people reproduce intervals, as in Jazayeri and Shadlen (2010), and are fitted."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import synaprior as sp

OBSERVER = """
centre = free(0.8, 0.4, 1.6); spread = free(0.3, 0.05, 1); weber = free(0.1, 0.02, 0.5)
interval ~ normal(centre, spread)
felt ~ normal(interval, weber*interval)
"""


def simulated_reproductions(n_people: int = 4, n_trials: int = 300, rng: int = 0) -> pd.DataFrame:
    """In seconds. Each person's noise grows with the interval, and they report a posterior mean."""
    generator, grid, people = np.random.default_rng(rng), np.linspace(0.05, 2.5, 250)[:, None], []
    for k in range(n_people):
        centre, spread, weber = generator.uniform([0.8, 0.15, 0.1], [1.0, 0.25, 0.2])
        interval = generator.choice(np.linspace(0.5, 1.3, 9), n_trials)
        felt = generator.normal(interval, weber * interval)
        misses = ((grid - centre) / spread) ** 2 + ((felt - grid) / (weber * grid)) ** 2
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
    scores = sp.compare_accounts(trials, [mean, sample], folds=2)
    print(scores[["log_likelihood", "rmse", "verdict"]].round(3).to_string())
    ax = sp.plot.estimates(fit)
    ax.set_title("interval (simulated data)", fontsize=10, loc="left")
    return ax
