"""Every circuit can be recorded, and its cells' activity holds the belief."""

import numpy as np
import pandas as pd
import pytest

import synaprior as sp

GAUSSIAN = sp.parse_equations("x ~ normal(0, 1); y ~ normal(x, 1)")
DISCRETE = sp.parse_equations("x ~ bernoulli(0.3); y ~ bernoulli(0.2 + 0.6*x)")
NONLINEAR = sp.parse_equations("x ~ normal(0, 1); y ~ normal(exp(x), 0.5)")
WALK = "lag(x) ~ normal(0, 1); x ~ normal(lag(x), 1); "
CASES = pd.DataFrame({"y": [1, 0]})
JOINT = np.array([[0.56, 0.14, 0.06, 0.24], [0, 7 / 19, 0, 12 / 19], [28 / 31, 0, 3 / 31, 0]])


def value_cells(run, variable="x"):
    return run.neurons.query("variable == @variable and role == 'value'").index


def decoded(circuit, run, bin):
    """x, from its own cells' rates alone, as a share of their range."""
    cells = value_cells(run)
    rates = run.rates(bin=bin)[cells] / (1000 if run.unit == "Hz" else 1)
    return rates @ circuit.design.decoders.ravel()[cells]


@pytest.mark.parametrize("dynamics", ["fast", "spiking"])
def test_a_mean_code_holds_the_prior_until_onset_and_then_the_posterior(dynamics):
    circuit = sp.compile_circuit(GAUSSIAN, dynamics=dynamics)
    run = sp.record(circuit, {"y": [2, -1]}, duration=1.2, onset=0.4, trials=2)
    course = (circuit.ranges[0] * decoded(circuit, run, 0.4)).unstack("time")
    close = {"abs": 1e-4 if dynamics == "fast" else 0.1}
    assert course[0.0].tolist() == pytest.approx([0] * 4, **close)
    assert course[0.8].tolist() == pytest.approx([1, 1, -0.5, -0.5], **close)
    assert run.mean["x"].tolist() == pytest.approx([1, 1, -0.5, -0.5], **close)
    assert run.expected["x"].tolist() == pytest.approx([1, -0.5], abs=1e-4)
    assert set(run.status) == {"settled"} and run.sd.isna().all(axis=None)
    assert len(run.neurons) == circuit.n_neurons and (run.spikes is None) == (dynamics == "fast")


def test_rates_are_those_that_simulate_shows_at_each_step():
    circuit = sp.compile_circuit(GAUSSIAN)
    run = sp.record(circuit, {"y": 2}, duration=0.02)
    course = sp.simulate(circuit, {"y": 2}, steps=20, rates=True).cells
    for (role, variable), cells in run.neurons.groupby(["role", "variable"]).groups.items():
        rates = course[role][variable].to_numpy()[1:]
        assert run.rates(bin=0.001)[cells].to_numpy() == pytest.approx(rates)
        assert run.rates(0.005, bin=0.01)[cells].to_numpy() == pytest.approx(
            np.array([rates[5:15].mean(axis=0), rates[15:].mean(axis=0)])
        )
    assert sp.record(circuit, {"y": 2}, duration=0.004).status.item() == "unsettled"


@pytest.mark.parametrize("options", [{}, {"dynamics": "spiking"}, {"code": "sampling"}], ids=str)
def test_a_discrete_pool_fires_as_each_joint_state_is_probable(options):
    run = sp.record(sp.compile_circuit(DISCRETE, **options), CASES, duration=2, onset=1, trials=2)
    states = run.neurons["state"]
    assert states.unique().tolist() == ["0, 0", "0, 1", "1, 0", "1, 1"]
    assert run.neurons.groupby("state")["preferred"].first().tolist() == [0, 0, 1, 1]
    rates = run.rates(bin=1).T.groupby(states).sum().T.groupby(["case", "time"]).mean()
    shares = rates.div(rates.sum(axis=1), axis=0).to_numpy()
    assert shares == pytest.approx(JOINT[[0, 1, 0, 2]], abs=0.04)
    chances = np.repeat([12 / 19, 3 / 31], 2)
    assert run.density("x")[1].to_numpy() == pytest.approx(chances, abs=0.05)
    assert run.sd["x"].to_numpy() == pytest.approx(np.sqrt(chances * (1 - chances)), abs=0.05)


def test_a_pool_goes_by_the_variable_that_is_asked_for():
    run = sp.record(sp.compile_circuit(DISCRETE), {"x": 1}, variables=["y"])
    by_value = run.rates(0.05).iloc[0][value_cells(run, "y")].groupby(run.neurons["preferred"])
    assert by_value.sum().tolist() == pytest.approx([0.2, 0.8])
    harmed = sp.lesion(sp.compile_circuit(DISCRETE), 1.0, cells="value")
    assert not sp.record(harmed).neurons["alive"].any()


def test_a_nonlinear_circuit_s_cells_climb_to_the_mode():
    circuit = sp.compile_circuit(NONLINEAR)
    run = sp.record(circuit, {"y": [1.2, 1.5, 2]}, duration=0.08, onset=0.02)
    grid = np.linspace(-1, 2, 300_001)
    modes = [grid[(grid**2 + 4 * (y - np.exp(grid)) ** 2).argmin()] for y in (1.2, 1.5, 2)]
    assert run.mean["x"].tolist() == pytest.approx(modes, abs=1e-4)
    course = decoded(circuit, run, 0.02).unstack("time")
    assert course[0.0].tolist() == pytest.approx([0] * 3, abs=1e-6)
    assert (course[0.06] / course[0.06].iloc[0]).tolist() == pytest.approx(
        np.divide(modes, modes[0]), rel=1e-3
    )


@pytest.mark.parametrize("model", [GAUSSIAN, NONLINEAR], ids=lambda model: model.kind)
def test_a_sampling_code_s_variability_falls_at_onset_from_the_prior_s(model):
    circuit, right = sp.compile_circuit(model, code="sampling"), sp.exact(model, {"y": 2})
    run = sp.record(circuit, {"y": 2}, duration=1, onset=0.5, trials=6)
    mean, sd = right.mean["x"].item(), right.sd["x"].item()
    assert run.mean["x"].mean() == pytest.approx(mean, abs=0.1 * sd)
    assert run.sd["x"].mean() == pytest.approx(sd, rel=0.1) and run.mean["x"].nunique() == 6
    course = decoded(circuit, run, 0.001).unstack("time").to_numpy()
    assert course[:, 500:].std() / course[:, :500].std() == pytest.approx(sd, rel=0.15)


def test_counts_agree_with_the_spikes_and_carry_the_case_s_columns():
    circuit = sp.compile_circuit(GAUSSIAN, dynamics="spiking")
    cases = pd.DataFrame({"y": [2, -1], "block": ["a", "b"], "count": [7, 8]}, index=[5, 3])
    options = {"duration": 0.3, "trials": 3, "ignore_unused": True, "variables": ["x"]}
    run = sp.record(circuit, cases, **options)
    counts = run.counts(0.1, 0.25)
    assert counts.columns.tolist() == [
        "case",
        "trial",
        "neuron",
        "count",
        "y",
        "block",
        "count (case)",
    ]
    assert counts.groupby("case")["block"].unique().map(list).tolist() == [["a"], ["b"]]
    within = run.spikes.query("0.1 <= time < 0.25").groupby(["case", "trial", "neuron"]).size()
    assert counts.query("count > 0").set_index(within.index.names)["count"].to_dict() == dict(
        within
    )
    assert (run.rates(bin=0.1).sum() * 0.1).sum() == pytest.approx(len(run.spikes))
    assert run.mean["x"].nunique() == 6
    again, other = (sp.record(circuit, cases, rng=k, n_jobs=1, **options) for k in (0, 1))
    assert again.spikes.equals(run.spikes) and not other.spikes.equals(run.spikes)


def test_each_trial_gets_its_own_case_s_conditions():
    circuit = sp.compile_circuit(GAUSSIAN, dynamics="spiking")
    cases = pd.DataFrame({"y": [3.0, 3.0]}, index=["clear", "vague"])
    noise = pd.DataFrame({"y": [2.0, 0.01]}, index=["vague", "clear"])
    run = sp.record(circuit, cases, evidence_sd=noise, duration=1, onset=0.1, trials=2)
    assert run.mean["x"].tolist() == pytest.approx([1.5, 1.5, 0.5, 0.5], abs=0.05)


def test_a_nonlinear_circuit_takes_an_onset_with_uncertain_evidence():
    run = sp.record(
        sp.compile_circuit(NONLINEAR), {"y": 2}, evidence_sd={"y": 0.75**0.5}, onset=0.01
    )
    grid = np.linspace(0, 1, 100_001)
    assert run.mean["x"].item() == pytest.approx(
        grid[(grid**2 + (2 - np.exp(grid)) ** 2).argmin()], abs=1e-4
    )


@pytest.mark.parametrize("dynamics", ["fast", "spiking"])
def test_dead_cells_are_silent_and_the_answer_goes(dynamics):
    circuit = sp.lesion(sp.compile_circuit(GAUSSIAN, dynamics=dynamics), 1.0, variables=["x"])
    run = sp.record(circuit, {"y": 2}, duration=0.2)
    assert run.neurons["alive"].tolist() == (run.neurons["variable"] == "y").tolist()
    assert (run.rates().iloc[0] > 0).tolist() == run.neurons["alive"].tolist()
    assert np.isnan(run.mean["x"].item()) and run.status.item() == "unsettled"
    assert run.expected["x"].item() == pytest.approx(1, abs=1e-4)
    with pytest.raises(sp.NotSettledError, match="row 1: trial 0"):
        sp.record(circuit, {"y": 2}, duration=0.2, on_failure="raise")


def test_a_cortical_circuit_hears_nothing_before_onset():
    circuit = sp.compile_circuit(GAUSSIAN, dynamics="cortical")
    run = sp.record(circuit, {"y": [3, -3]}, duration=3, onset=1, trials=2)
    assert run.mean["x"].tolist() == pytest.approx([1.5, 1.5, -1.5, -1.5], abs=0.2)
    cells = run.neurons.query("variable == 'x' and role == 'value'")
    rates = run.rates(bin=1)[cells.index].T.groupby(cells["pool"]).mean().T
    lead = (rates["on"] - rates["off"]).groupby(["case", "time"]).mean() / (2 * 18)
    assert (circuit.ranges[0] * lead[:, 0.0]).tolist() == pytest.approx([0, 0], abs=0.2)
    assert (circuit.ranges[0] * lead[:, 2.0]).tolist() == pytest.approx([1.5, -1.5], abs=0.2)


def test_a_long_recording_is_the_same_when_kept_in_pieces(monkeypatch):
    circuits = [sp.compile_circuit(GAUSSIAN, dynamics=name) for name in ("fast", "spiking")]
    whole = [sp.record(own, CASES, duration=0.05, onset=0.01).rates(bin=0.001) for own in circuits]
    monkeypatch.setattr("synaprior.codes.recording.cases._VALUES_AT_ONCE", 50)
    for own, rates in zip(circuits, whole, strict=True):
        pieces = sp.record(own, CASES, duration=0.05, onset=0.01).rates(bin=0.001)
        assert pieces.to_numpy() == pytest.approx(rates.to_numpy())


@pytest.mark.parametrize("dynamics", ["fast", "spiking"])
def test_a_discrete_tracker_s_cells_hold_each_prediction_and_then_each_belief(dynamics):
    text = "lag(x) ~ bernoulli(0.5); x ~ bernoulli(0.1 + 0.7*lag(x)); y ~ bernoulli(0.2 + 0.6*x)"
    circuit = sp.compile_circuit(sp.parse_equations(text), dynamics=dynamics)
    run = sp.record(circuit, CASES, duration=2, onset=1, trials=2, variables=["x"])
    belief, due = 0.5, []
    for if_on in (0.8, 0.2):
        prediction = 0.1 + 0.7 * belief
        belief = prediction * if_on / (prediction * if_on + (1 - prediction) * (1 - if_on))
        due.append([prediction, belief])
    rates = run.rates(bin=0.5)[value_cells(run)]
    shares = rates.T.groupby(run.neurons["preferred"]).sum().T[1] / rates.sum(axis=1)
    found = shares.groupby(["case", "time"]).mean().unstack()[[0.5, 1.5]]
    assert found.to_numpy() == pytest.approx(np.array(due), abs=0.01)
    assert run.mean["x"].tolist() == pytest.approx(np.repeat(due, 2, axis=0)[:, 1], abs=0.01)
    assert set(run.status) == {"settled"}


def test_a_kalman_circuit_s_cells_hold_each_prediction_and_then_each_mean():
    model = sp.parse_equations("lag(x) ~ normal(3, 1); x ~ normal(0.9*lag(x), 1); y ~ normal(x, 1)")
    circuit = sp.compile_circuit(model)
    run = sp.record(circuit, {"y": [5, 2, np.nan]}, duration=0.2, onset=0.1, trials=2)
    mean, variance, due, sds = 3.0, 1.0, [], []
    for y in (5, 2, None):
        prediction, variance = 0.9 * mean, 0.81 * variance + 1
        gain = 0 if y is None else variance / (variance + 1)
        mean, variance = prediction + gain * ((y or 0) - prediction), (1 - gain) * variance
        due += [[prediction, mean]] * 2
        sds += [variance**0.5] * 2
    ranges = 2 ** (np.floor(np.log2(due)) + 1)  # The power of two above what is coded.
    assert decoded(circuit, run, 0.1).unstack("time").to_numpy() * ranges == pytest.approx(
        np.array(due)
    )
    assert run.mean["x"].tolist() == pytest.approx(np.array(due)[:, 1])
    assert run.sd["x"].tolist() == pytest.approx(sds) and set(run.status) == {"settled"}


def test_a_particle_tracker_s_cells_draw_from_the_prediction_and_then_the_belief():
    text = WALK + "y ~ normal(exp(x), 0.5)"
    circuit = sp.compile_circuit(sp.parse_equations(text), code="sampling")
    right = sp.exact(sp.parse_equations(text.replace("lag(x)", "before")), {"y": 2})
    mean, sd = right.mean["x"].item(), right.sd["x"].item()
    run = sp.record(circuit, {"y": 2}, duration=2, onset=1, trials=2)
    assert run.mean["x"].tolist() == pytest.approx([mean] * 2, abs=0.1 * sd)
    assert run.sd["x"].tolist() == pytest.approx([sd] * 2, rel=0.1) and run.mean["x"].is_unique
    course = decoded(circuit, run, 0.001).unstack("time").to_numpy()
    before, after = np.hsplit(course * 2**0.5 / course[:, :1000].std(), 2)
    assert (before.mean(), after.mean()) == pytest.approx((0, mean), abs=0.15)
    assert after.std() == pytest.approx(sd, rel=0.2)


def test_a_cortical_tracker_takes_an_onset_in_each_row():
    circuit = sp.compile_circuit(sp.parse_equations(WALK + "y ~ normal(x, 1)"), dynamics="cortical")
    run = sp.record(circuit, {"y": [3, -3]}, onset=1.003)
    assert run.mean["x"].tolist() == pytest.approx([2, -1.125], abs=0.2)
    cells = run.neurons.query("variable == 'y' and role == 'sensory'")
    rates = run.rates(0.003, bin=1)[cells.index].T.groupby(cells["pool"]).mean().T
    lead = (rates["on"] - rates["off"])[0, 0]
    assert abs(lead.iloc[0]) < 0.5 * lead.iloc[1]


def test_identical_trials_have_no_noise_correlations():
    run = sp.record(sp.compile_circuit(GAUSSIAN), {"y": [2, -1, 0.3]}, onset=0.05, trials=3)
    assert run.noise_correlations().isna().all(axis=None)


def test_refusals():
    circuit = sp.compile_circuit(GAUSSIAN)
    run = sp.record(circuit, {"y": 1}, duration=0.1)
    flat = sp.compile_circuit(sp.parse_equations("x ~~ flat; y ~ 1*x; y ~~ 1*y"))
    calls = {
        "includes it": lambda: sp.record(circuit, duration=0.2, onset=0.2),
        "before onset there is no evidence": lambda: sp.record(flat, {"y": 1}, onset=0.1),
        "past the limit": lambda: sp.record(circuit, duration=99_000),
        "number of cases": lambda: sp.record(circuit, pd.DataFrame({"y": []})),
        "stop": lambda: run.counts(0.05, 0.2),
        "bin": lambda: run.rates(bin=0),
        "do not spike": run.to_neo,
    }
    for words, call in calls.items():
        with pytest.raises(sp.InputError, match=words):
            call()
