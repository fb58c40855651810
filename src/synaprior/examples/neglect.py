"""Both papers' models neglect the same prior, as the weights that carry it decay."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import norm

import synaprior as sp
from synaprior.plot.canvas import axes

MODEL = "size ~~ 1*size; seen ~ 1*size; seen ~~ 1*seen"
SEEN, RATE = 2.0, 0.2


def run(_name: str) -> Axes:
    circuit = sp.compile_circuit(sp.parse_equations(MODEL))
    grid = np.linspace(-4, 8, 121)
    observer = sp.learn_continuous_observer(
        prior=norm(0, 1).pdf,
        likelihood=lambda seen, size: norm.pdf(seen, size, 1),
        support=(0, 4),
        hypothesis_range=(-4, 8),
        rng=0,
    ).on_grid(grid)

    rows = {}
    for step in range(0, 21, 2):
        faded = sp.decay(circuit, RATE, step)
        posterior = observer.decayed(RATE, step).posterior([SEEN]).iloc[0]
        rows[step] = {
            # A faded circuit is meant to miss the exact answer, so it is flagged and not refused.
            "circuit": sp.settle(faded, {"seen": SEEN}, on_failure="flag").mean.at[0, "size"],
            "observer": posterior @ grid,
            "prior to a power": SEEN / (1 + (1 - RATE) ** step),
        }
    table = pd.DataFrame(rows).T.rename_axis("step")
    print("The prior says 0 and an equally reliable sense says 2, so Bayes' rule says 1.")
    print(f"Both networks lose {RATE:.0%} of the prior's weight per step.\n\n{table.round(3)}")

    ax = axes(None, xlabel="steps of decay", ylabel="estimated size", xticks=table.index)
    ax.plot(table["prior to a power"], color="0.6", label="prior to a power")
    ax.plot(table["circuit"], "o", markersize=9, fillstyle="none", label="circuit")
    ax.plot(table["observer"], "x", label="observer")
    ax.legend(frameon=False)
    return ax
