"""Draws from Gaussian and discrete circuits, against exact answers."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from discrete_helpers import discrete_cases, enumerated, marginals_of, random_discrete
from helpers import random_model, sampled_cases

import synaprior as sp
from synaprior.support import limits

PAIR = sp.parse_equations("x ~~ 1*x; y ~ 1*x; y ~~ 1*y")
FLAG = {"on_failure": "flag", "rng": 0}


def copies(leak, prior=0.3):
    """Each of two children copies the root, and errs with this probability."""
    child = sp.DiscreteNode(["0", "1"], [[1 - leak, leak], [leak, 1 - leak]], ["a"])
    root = sp.DiscreteNode(["0", "1"], [1 - prior, prior])
    return sp.DiscreteNetwork.from_nodes({"a": root, "b": child, "c": child})


SOFT = sp.compile_circuit(copies(0.2))


def assert_gaussian(model, cases, **conditions):
    draws = sp.sample(sp.compile_circuit(model), cases, rng=0, **conditions)
    exact = sp.exact(model, cases, **conditions)
    rounding = 1e-7 * (1 + exact.mean.abs())
    assert ((draws.mean - exact.mean).abs() <= 4.5 * draws.mcse.mean + rounding).all(axis=None)
    assert ((draws.sd - exact.sd).abs() <= 0.05 * exact.sd + rounding).all(axis=None)
    return draws


@pytest.mark.parametrize("seed", [0, 1, 3, 4])
def test_gaussian_draws_with_exact_equations(seed):
    model = random_model(seed, exact_share=0.25)
    assert_gaussian(model, sampled_cases(model, 2, 0.3, seed))


def test_flat_priors_interventions_and_measurement_noise():
    nodes = {
        "a": sp.Node({}, 0, np.inf),
        "b": sp.Node({"a": 2}, 1, 3),
        "c": sp.Node({"b": 1}, 0, 1),
    }
    model = sp.GaussianNetwork.from_nodes(nodes | {"d": sp.Node({"c": 1, "a": -1}, 0, 0.5)})
    assert_gaussian(model, {"b": 4, "d": 1}, do={"c": 2}, evidence_sd={"b": 2})


@pytest.mark.parametrize("case", [{}, {"z": 1}, {"y": 1}])
def test_an_equation_that_is_nearly_exact_keeps_its_own_noise(case):
    model = sp.parse_equations("x ~~ 1*x; y ~ 1*x; y ~~ 1e-12*y; z ~ 1*y; z ~~ 1*z")
    table = assert_gaussian(model, case).table()
    assert (table.y - table.x).std() == pytest.approx(1e-6, rel=0.05)


def test_gaussian_draws_covary_and_scale_with_the_noise():
    table = sp.sample(sp.compile_circuit(PAIR), noise=0.5, **FLAG).table()
    assert 4 * table.cov().to_numpy() == pytest.approx(np.array([[1, 1], [1, 2]]), rel=0.08)


@pytest.mark.parametrize(("sampler", "zeros"), [("tree", 0.0), ("tree", 0.4), ("gibbs", 0.0)])
@pytest.mark.parametrize("seed", range(3))
def test_discrete_draws_follow_the_whole_joint(sampler, zeros, seed):
    model = random_discrete(seed, 5, zeros)
    case = discrete_cases(model, 1, 0.2, seed).iloc[0].dropna()
    forced, unsure = [i for i, name in enumerate(model.names) if name not in case][:2]
    states = model.states[unsure]
    do = {model.names[forced]: model.states[forced][0]} if not zeros else {}
    weights = {model.names[unsure]: 1.0 + np.arange(len(states))}
    likelihood = {name: dict(zip(states, own, strict=True)) for name, own in weights.items()}
    settings = {"do": do, "likelihood": likelihood, "sampler": sampler, "n_draws": 20_000}
    table = sp.sample(sp.compile_circuit(model), case, rng=0, **settings).table()
    joint = enumerated(model, case, do, weights)
    expected, counts = len(table) * joint / joint.sum(), np.zeros(joint.shape)
    np.add.at(counts, tuple(table[name].cat.codes for name in model.names), 1)
    assert not counts[joint == 0].any()
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 3).all()


@pytest.mark.parametrize(
    ("settings", "keep"), [({}, True), ({}, False), ({"sampler": "gibbs", "thin": 1}, False)]
)
@pytest.mark.slow
def test_the_monte_carlo_error_is_the_scatter_of_repeats(settings, keep):
    circuit, repeats = sp.compile_circuit(copies(0.1)), pd.DataFrame(index=range(80))
    draws = sp.sample(circuit, repeats, keep=keep, **settings, **FLAG)
    for errors in (
        (draws.mean.a - 0.3) / draws.mcse.mean.a,
        (draws.probabilities["b", "1"] - 0.34) / draws.mcse.probabilities["b", "1"],
    ):
        assert 0.75 < np.sqrt((errors**2).mean()) < 1.25


def hardened(model, floor):
    tables = [(t + floor) / (t + floor).sum(-1, keepdims=True) for t in model.tables]
    return sp.DiscreteNetwork(model.names, model.states, model.parents, tuple(tables))


@pytest.mark.parametrize("dynamics", ["fast", "loopy"])
@pytest.mark.slow
def test_gibbs_is_right_or_flagged_on_hard_models(dynamics):
    statuses = set()
    for seed in range(12):
        model = hardened(random_discrete(seed, 6, 0.6), [0, 1e-6, 0.02][seed % 3])
        case = discrete_cases(model, 1, 0.2, seed).iloc[0]
        circuit = sp.compile_circuit(model, dynamics=dynamics)
        draws = sp.sample(circuit, case, sampler="gibbs", **FLAG)
        statuses.add(draws.status[0])
        gaps = (draws.probabilities - marginals_of(enumerated(model, case))).abs()
        is_right = (gaps <= 5 * draws.mcse.probabilities + 0.002).all(axis=None)
        assert is_right or draws.status[0] == "unsettled"
    assert statuses == {"settled", "unsettled"}


@pytest.mark.parametrize("leak", [0, 1e-7])
@pytest.mark.parametrize("dynamics", ["fast", "loopy"])
def test_chains_in_one_trap_agree_and_are_still_flagged(leak, dynamics):
    circuit = sp.compile_circuit(copies(leak, 0.05), dynamics=dynamics)
    draws = sp.sample(
        circuit, pd.DataFrame(index=range(12)), sampler="gibbs", n_chains=2, n_draws=4000, **FLAG
    )
    assert (draws.r_hat == 1).all(axis=1).any()
    assert (draws.status == "unsettled").all()


def test_loopy_chains_that_many_mild_ties_trap_are_flagged(monkeypatch):
    lines = [f"y{i} ~ bernoulli(0.5 + 0.48*cause)" for i in range(60)]
    model = sp.parse_equations(";".join(["cause ~ bernoulli(0.1)", *lines]))
    circuit = sp.compile_circuit(model, dynamics="loopy")
    draws = sp.sample(circuit, n_draws=4000, n_chains=2, on_failure="flag", rng=1)
    assert draws.mean["cause"][0] == 0 and draws.status[0] == "unsettled"
    monkeypatch.setattr(limits, "CLUSTER_NEURONS", 10)
    with pytest.raises(sp.NotSettledError, match="too large for a junction tree"):
        sp.sample(circuit)


def test_a_rare_state_that_was_never_visited_is_flagged():
    circuit = sp.compile_circuit(copies(0, 0.004))
    draws = sp.sample(
        circuit, pd.DataFrame(index=range(8)), sampler="gibbs", n_chains=2, n_draws=4000, **FLAG
    )
    assert (draws.mean.a == 0).any() and (draws.status == "unsettled").all()


def test_a_spiking_circuit_draws_only_possible_states():
    model = random_discrete(1, 6, 0.5)
    draws = sp.sample(sp.compile_circuit(model, dynamics="spiking"), n_draws=40_000, rng=0)
    joint, table = enumerated(model), draws.table()
    assert joint[tuple(table[name].cat.codes for name in model.names)].all()
    assert draws.probabilities.iloc[0].to_numpy() == pytest.approx(marginals_of(joint), abs=0.02)


def test_one_sweep_from_a_chosen_start():
    start = {"a": 1, "b": 1, "c": 1}
    draws = sp.sample(SOFT, start=start, n_draws=20_000, n_chains=20_000, **FLAG)
    a = 0.3 * 0.8**2 / (0.3 * 0.8**2 + 0.7 * 0.2**2)
    assert draws.mean.iloc[0].tolist() == pytest.approx([a, *2 * [0.2 + 0.6 * a]], abs=0.012)
    few = sp.sample(SOFT, start={"b": 1}, n_draws=1, **FLAG)
    assert len(few.table()) == 1
    assert few.summary().startswith("unsettled after 1 draw in 1 chain: draws from a chosen start")


@pytest.mark.parametrize("sampler", ["tree", "gibbs"])
def test_halved_noise_squares_the_odds_and_damage_is_felt(sampler):
    lone = sp.compile_circuit(sp.DiscreteNetwork.from_nodes({"a": copies(0).to_nodes()["a"]}))
    cold = sp.sample(lone, sampler=sampler, noise=0.5, **FLAG)
    assert cold.mean.a[0] == pytest.approx(0.09 / 0.58, abs=0.02)
    faded = sp.decay(SOFT, 0.5, 1)
    expected = sp.settle(faded, on_failure="flag").probabilities["a", "1"][0]
    assert abs(expected - 0.3) > 0.05
    assert sp.sample(faded, sampler=sampler, **FLAG).mean.a[0] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("model", "sampler"), [(PAIR, None), (copies(0.2), "tree"), (copies(0.2), "gibbs")]
)
def test_dead_neurons_give_no_answer(model, sampler):
    dead = sp.lesion(sp.compile_circuit(model), 1.0, rng=0)
    draws = sp.sample(dead, sampler=sampler, n_draws=8, **FLAG)
    assert draws.mean.isna().all(axis=None) and draws.table().isna().all(axis=None)
    assert "damaged" in draws.reason[0] and "no answer" in draws.reason[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"n_draws": 10}, "n_draws is 10.*on_failure='flag'"),
        ({"noise": 0.5}, "noise is 0.5"),
        ({"start": {"a": 0}}, "chosen start.*on_failure='flag'"),
        ({"sampler": "gibbs", "n_chains": 1}, "one chain"),
        ({"sampler": "gibbs", "n_chains": 2000, "n_draws": 4000}, "too short"),
        ({"sampler": "gibbs", "n_chains": 2, "thin": 1, "n_draws": 400}, "raise n_draws"),
    ],
)
def test_what_does_not_settle_says_why(settings, words):
    with pytest.raises(sp.NotSettledError, match=f"row 1: .*{words}"):
        sp.sample(SOFT, rng=0, **settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"n_draws": 0}, "n_draws is 0"),
        ({"n_draws": 10**9}, "keep=False"),
        ({"n_chains": 5000}, "n_chains is 5000"),
        ({"noise": -1}, "noise is -1"),
        ({"sampler": "nuts"}, "tree or gibbs"),
        ({"thin": 2}, "leave thin out"),
        ({"start": {"a": 2}}, "start: column 'a'"),
        ({"start": {"z": 0}}, "start: column 'z'"),
        ({"start": [0]}, "start is a list"),
        ({"start": {"a": 0, "b": 1}}, "start given for a, b is impossible"),
        ({"cases": {"a": 0}, "start": {"a": 1}}, "start given for a is impossible"),
        ({"cases": {"a": 0, "b": 1}}, "row 1"),
        ({"cases": {"a": 0, "b": 1}, "sampler": "gibbs"}, "row 1"),
    ],
)
def test_bad_input(settings, words):
    with pytest.raises(sp.InputError, match=words):
        sp.sample(sp.compile_circuit(copies(0)), **settings)


@pytest.mark.parametrize(("model", "sampler"), [(PAIR, None), (copies(0.2), "gibbs")])
def test_threads_and_keeping_change_no_draw(model, sampler):
    circuit, cases = sp.compile_circuit(model), pd.DataFrame(index=list("pqr"))
    one = sp.sample(circuit, cases, sampler=sampler, n_jobs=1, rng=3)
    other = sp.sample(circuit, cases, sampler=sampler, n_jobs=3, keep=False, rng=3)
    pd.testing.assert_frame_equal(one.mean, other.mean, check_exact=True)
    assert not one.table(0).equals(one.table(1))
    with pytest.raises(sp.InputError, match="keep=True"):
        other.table()
    assert sp.sample(circuit, cases[:0]).mean.shape == (0, len(model.names))


def test_memory_does_not_grow_with_draws_that_are_not_kept():
    def peak(n_draws):
        tracemalloc.start()
        sp.sample(SOFT, n_draws=n_draws, sampler="gibbs", thin=1, keep=False, rng=0)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(800_000) < 1.1 * peak(200_000)


@pytest.mark.filterwarnings("ignore")
def test_a_name_that_arviz_1_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("arviz"), "__version__", "1.3.0")
    draws = sp.sample(sp.compile_circuit(sp.parse_equations("`mg/dl` ~ normal(90, 10)")), rng=0)
    with pytest.raises(sp.InputError, match="'mg/dl'.*rename"):
        draws.to_arviz()


@pytest.mark.filterwarnings("ignore")
def test_arviz_reads_the_draws():
    az, draws = pytest.importorskip("arviz"), sp.sample(SOFT, sampler="gibbs", rng=0)
    data = draws.to_arviz()
    assert data.posterior["a"].shape == (8, 500)
    assert float(az.mcse(data)["a"]) == pytest.approx(draws.mcse.mean.a[0], rel=0.01)
