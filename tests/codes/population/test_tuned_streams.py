from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import synaprior as sp
from synaprior.codes.population.tuned.streams.stages import Stages
from synaprior.codes.population.tuned.streams.suiting import check_suited

WALK = "lag(x) ~ normal(0, 1); x ~ student_t(4, lag(x), 0.4); y ~ student_t(3, x, 0.5)"
RING = """
lag(x) ~ von_mises(3, 1); turn ~~ flat
x ~ von_mises(lag(x) + turn, 30); y ~ von_mises(x, 2)
"""
LINE, CIRCLE = np.linspace(-30, 30, 1001), np.linspace(-np.pi, np.pi, 301)[1:]


def tracked(text, stream, code=None, **options):
    return sp.track(sp.compile_circuit(sp.parse_equations(text), code=code), stream, **options)


def forward_backward(start, moves, likelihoods):
    """The filtered and smoothed beliefs, and the log evidence. A move is [to, from]."""
    beliefs, logs, belief = [], [], start / start.sum()
    for move, likelihood in zip(moves, likelihoods, strict=True):
        belief = np.nan_to_num(likelihood, nan=1) * (move @ belief)
        logs.append(np.log(belief.sum()))
        beliefs.append(belief := belief / belief.sum())
    smoothed, later = np.array(beliefs), np.ones(len(start))
    for t in reversed(range(len(beliefs))):
        smoothed[t] *= later / (smoothed[t] @ later)
        later = (later * np.nan_to_num(likelihoods[t], nan=1)) @ moves[t]
        later /= later.max()
    return np.array(beliefs), smoothed, np.array(logs)


def assert_close(path, name, mean, sd, tolerance=0.01):
    apart = path.mean[name] - mean
    apart = np.angle(np.exp(1j * apart)) if name in path.angles else apart
    assert (np.maximum(abs(apart), abs(path.sd[name] - sd)) <= tolerance * sd + 1e-9).all()


def moments(beliefs, values):
    mean = beliefs @ values
    return mean, np.sqrt(beliefs @ values**2 - mean**2)


@pytest.fixture(scope="module")
def walk():
    stream = sp.parse_equations(WALK).sample(30, rng=1)[["y"]]
    stream.loc[[4, 5], "y"], stream.loc[15:, "y"] = np.nan, stream["y"][15:] + 8
    move = stats.t.pdf(LINE[:, None], 4, LINE, 0.4) * (LINE[1] - LINE[0])
    likelihoods = stats.t.pdf(stream.to_numpy(), 3, LINE, 0.5)
    return stream, *forward_backward(stats.norm.pdf(LINE), [move] * 30, likelihoods)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_walk_with_a_shift_in_level_is_the_grid_filter_by_default(walk, smooth):
    stream, *beliefs, logs = walk
    path = tracked(WALK, stream, smooth=smooth)
    assert_close(path, "x", *moments(beliefs[smooth], LINE), 1e-3)
    np.testing.assert_allclose(path.log_evidence, logs, atol=1e-4)
    density = path.density("x")
    np.testing.assert_allclose(density.sum(axis=1), 1)
    np.testing.assert_allclose(density @ density.columns, path.mean["x"], atol=1e-9)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_ring_integrates_turns_as_forward_backward_does(smooth):
    rng = np.random.default_rng(0)
    stream = pd.DataFrame({"turn": rng.normal(0.3, 0.3, 40)})
    stream["y"] = (3 + stream["turn"].cumsum() + rng.normal(0, 0.6, 40)).where(stream.index % 9 > 3)
    moves = [stats.vonmises.pdf(CIRCLE[:, None] - CIRCLE - turn, 30) for turn in stream["turn"]]
    likelihoods = stats.vonmises.pdf(stream[["y"]].to_numpy() - CIRCLE, 2)
    beliefs = forward_backward(stats.vonmises.pdf(CIRCLE - 3, 1), moves, likelihoods)[smooth]
    resultant, path = beliefs @ np.exp(1j * CIRCLE), tracked(RING, stream, smooth=smooth)
    assert_close(path, "x", np.angle(resultant), np.sqrt(-2 * np.log(abs(resultant))), 1e-6)
    assert path.mean.abs().max(axis=None) <= np.pi
    assert smooth or path.prediction_error["y"].abs().max() <= np.pi


GAUSSIAN = {
    "far from a vague start": "lag(x) ~ normal(0, 1e4); x ~ normal(lag(x), 1); y ~ normal(x, 2)",
    "a trend": "lag(x) = 0; x ~ normal(lag(x) + 6, 1); y ~ normal(x, 1)",
    "a race": "lag(x) ~ normal(0, 1); x ~ normal(lag(x) + 500, 1); y ~ normal(x, 1)",
    "a slow return": "lag(x) ~ normal(900, 1); x ~ normal(0.99*lag(x), 1); y ~ normal(x, 1)",
    "a slow drift": "lag(x) ~ normal(0, 3); x ~ normal(lag(x), 0.001); y ~ normal(x, 1)",
    "a constant": "lag(x) ~ normal(0, 3); x = lag(x); y ~ normal(x, 1)",
    "a late sensor": "lag(x) ~ normal(0, 1); m = 0.9*lag(x); x ~ normal(m, 1); y ~ normal(m, 1)",
    "a change": "lag(x) ~ normal(0, 1); x ~ normal(lag(x)/2, 1); d = x - lag(x); y ~ normal(d, 1)",
    "a trend seen late": "lag(x) ~ normal(0, 1); x ~ normal(lag(x) + 3, 1); y ~ normal(lag(x), 1)",
    "a faint cue": "lag(x) ~ normal(0, 1); x ~ normal(0.9*lag(x), 1); y ~ normal(x, 1e5)",
    "a hidden cue": "lag(x) = 0; x ~ normal(lag(x)/2, 1); z ~ normal(x, 1); y ~ normal(z, 1)",
    "itself seen": "lag(y) ~ normal(0, 1); y ~ normal(0.8*lag(y), 1)",
}


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("name", GAUSSIAN)
def test_tuned_cells_are_the_kalman_filter_and_smoother(name, smooth):
    model = sp.parse_equations(GAUSSIAN[name])
    stream = model.sample(24, rng=0)[["y"]]
    stream.loc[[3, 9, 10], "y"] = np.nan
    path = tracked(GAUSSIAN[name], stream, "population", smooth=smooth)
    right = sp.exact(model, stream, smooth=smooth)
    for variable in model.names:
        assert_close(path, variable, right.mean[variable], right.sd[variable])
    np.testing.assert_allclose(path.log_evidence, right.log_evidence, atol=0.01)


def test_known_inputs_readings_and_interventions():
    text = "lag(x) ~ normal(0, 1); u ~~ flat; x ~ normal(lag(x) + u, 0.5); y ~ normal(x, 1)"
    blank = np.nan
    stream = pd.DataFrame({"u": [0, 300, -2, 1, 1], "y": [1, 301, blank, 5, 7]})
    stream["x"] = [blank, blank, 298, blank, blank]
    given = {"evidence_sd": {"x": 0.7, "y": 0.3}, "do": pd.DataFrame({"x": [4.0]}, [3])}
    given["do"] = given["do"].reindex(stream.index)
    path, right = (
        tracked(text, stream, "population", **given),
        sp.exact(sp.parse_equations(text), stream, **given),
    )
    for name in "xy":
        assert_close(path, name, right.mean[name], right.sd[name])


def test_regimes_with_a_hidden_number_are_the_exact_filter():
    text = """
    lag(k) ~ bernoulli(0.3); k ~ bernoulli(0.1 + 0.8*lag(k))
    rate ~ gamma(3, 2 - k); y ~ poisson(4*rate)
    """
    stream = pd.DataFrame({"y": [3, 20, np.nan, 15, 1]})
    path, right = (
        tracked(text, stream, smooth=True),
        sp.exact(sp.parse_equations(text), stream, smooth=True),
    )
    np.testing.assert_allclose(path.probabilities, right.probabilities, atol=1e-6)
    for name in ("rate", "y"):
        assert_close(path, name, right.mean[name], right.sd[name], 1e-4)


def test_a_positive_variable_and_a_count_agree_with_particles():
    for text in (
        "lag(x) ~ lognormal(0, 0.3); x ~ lognormal(log(lag(x)) + 0.2, 0.2); y ~ poisson(5*x)",
        "lag(x) = 4; x ~ poisson(0.8*lag(x) + 2); y ~ binomial(x, 0.5)",
    ):
        stream = sp.parse_equations(text).sample(8, rng=0)[["y"]]
        path, drawn = (tracked(text, stream, code) for code in ("population", "sampling"))
        assert_close(drawn, "x", path.mean["x"], path.sd["x"], 0.05)


def test_a_constant_chance_is_learned_as_by_the_beta_distribution():
    text = "lag(p) ~ uniform(0, 1); p = lag(p); y ~ bernoulli(p)"
    heads = 1.0 * (np.random.default_rng(0).random(500) < 0.9)
    path = tracked(text, pd.DataFrame({"y": heads}))
    right = stats.beta(1 + heads.cumsum(), 1 + (1 - heads).cumsum())
    assert_close(path, "p", right.mean(), right.std(), 1e-4)
    drawn = tracked(text, {"y": heads[0]}, "sampling")
    assert_close(drawn, "p", right.mean()[0], right.std()[0], 0.05)


def test_a_blank_is_read_from_cells_at_some_of_which_it_overflows():
    text = "lag(h) ~ normal(0, 0.8); h ~ normal(lag(h), 0.6); y ~ normal(0, exp(h))"
    assert tracked(text, {}).sd["y"].item() == pytest.approx(np.e, rel=1e-6)


def test_a_stream_in_pieces_goes_on_from_a_saved_state_and_circuit(tmp_path):
    model = sp.parse_equations(GAUSSIAN["a trend"])
    stream, circuit = model.sample(60, rng=0)[["y"]], sp.compile_circuit(model, code="population")
    sp.save(sp.track(circuit, stream[:37]).state, tmp_path / "state.npz")
    sp.save(circuit, tmp_path / "circuit.npz")
    state = sp.load(tmp_path / "state.npz")
    later = sp.track(sp.load(tmp_path / "circuit.npz"), stream[37:], state=state)
    pd.testing.assert_frame_equal(later.mean, sp.track(circuit, stream).mean[37:], rtol=1e-12)
    with pytest.raises(sp.InputError, match="prefer other values"):
        tracked(GAUSSIAN["far from a vague start"], stream, "population", state=state)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (
            "lag(x) ~ normal(0, 1); x ~ normal(lag(x), 0.1); y ~ normal(x + x^3/1e9, 0.1)",
            [0, 40, 40],
        ),
        ("lag(x) ~ normal(0, 1); x ~ student_t(1, lag(x), 1); y ~ normal(x, 1)", [0, np.nan]),
        ("lag(x) ~ normal(0, 1); x ~ student_t(3, lag(x), 1); y ~ normal(x^2, 1)", [1, 4e6]),
        ("lag(x) ~ normal(0, 1); x ~ student_t(2, lag(x), 1); y ~ student_t(2, x, 1)", [0, 1e9]),
    ],
)
def test_what_the_cells_cannot_hold_is_flagged(text, values):
    path = tracked(text, pd.DataFrame({"y": values}), on_failure="flag")
    assert path.status.tolist() == ["settled"] + ["unsettled"] * (len(values) - 1)


def test_a_belief_that_shrinks_into_one_cell_is_flagged():
    text = "lag(x) ~ normal(0, 1); x ~ normal(0.9*lag(x), 0.0001); y ~ normal(x, 1)"
    stream = pd.DataFrame({"y": np.zeros(150)})
    path = tracked(text, stream, "population", on_failure="flag")
    ratios = path.sd["x"] / sp.exact(sp.parse_equations(text), stream).sd["x"]
    assert ratios.iloc[-1] > 1.2
    assert abs(ratios[path.status == "settled"] - 1).max() < 0.1


def test_an_angle_may_be_sensed_off_the_circle():
    text = "lag(x) ~ von_mises(3, 1); x ~ von_mises(lag(x), 20); y ~ normal(x/2, 1)"
    stream = pd.DataFrame({"y": [2.7, -2, -1, 3]})
    values = np.pi * (np.arange(-299, 300, 2) / 300)
    moves = [stats.vonmises.pdf(values[:, None] - values, 20)] * 4
    likelihoods = stats.norm.pdf(stream.to_numpy(), values / 2)
    beliefs = forward_backward(stats.vonmises.pdf(values - 3, 1), moves, likelihoods)[0]
    resultant, path = beliefs @ np.exp(1j * values), tracked(text, stream)
    assert_close(path, "x", np.angle(resultant), np.sqrt(-2 * np.log(abs(resultant))), 0.02)


def test_the_answer_is_in_the_cells_and_their_weights(walk):
    circuit, stream = sp.compile_circuit(sp.parse_equations(WALK)), walk[0]
    dead = sp.track(sp.lesion(circuit, 1), stream, on_failure="flag")
    assert dead.mean.isna().all(axis=None)
    assert (dead.status == "unsettled").all()
    right = sp.track(circuit, stream)
    for harmed in (sp.lesion(circuit, 0.3, rng=0), sp.add_weight_noise(circuit, 0.3, rng=0)):
        path = sp.track(harmed, stream, on_failure="flag")
        gaps = abs(path.mean - right.mean)["x"] / right.sd["x"]
        assert gaps.max() > 0.01
        assert (gaps <= path.error).all()


def test_noise_on_a_ring_s_weights_is_felt_through_its_turns():
    circuit = sp.compile_circuit(sp.parse_equations(RING))
    noisy, stream = sp.add_weight_noise(circuit, 0.5, rng=0), pd.DataFrame({"turn": [1.0, 2.0]})
    clean = sp.track(circuit, stream).mean["x"]
    only = noisy.wiring.connections["transition"]
    noisy = replace(circuit, damage=circuit.wiring.reconnected(transition=only))
    assert abs(sp.track(noisy, stream, on_failure="flag").mean["x"] - clean).min() > 1e-4


def test_a_ring_spikes_and_is_recorded():
    model, stream = sp.parse_equations(RING), pd.DataFrame({"turn": 0.5, "y": [3.0, -2.6, -2.2]})
    right, circuit = tracked(RING, stream), sp.compile_circuit(model, dynamics="spiking")
    assert_close(sp.track(circuit, stream, duration=1), "x", right.mean["x"], right.sd["x"], 0.05)
    run = sp.record(circuit, stream, duration=0.5, rng=0)
    resultant = run.rates().to_numpy() @ np.exp(1j * run.neurons["preferred"].to_numpy(float))
    np.testing.assert_allclose(np.angle(resultant / np.exp(1j * right.mean["x"])), 0, atol=0.05)
    quiet = sp.record(sp.compile_circuit(model), stream, duration=0.01)
    np.testing.assert_allclose(quiet.rates(), right.density("x"), atol=1e-12)
    np.testing.assert_allclose(quiet.density("x"), right.density("x"), atol=1e-12)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (WALK + "; lag(v) ~ normal(0, 1); v ~ laplace(lag(v) + x, 1)", "joint values of x, v"),
        ("lag(x) = 0; v ~ laplace(0, 1); x = lag(x) + v", "'x' is lagged, and has no noise"),
        ("lag(x) ~ normal(0, 1); x ~ lognormal(lag(x)/2, 1)", "starts at values"),
    ],
)
def test_a_model_that_does_not_fit_gets_particles_or_a_refusal(text, words):
    assert sp.compile_circuit(model := sp.parse_equations(text)).code == "sampling"
    with pytest.raises(sp.InputError, match=f"{words}.*code='sampling'"):
        sp.compile_circuit(model, code="population")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lag(x) = 9; x ~ poisson(1.05*lag(x) + 1); y ~ normal(x, 1)", "outgrows"),
        ("lag(x) = 9; u ~~ flat; x ~ poisson(lag(x)/2 + abs(u)); y ~ normal(x, 1)", "outgrows"),
        ("lag(x) = 0; u ~~ flat; x ~ normal(lag(x), 1); y ~ normal(x, exp(u))", "known inputs"),
        ("lag(x) = 0; x ~ normal(lag(x)/2, 1); y ~ normal(tanh(50*x), 0.1)", "now and then"),
        ("lag(x) = 2; x ~ normal(lag(x) - sin(lag(x))/9, 0.001); y ~ normal(x, 1)", "drifts"),
        ("lag(x) = 0; x ~ laplace(lag(x), 1)", "no sensor"),
        ("lag(x) = 0.5; x ~ beta(lag(x)/9 + 0.01, 0.1); y ~ bernoulli(x)", "at a bound"),
        ("lag(x) = 0; x ~ normal(lag(x)^2, 1); y ~ normal(x, 1)", "runs away"),
        ("lag(x) ~ normal(0, 10); x ~ normal(lag(x), 0.05); y ~ normal(sin(x), 0.1)", "modes"),
    ],
)
def test_a_model_that_cells_would_often_lose_has_them_only_if_asked(text, words):
    assert sp.compile_circuit(model := sp.parse_equations(text)).code == "sampling"
    cells = sp.compile_circuit(model, code="population")
    with pytest.raises(sp.InputError, match=words):
        check_suited(Stages(model), cells.layout)


def test_a_state_and_a_number_are_carried_in_cells_as_in_particles():
    text = """
    lag(k) ~ bernoulli(0.3); lag(x) ~ normal(5*lag(k), 1)
    k ~ bernoulli(0.1 + 0.8*lag(k)); x ~ normal(lag(x)/2 + k, 1); y ~ normal(x, 1)
    """
    stream = pd.DataFrame({"y": [2, 0.5]})
    path, drawn = tracked(text, stream), tracked(text, stream, n_particles=8192)
    assert_close(drawn, "x", path.mean["x"], path.sd["x"], 0.05)


def test_streams_run_side_by_side_and_forecast():
    circuit = sp.compile_circuit(sp.parse_equations(WALK))
    table = pd.DataFrame({"who": ["a", "b"] * 3, "y": [0, 90, 1, 91, 0.5, 92]})
    both = sp.track(circuit, table, by="who", on_failure="flag")
    alone = sp.track(circuit, table[["y"]][::2])
    pd.testing.assert_frame_equal(both.mean[::2], alone.mean)
    np.testing.assert_allclose(
        both.density("x") @ both.density("x").columns, both.mean["x"], atol=1e-9
    )
    variances = alone.forecast(3).sd["x"] ** 2 - alone.sd["x"].iloc[-1] ** 2
    np.testing.assert_allclose(variances, 2 * 0.4**2 * np.arange(1, 4), rtol=1e-3)


def test_giving_particles_asks_for_the_sampling_code():
    first = tracked(WALK, {"y": 1}, n_particles=8192)
    pd.testing.assert_frame_equal(first.mean, tracked(WALK, {"y": 1}, "sampling").mean)
    assert tracked(WALK, {"y": 1}, state=first.state).step.item() == 2
