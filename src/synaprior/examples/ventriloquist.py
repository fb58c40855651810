"""Causal inference on sight and sound, with the values that Körding et al. (2007) fitted."""

import pandas as pd
from matplotlib.axes import Axes

import synaprior as sp
from synaprior.plot.canvas import panels

MODEL = """
common ~ bernoulli(0.28)
place ~ normal(0, 12.3)
other ~ normal(0, 12.3)
source = common*place + (1 - common)*other
seen ~ normal(place, 2.14)
heard ~ normal(source, 9.2)
"""
DISPARITIES = [5, 10, 15, 20, 25, 30, 40]


def curves(mean: pd.DataFrame) -> pd.DataFrame:
    """The sound is straight ahead, where the prior is centred, so any shift is due to the sight."""
    table = {"bias": 100 * mean["source"] / mean["seen"], "P(one cause)": mean["common"]}
    return pd.DataFrame(table).set_axis(pd.Index(mean["seen"], name="disparity"))


def run(_name: str) -> Axes:
    model = sp.parse_equations(MODEL)
    circuit, cases = sp.compile_circuit(model), pd.DataFrame({"seen": DISPARITIES, "heard": 0})
    draws = sp.sample(circuit, cases, n_draws=20_000, rng=0)
    found = curves(draws.mean)
    right = curves(sp.exact(model, pd.DataFrame({"seen": range(1, 41), "heard": 0})).mean)

    print("A sound is heard straight ahead, and a flash is seen some degrees away.")
    print("The bias is how far the sound seems to move towards the flash, in percent.\n")
    print(pd.concat({"circuit": found, "exact": right.loc[found.index]}, axis=1).round(3))

    mcse, axs = draws.mcse.mean, panels(2)
    errors = 100 * mcse["source"] / DISPARITIES, mcse["common"]
    for ax, column, error in zip(axs, found, errors, strict=True):
        ax.plot(right[column], color="k", label="exact")
        ax.errorbar(found.index, found[column], 2 * error, fmt="o", label="circuit ± 2 s.e.")
        ax.set(xlabel="disparity (degrees)", ylabel=column)
    axs[0].set_ylabel("bias of the sound towards the flash (%)")
    axs[0].legend(frameon=False)
    return axs[0]
