"""Pools of tuned cells hold a continuous posterior, or say that they cannot."""

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, cli, needs_shared
from scipy import stats

import synaprior as sp

FOOD = sp.parse_equations("size ~ normal(3, 1); light ~ normal(size^2, 1)")
PAIR = sp.parse_equations("x ~ normal(0, 1); y ~ normal(x, 1)")
SPIKE = "table(k, 10, 1e-9)"  # With a rare state, a peak that no cell sees.
MODELS = "contrast eight_schools food_size hard_two_modes one_cause_or_two robust_cues slow_speed"


def tuned(model, **options):
    model = sp.parse_equations(model) if isinstance(model, str) else model
    return sp.compile_circuit(model, code="population", **options)


def agrees(circuit, cases, within=0.01, **conditions):
    found, right = (
        sp.settle(circuit, cases, **conditions),
        sp.exact(circuit.model, cases, **conditions),
    )
    unit = right.sd.clip(lower=1e-9)
    assert ((found.mean - right.mean) / unit).abs().max(axis=None, skipna=False) < within
    assert ((found.sd - right.sd) / unit).abs().max(axis=None, skipna=False) < within
    np.testing.assert_allclose(found.log_evidence, right.log_evidence, atol=within)
    if found.probabilities is not None:
        np.testing.assert_allclose(found.probabilities, right.probabilities, atol=within)
    return found


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", [*MODELS.split(), "spike_counts"])
def test_published_models(name):
    folder = SHARED / "models" / name
    circuit = tuned(sp.read_model(folder / "model.txt"))
    found = sp.settle(circuit, pd.read_csv(folder / "evidence.csv"))
    for row, variable, mean, sd in pd.read_csv(folder / "expected.csv").itertuples(index=False):
        own = found.mean[variable][row], found.sd[variable][row]
        assert own == pytest.approx((mean, sd), abs=0.01 * sd)


def test_the_rates_are_the_density_and_its_peak_is_the_mode():
    found = sp.settle(tuned(PAIR), {"y": 2})
    rates = found.density("x").iloc[0]
    due = stats.norm(1, 0.5**0.5).pdf(rates.index) * np.gradient(rates.index)
    np.testing.assert_allclose(rates, due, atol=1e-5)
    skewed = sp.settle(tuned("x ~ gamma(3, 2); n ~ poisson(x)"), {"n": 4})
    assert skewed.mode["x"].item() == pytest.approx((3 + 4 - 1) / (2 + 1), 1e-3)


def test_one_wiring_takes_any_pattern_of_evidence_along_a_chain():
    text = "a ~ normal(1, 2); b ~ normal(0.5*a, 1); c ~ normal(b - 1, 0.7); d ~ normal(c, 0.5)"
    circuit = tuned(text)
    cases = circuit.model.sample(8, rng=0).mask(np.random.default_rng(0).random((8, 4)) < 0.6)
    agrees(circuit, cases, 1e-4)
    agrees(circuit, {"d": 1.0}, 1e-4, do={"b": 0.123})


@pytest.mark.parametrize("name", ["size", "light", "area"])
def test_uncertain_evidence(name):
    circuit = tuned("size ~ normal(3, 1); area = size^2; light ~ normal(area, 1)")
    agrees(circuit, pd.DataFrame({name: [4.0, np.nan, 2.5]}), evidence_sd={name: 0.8})


@pytest.mark.parametrize(
    ("text", "case"),
    [
        ("p ~ beta(2, 5); heads ~ bernoulli(p); again ~ bernoulli(p)", {"heads": 1}),
        ("x ~ uniform(1000, 1001); y ~ normal(x, 0.3)", {"y": 1001.2}),
        ("rate ~ lognormal(1, 1); n ~ poisson(rate); y ~ normal(n, 2)", {"y": 7.5}),
        ("n ~ poisson(3); y ~ normal(n, 1); z ~ normal(n, 2)", {"n": 2}),
        ("x ~ student_t(3, 0, 1); y ~ student_t(3, x, 1)", {"y": 30}),
        ("x ~ normal(0, 1000); y ~ laplace(x, 1)", {"y": -400}),
        ("k ~ categorical(0.2, 0.3, 0.5); x ~ normal(3*k, 1); y ~ normal(x^2, 2)", {"y": 12}),
        ("k ~ bernoulli(1e-5); x ~ normal(500*k, 1); y ~ student_t(3, x, 1)", {"y": 500}),
        ("k ~ bernoulli(0.04); x ~ normal(0, 1); y ~ normal(x, 10 - 9.99*k)", {"y": 0.3}),
        ("u ~~ flat; x ~ normal(u, 1); y ~ normal(tanh(x), 0.5)", {"u": 0.7, "y": -0.2}),
    ],
)
def test_each_kind_of_variable(text, case):
    agrees(tuned(text), case)


def test_leaves_inputs_and_variables_with_no_noise_cost_no_cells():
    lines = [f"m{k} = x*u + {k}; y{k} ~ poisson(exp(m{k}/9))" for k in range(9)]
    circuit = tuned(";".join(["u ~~ flat; x ~ normal(0, 1)", *lines]))
    assert circuit.n_neurons <= 1 + sp.settle(circuit, {"u": 1}).density("x").shape[1]


@pytest.mark.parametrize(
    ("text", "case"),
    [
        ("x ~ normal(0, 1); y ~ normal(x, 0.1)", {"y": 60}),  # Beyond the edge.
        ("x ~ normal(0, 1); y ~ normal(x, 1e-7)", {"y": 0.3}),  # Between the cells.
        ("x ~ normal(0, 1); y ~ normal(x, 1e-4); gap = y - x; z ~ normal(y, 1)", {}),
        (f"k ~ bernoulli(0.04); x ~ normal(0, 1); y ~ laplace(x, {SPIKE})", {"y": 0.3}),
        (f"k ~ bernoulli(0.04); x ~ normal(0.1, {SPIKE}); y ~ normal(x, 1)", {"y": 0.3}),
        ("x ~ student_t(2, 0, 1); y ~ normal(tanh(x), 1)", {"y": 0.5}),  # No finite sd.
        ("k ~ bernoulli(0.5); y ~ uniform(2*k, 2*k + 1)", {"y": 1.5}),  # Impossible.
        ("x ~ normal(0, 1); y ~ normal(exp(3*x), 1); z ~ normal(y, 1e9)", {"x": 30}),
    ],
)
@pytest.mark.slow
def test_what_the_cells_cannot_hold_is_flagged(text, case):
    assert sp.settle(tuned(text), case, on_failure="flag").status.item() == "unsettled"


def test_a_missing_cue_with_no_mean_does_not_spoil_the_rest():
    circuit = tuned("x ~ normal(0, 1); y ~ normal(x, 1); wild ~ student_t(1, x, 1)")
    found = sp.settle(circuit, {"y": 2})
    assert found.mean["x"].item() == pytest.approx(1) and found.sd["wild"].isna().all()


def test_the_answer_comes_from_the_cells_and_damage_counts_in_its_error():
    circuit, right = tuned(FOOD), sp.exact(FOOD, {"light": 9})
    dead = sp.settle(sp.lesion(circuit, 1.0), {"light": 9}, on_failure="flag")
    assert np.isnan(dead.mean["size"].item()) and dead.status.item() == "unsettled"
    hurt = sp.settle(sp.lesion(circuit, 0.7, rng=0), {"light": 9}, on_failure="flag")
    gap = ((hurt.mean - right.mean) / right.sd)["size"].abs().item()
    assert 0.01 < gap <= hurt.error.item() + 1e-6


@pytest.mark.parametrize("retention", [0.5, 0.1, 0.0])
def test_decay_raises_the_prior_to_a_power(retention):
    faded = sp.decay(tuned(PAIR), 1 - retention, 1)
    found = sp.settle(faded, {"y": 2}, on_failure="flag")
    assert found.mean["x"].item() == pytest.approx(2 / (1 + retention), 1e-6)
    assert found.sd["x"].item() == pytest.approx((1 + retention) ** -0.5, 1e-6)


def test_spikes_give_the_answer_and_each_cell_has_a_preferred_value():
    circuit, right = tuned(FOOD, dynamics="spiking"), sp.exact(FOOD, {"light": 9})
    run = sp.record(circuit, {"light": 9}, duration=0.5, rng=0)
    assert run.mean["size"].item() == pytest.approx(right.mean["size"].item(), abs=0.02)
    rates = run.density("size").iloc[0]
    assert rates @ rates.index == pytest.approx(run.mean["size"].item())
    heard = run.neurons["preferred"][run.spikes["neuron"]]
    assert heard.mean() == pytest.approx(right.mean["size"].item(), abs=0.02)
    assert heard.std() == pytest.approx(right.sd["size"].item(), 0.1)


def test_measured_tuning_curves_peak_at_the_preferred_values():
    run = sp.record(tuned(PAIR), pd.DataFrame({"y": np.linspace(-6, 6, 61)}), duration=0.01)
    ax = sp.plot.tuning_curves(run, variable="x")
    peaks = [x[y.argmax()] for x, y in (line.get_data() for line in ax.lines)]
    labels = [float(text.get_text().split()[1]) for text in ax.get_legend().texts]
    assert len(peaks) == 8 and peaks == pytest.approx(labels, abs=0.1)


def test_a_psychometric_curve_judges_by_the_mean_as_its_exact_observer_does():
    circuit = tuned("x ~ lognormal(0, 1); y ~ normal(x, 1)")
    found = sp.psychometric(circuit, "x", pd.DataFrame({"y": [0, 1, 2]}), criterion=1.0, trials=30)
    assert found.trials["estimate"].to_numpy() == pytest.approx(
        found.trials["exact estimate"], 1e-3
    )


def test_the_command_prints_it_beside_exact_and_draws_the_pools(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sp.write_model(FOOD, "food.txt")
    options = ["--given", "light=2", "--code", "population", "--report", "food.html"]
    (row,) = [
        x for x in cli("circuit", "infer", "food.txt", *options).stdout.splitlines() if "size" in x
    ]
    assert row.split()[2:4] == ["1.4797", "1.4797"]
    assert "The pools" in (tmp_path / "food.html").read_text()
    x, y = sp.plot.density(sp.settle(tuned(PAIR), {"y": 2})).lines[0].get_data()
    np.testing.assert_allclose(y, stats.norm(1, 0.5**0.5).pdf(x), 1e-3)


def test_refusals():
    tangled = ";".join(f"{k} ~ normal(0, 1)" for k in "abcd") + "; y ~ normal(a*b + c*d, 1)"
    with_input = tuned("u ~~ flat; x ~ normal(u, 1); y ~ laplace(x, 1)")
    refusals = {
        "joint value of a, b, c, d.*code='sampling'": lambda: tuned(tangled),
        "row 1: 'u' is flat": lambda: sp.settle(with_input, {"y": 1}),
        "not normal": lambda: sp.settle(with_input, {"u": 0, "y": 1}, evidence_sd={"y": 1}),
        "'y'": lambda: sp.settle(with_input, {"u": 0}).density("y"),
        "sample is not for": lambda: sp.sample(with_input, {"u": 0}),
        "use record": lambda: sp.simulate(with_input, {"u": 0}),
        "no tuned cells": lambda: sp.plot.density(sp.settle(sp.compile_circuit(PAIR))),
    }
    for message, call in refusals.items():
        with pytest.raises(sp.InputError, match=message):
            call()


def test_a_known_input_has_no_cell_whose_death_would_lose_the_answer():
    model = sp.parse_equations("u ~~ flat; x ~ laplace(0, 1); y ~ normal(x + u, 1)")
    circuit = sp.compile_circuit(model, code="population")
    for seed in range(4):
        belief = sp.settle(sp.lesion(circuit, 0.6, rng=seed), {"u": 1, "y": 1}, on_failure="flag")
        assert abs(belief.mean["x"].item()) < 0.5
