"""Figures of nonlinear circuits and of draws show the numbers that they were given."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import synaprior as sp


def test_tuning_curves_have_a_panel_for_each_function_in_use():
    circuit = sp.compile_circuit(sp.parse_equations("x ~ normal(3, 1); y ~ normal(sin(x), 1)"))
    names = [ax.get_title().split(":")[0] for ax in sp.plot.tuning_curves(circuit).figure.axes]
    assert "sine" in names and "logarithm" not in names
    host = Figure().subplots()
    assert sp.plot.tuning_curves(circuit, ax=host) is host and len(host.child_axes) == len(names)


def test_a_histogram_is_the_density_of_its_case():
    circuit = sp.compile_circuit(sp.parse_equations("x ~~ 1*x; y ~ 1*x; y ~~ 1*y"))
    draws = sp.sample(circuit, {"y": 2}, rng=0)
    (ax,) = sp.plot.posterior(draws).figure.axes
    heights, edges, _ = ax.patches[0].get_data()
    masses = heights * np.diff(edges)
    assert masses.sum() == pytest.approx(0.996, abs=0.001)
    assert masses @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(1, abs=0.05)
    with pytest.raises(sp.InputError, match="'z'"):
        sp.plot.posterior(draws, ["z"])


def test_bars_are_shares_and_say_when_unsettled():
    coin = sp.DiscreteNetwork.from_nodes({"coin": sp.DiscreteNode(["$h$", "t"], [0.25, 0.75])})
    draws = sp.sample(sp.compile_circuit(coin), n_draws=20, on_failure="flag", rng=0)
    ax = sp.plot.posterior(draws)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(draws.probabilities.iloc[0])
    assert ax.get_title() == "coin (unsettled)"
    assert ax.get_yticklabels()[0].get_text() == r"\$h\$"
