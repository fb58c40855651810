"""The cab problem, neglected by an observer and by a circuit as their priors decay."""

import pandas as pd
from matplotlib.axes import Axes

import synaprior as sp
from synaprior.examples import textbook

COLOURS = ("blue", "green")
NODES = {
    "cab": sp.DiscreteNode(COLOURS, [0.15, 0.85]),
    "witness": sp.DiscreteNode(COLOURS, [[0.8, 0.2], [0.2, 0.8]], parents=["cab"]),
}


def run(name: str) -> Axes:
    ax = textbook.run(name)
    (curve, _), rows = ax.lines, {}
    observer = pd.Series(curve.get_ydata())
    circuit = sp.compile_circuit(sp.DiscreteNetwork.from_nodes(NODES))
    for step in range(0, 31, 2):
        faded = sp.decay(circuit, textbook.RATE, step)
        # A faded circuit is meant to miss the exact answer, so it is flagged and not refused.
        result = sp.settle(faded, {"witness": "blue"}, on_failure="flag")
        odds = 0.8 / 0.2 * (0.15 / 0.85) ** ((1 - textbook.RATE) ** step)
        rows[step] = {
            "circuit": result.probabilities["cab"]["blue"].item(),
            "observer": observer[step],
            "prior to a power": odds / (1 + odds),
        }
    table = pd.DataFrame(rows).T.rename_axis("step")
    print(f"\nA circuit of {circuit.n_neurons} neurons neglects the base rate in the same way.\n")
    print(table.loc[[0, 2, 4, 6, 8, 10, 20, 30]].T.round(3))

    (dots,) = ax.plot(table["circuit"], "o", fillstyle="none")
    ax.legend([curve, dots], ["observer", "circuit"], frameon=False, loc="lower right")
    ax.set(xlabel="steps of decay", ylabel="P(blue | says blue)")
    return ax
