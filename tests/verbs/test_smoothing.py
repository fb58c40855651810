"""With ``smooth=True`` each row is answered from its whole stream, by neurons and by ``exact``."""

import numpy as np
import pandas as pd
import pytest
from temporal_helpers import (
    HMM_EMISSIONS,
    HMM_START,
    HMM_TRANSITIONS,
    RATES,
    VAGUE_STARTS,
    forward_by_hand,
    hard_gaussian,
    hmm,
    nile,
    statsmodels_filter,
    tracker,
    unrolled,
    unrolled_case,
    with_blanks,
)

import synaprior as sp
from synaprior.codes.kalman import tracker as gaussian_tracker

WEATHER = """
lag(wet) ~ bernoulli(0.3); lag(cold) ~ bernoulli(0.6)
cloud ~ bernoulli(0.2 + 0.6*lag(wet)); cold ~ bernoulli(0.1 + 0.8*lag(cold))
wet ~ bernoulli(0.05 + 0.7*cloud + 0.2*cold); coat ~ bernoulli(0.1 + 0.4*wet + 0.4*cold)
"""


def by_neurons(model, stream, **options):
    return sp.track(sp.compile_circuit(model), stream, smooth=True, **options)


def by_exact(model, stream, **options):
    return sp.exact(model, stream, smooth=True, **options)


both = pytest.mark.parametrize("smoothed", [by_neurons, by_exact])


def all_at_once(model, stream, **conditions):
    """The posterior of the unrolled network, as a function from a field to [row, column]."""
    n = len(stream)
    given = {name: unrolled_case(table, n) for name, table in conditions.items()}
    whole = sp.exact(unrolled(model, n), unrolled_case(stream, n), **given)
    columns = [f"{name}@{t}" for t in range(n) for name in model.names]
    return lambda field: getattr(whole, field)[columns].to_numpy().reshape(n, -1)


@both
@pytest.mark.parametrize("example", [nile, tracker])
def test_it_agrees_with_statsmodels(smoothed, example):
    model, stream = example()
    mean, sd, logs = statsmodels_filter(model, stream, smooth=True)
    path, hidden = smoothed(model, stream), sd > 1e-3
    assert ((path.mean - mean) / sd)[hidden].abs().max(axis=None) < 1e-6
    assert (path.sd / sd - 1)[hidden].abs().max(axis=None) < 1e-6
    assert not path.sd[~hidden].any(axis=None)
    np.testing.assert_allclose(path.log_evidence, logs, atol=1e-7)


@pytest.mark.parametrize("seed", range(40))
def test_hard_gaussian_models_are_right_or_flagged(seed):
    model, stream = hard_gaussian(seed, wide=1e3)
    due = all_at_once(model, stream)
    right, path = by_exact(model, stream), by_neurons(model, stream, on_failure="flag")
    unit = np.where(due("sd") > 1e-7, due("sd"), 1e-2 + 1e-2 * abs(due("mean")))
    for field in ("mean", "sd"):
        assert (abs(getattr(right, field) - due(field)) / unit).max(axis=None) < 1e-5
        gaps = (abs(getattr(path, field) - due(field)) / unit).max(axis=1)
        assert (gaps[path.status == "settled"] < 1e-3).all()


@pytest.mark.parametrize("start", VAGUE_STARTS)
def test_a_vague_start_is_settled_and_right(start):
    model = sp.parse_equations(VAGUE_STARTS[start])
    path, right = by_neurons(model, RATES), by_exact(model, RATES)
    assert ((path.mean - right.mean) / right.sd)["x"].abs().max() < 1e-3
    np.testing.assert_allclose(path.sd, right.sd, 1e-3)


@both
def test_sensors_and_interventions(smoothed):
    model, stream = tracker(8)
    do = pd.DataFrame({"vx": np.where(np.arange(8) == 4, 0.5, np.nan)})
    noise = pd.DataFrame({"seen_x": np.linspace(0.5, 2, 8)}).where(stream.notna())
    due = all_at_once(model, stream, do=do, evidence_sd=noise)
    path = smoothed(model, stream, do=do, evidence_sd=noise.fillna(1))
    np.testing.assert_allclose(path.mean, due("mean"), atol=1e-7)
    np.testing.assert_allclose(path.sd, due("sd"), atol=1e-7)


@both
def test_a_long_hidden_markov_stream_agrees_with_forward_backward(smoothed):
    model, stream = hmm(600)
    seen = stream["umbrella"].map({"no": 0, "yes": 1})
    likelihoods = [np.ones(3) if np.isnan(k) else HMM_EMISSIONS[:, int(k)] for k in seen]
    beliefs, later = forward_by_hand(likelihoods, HMM_START)[0], np.ones(3)
    for t in reversed(range(600)):
        beliefs[t] = beliefs[t] * later / (beliefs[t] @ later)
        later = HMM_TRANSITIONS @ (likelihoods[t] * later)
        later /= later.sum()
    np.testing.assert_allclose(
        smoothed(model, stream).probabilities["weather"], beliefs, atol=1e-12
    )


@both
@pytest.mark.parametrize("seed", range(4))
def test_variables_between_the_lags_are_revised_too(smoothed, seed):
    model = sp.parse_equations(WEATHER)
    stream = with_blanks(model.sample(6, rng=seed), 0.7, seed).drop(columns="cloud")
    do = pd.DataFrame({"cloud": [np.nan, np.nan, 1, np.nan, np.nan, np.nan]})
    due = all_at_once(model, stream, do=do)("probabilities")
    np.testing.assert_allclose(smoothed(model, stream, do=do).probabilities, due, atol=1e-12)


def test_exact_smooths_a_switch_with_continuous_readings():
    text = "lag(on) ~ bernoulli(0.5); on ~ bernoulli(0.1 + 0.8*lag(on)); y ~ normal(2*on, 1)"
    model, stream = sp.parse_equations(text), pd.DataFrame({"y": [0.9, np.nan, 2.5, 2.2]})
    due = all_at_once(model, stream)("mean")
    np.testing.assert_allclose(by_exact(model, stream).mean, due, atol=1e-6)


def test_a_past_that_was_too_rare_to_hold_is_flagged():
    """State b is held at its floor, and then outweighs a as the way to c. Filtering never minds."""
    moves = [[1, 1e-150, 1e-70, 0], [0, 0.5, 0.5, 0], [0, 0, 0, 1], [0, 0, 0, 1]]
    signs = [[1, 1e-40, 0, 0], [0.5, 0.5, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    nodes = {
        "lag(x)": sp.DiscreteNode([*"abcd"], [1, 0, 0, 0]),
        "x": sp.DiscreteNode([*"abcd"], moves, ["lag(x)"]),
        "y": sp.DiscreteNode([*"abcd"], signs, ["x"]),
    }
    model = sp.TemporalNetwork(sp.DiscreteNetwork.from_nodes(nodes), ["x"])
    stream = pd.DataFrame({"y": ["a", "b", None, "d"]})
    assert (sp.track(sp.compile_circuit(model), stream).status == "settled").all()
    assert by_exact(model, stream).probabilities["x"]["a"][1] > 0.99
    path = by_neurons(model, stream, on_failure="flag")
    assert path.probabilities["x"]["a"][1] < 0.01 and path.status[1] == "unsettled"


@both
@pytest.mark.parametrize("example", [tracker, hmm])
def test_streams_do_not_revise_each_other(smoothed, example, monkeypatch):
    monkeypatch.setattr(gaussian_tracker, "_PRODUCTS_AT_ONCE", 5000)  # A few rows at a time.
    model, stream = example(20)
    field = "mean" if example is tracker else "probabilities"
    together = getattr(smoothed(model, stream.assign(who=[1, 2] * 10), by="who"), field)
    for rows in (slice(0, None, 2), slice(1, None, 2)):
        alone = getattr(by_exact(model, stream[rows].reset_index(drop=True)), field)
        np.testing.assert_allclose(together[rows], alone, atol=1e-8)


def test_it_goes_on_from_a_state_and_leaves_the_filters():
    model, stream = nile()
    circuit, whole = sp.compile_circuit(model), by_exact(model, stream)
    first = sp.track(circuit, stream[:50], smooth=True)
    rest = sp.track(circuit, stream[50:], state=first.state, smooth=True)
    np.testing.assert_allclose(rest.mean, whole.mean[50:], 1e-9)
    pd.testing.assert_frame_equal(first.prediction, sp.track(circuit, stream[:50]).prediction)


@pytest.mark.parametrize("example", [nile, hmm])
def test_the_answer_comes_from_the_neurons(example):
    model, stream = example()
    field, circuit = "mean" if example is nile else "probabilities", sp.compile_circuit(model)
    dead = sp.track(sp.lesion(circuit, 1.0), stream, smooth=True, on_failure="flag")
    assert getattr(dead, field).iloc[:, 0].isna().all() and (dead.status != "settled").all()

    hurt = sp.add_weight_noise(circuit, 0.02, rng=0)
    path = sp.track(hurt, stream, smooth=True, on_failure="flag")
    right = by_exact(model, stream)
    gaps = (getattr(path, field) - getattr(right, field)).iloc[:, 0].abs()
    gaps /= right.sd["level"] if example is nile else 1
    assert gaps.max() > 1e-3 and (gaps <= 1.001 * path.error).all()


def test_other_circuits_refuse_it():
    drifting = sp.parse_equations("lag(x) ~ normal(0, 1); x ~ normal(sin(lag(x)), 1)")
    for circuit in [
        sp.compile_circuit(drifting, code="sampling"),
        sp.compile_circuit(hmm()[0], dynamics="spiking"),
        sp.compile_circuit(nile()[0], dynamics="cortical"),
    ]:
        with pytest.raises(sp.InputError, match="smooth is for codes 'mean' and 'population', in"):
            sp.track(circuit, {}, smooth=True)
    with pytest.raises(sp.InputError, match="no lag"):
        sp.exact(sp.parse_equations("x ~ normal(0, 1)"), smooth=True)
