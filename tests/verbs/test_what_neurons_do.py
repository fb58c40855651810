"""The answer needs living neurons, all of them can be recorded, and limits answer at once."""

import numpy as np
import pandas as pd
import pytest
from helpers import FARM, assert_kernel_matches_reference, random_model, sampled_cases
from scipy import sparse

import synaprior as sp
from synaprior.codes.code import ask
from synaprior.codes.gaussian.step_sizes import spectrum
from synaprior.codes.question import Conditions
from synaprior.run.dynamics import Job

KINDS = [{}, {"dynamics": "paper"}, {"noise": 0.1}, {"dynamics": "spiking"}]
CUES = sp.parse_equations("x ~~ 100*x; eye ~ 1*x; eye ~~ 1*eye; ear ~ 2 + 1*x; ear ~~ 4*ear")


def chain(n):
    slopes = sparse.eye_array(n, k=-1)
    return sp.GaussianNetwork(tuple(map(str, range(n))), slopes, np.zeros(n), np.ones(n))


@pytest.mark.parametrize("settings", KINDS)
def test_a_dead_circuit_does_not_even_know_its_prior(settings):
    dead = sp.lesion(sp.compile_circuit(FARM, **settings), 1.0)
    result = sp.settle(dead, on_failure="flag", tolerance=1e9)
    assert result.status[0] == "unsettled" and result.mean.isna().all(axis=None)
    assert sp.simulate(dead, steps=3).mean.isna().all(axis=None)
    with pytest.raises(sp.NotSettledError, match="no working neurons .* rain, soil, crop"):
        sp.settle(dead)


def test_only_cases_that_need_a_dead_population_fail():
    hurt = sp.lesion(sp.compile_circuit(FARM, noise=0.1), 1.0, variables=["soil"])
    result = sp.settle(hurt, pd.DataFrame({"soil": [4, None]}), on_failure="flag")
    assert result.status.tolist() == ["settled", "unsettled"]
    np.testing.assert_allclose(result.mean.iloc[0], [5.2, 4, 5], atol=1e-4)


@pytest.mark.usefixtures("in_kernel")
def test_damage_reaches_an_intercept(tmp_path):
    lone = sp.compile_circuit(sp.parse_equations("x ~ 50; x ~~ 1*x"), 100, noise=0.1)
    hurt = [sp.add_weight_noise(lone, 0.01, rng=seed) for seed in range(30)]
    means = [sp.settle(c, on_failure="flag").mean.at[0, "x"] for c in hurt]
    assert np.std(means) == pytest.approx(0.5, rel=0.35)
    sp.save(hurt[0], tmp_path / "c.npz")
    assert sp.settle(sp.load(tmp_path / "c.npz"), on_failure="flag").mean.at[0, "x"] == means[0]


@pytest.mark.parametrize("settings", [*KINDS[:3], {"activation": np.arctan}])
def test_a_table_of_reliabilities_gives_each_row_its_own_answer(settings):
    cases = pd.DataFrame({"eye": [4, 4, 4, None], "ear": 12.0}, index=list("abcd"))
    sd = pd.DataFrame({"eye": [0.5, 3, 0, 1], "ear": [1, 2, None, 8]}, index=cases.index)
    result = sp.settle(sp.compile_circuit(CUES, **settings), cases, evidence_sd=sd, sd="x")
    eye = cases["eye"].notna() / (1 + sd["eye"] ** 2)
    ear = 1 / (4 + sd["ear"].fillna(0) ** 2)
    precision = 0.01 + eye + ear
    np.testing.assert_allclose(result.mean["x"], (4 * eye + 10 * ear) / precision, atol=1e-4)
    np.testing.assert_allclose(result.sd["x"], precision**-0.5, rtol=1e-4)


def test_every_cell_and_state_is_recorded_in_its_units():
    circuit = sp.compile_circuit(FARM)
    course = sp.simulate(circuit, {"crop": 5}, steps=200, rates=True)
    widths = [cells.shape[1] for role in course.cells.values() for cells in role.values()]
    assert sum(widths) == circuit.n_neurons and course.unit == "dimensionless"
    rain, soil, crop = course.mean.iloc[-1]
    prediction_errors = [rain - 2, soil - 1 - 0.5 * rain, crop + 3 - 2 * soil]
    np.testing.assert_allclose(course.states["error"].iloc[-1], prediction_errors, atol=1e-8)
    assert np.ptp(course.cells["error"]["crop"], axis=0).max() > 0.01


def test_spiking_plots_agree_on_hertz():
    circuit = sp.compile_circuit(FARM, dynamics="spiking")
    ax = sp.plot.tuning_curves(circuit)
    at_rest = [np.interp(0, *line.get_data()) for line in ax.lines]
    course = sp.simulate(circuit, steps=2000, every=2000, rates=True)
    assert "Hz" in ax.get_ylabel() and course.unit == "Hz"
    np.testing.assert_allclose(course.rates["rain"].iloc[-1], at_rest, atol=1)


@pytest.mark.parametrize("activation", ["tanh", "relu", "softplus"])
@pytest.mark.parametrize("lesion", [None, 0.1])
@pytest.mark.slow
def test_every_built_in_activation_has_a_kernel(activation, lesion):
    model = random_model(5, n=12)
    circuit = sp.compile_circuit(model, 22, activation=activation, noise=0.1 if lesion else 0)
    circuit = sp.lesion(circuit, lesion, rng=0) if lesion else circuit
    assert_kernel_matches_reference(circuit, sampled_cases(model, 3, 0.3), 25, -1)


def test_a_small_job_runs_no_compiled_kernel(monkeypatch):
    monkeypatch.setattr("synaprior.run.machine.run_cases", None)
    monkeypatch.setattr(spectrum, "_iterate", spectrum._iterate.py_func)
    circuit = sp.compile_circuit(FARM)
    assert sp.settle(circuit, {"crop": 5}, sd=True).mean.at[0, "rain"] == pytest.approx(
        22 / 7, 1e-5
    )
    with pytest.raises(TypeError):
        sp.settle(circuit, pd.DataFrame({"crop": np.arange(1000)}))


def test_noise_on_a_spiking_circuit_is_not_ignored_in_silence():
    with pytest.warns(sp.SynapriorWarning, match="add_rate_noise"):
        sp.compile_circuit(FARM, dynamics="spiking", noise=0.1)


def test_choosing_step_sizes_can_be_interrupted():
    calls = []

    def watch():
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt

    question = ask(sp.compile_circuit(chain(40_000), 2), Conditions({"39999": 1}))
    with pytest.raises(KeyboardInterrupt):
        question.start(np.arange(1), Job(True, watch))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sp.compile_circuit(chain(30_000), 2_000), "100,000,000 neurons"),
        (lambda: sp.synapses(sp.compile_circuit(chain(3_000), 400)), "synapses, past the limit"),
        (
            lambda: sp.covariance(sp.compile_circuit(m := chain(15_000)), {}, m.names),
            "name fewer variables",
        ),
        (lambda: sp.simulate(sp.compile_circuit(FARM), steps=10**12, every=10**12), "at most"),
        (lambda: sp.settle(sp.compile_circuit(FARM, 9, "spiking"), max_steps=10**11), "at most"),
        (lambda: sp.settle(sp.compile_circuit(FARM), n_jobs=10**6), "at most 1,024"),
    ],
)
def test_input_past_a_limit_is_refused(call, message):
    with pytest.raises(sp.InputError, match=message):
        call()
