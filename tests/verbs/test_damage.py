"""Damage, tolerant circuits, other neurons and spikes."""

import numpy as np
import pytest
from helpers import (
    FARM,
    SHARED,
    assert_kernel_matches_reference,
    error_in_prior_sd,
    needs_shared,
    random_model,
    sampled_cases,
)

import synaprior as sp

MODEL = random_model(5, n=12)
CASES = sampled_cases(MODEL, 4, 0.3)
PRECISE, TOLERANT = sp.compile_circuit(MODEL), sp.compile_circuit(MODEL, 100, noise=0.1)
SPIKING = sp.compile_circuit(MODEL, 50, "spiking")


def error_of(circuit, cases=CASES, **settings):
    means = sp.settle(circuit, cases, on_failure="flag", **settings).mean
    return error_in_prior_sd(circuit.model, cases, means)


@pytest.mark.parametrize(
    "circuit",
    [
        TOLERANT,
        SPIKING,
        sp.lesion(SPIKING, 0.2, rng=0),
        sp.quantise(sp.lesion(TOLERANT, 0.2, rng=0), 6),
        sp.quantise(PRECISE, 12),
    ],
    ids=repr,
)
def test_the_kernel_matches_the_reference(circuit):
    assert_kernel_matches_reference(circuit, CASES, 30, -1)


def test_a_lesion_breaks_a_precise_circuit_and_it_says_so():
    broken = sp.lesion(PRECISE, 0.1, rng=0)
    assert (~broken.wiring.alive).sum() == PRECISE.n_neurons // 10
    assert error_of(broken) > 0.1
    assert error_of(PRECISE) < 1e-4
    with pytest.raises(sp.NotSettledError, match="damaged"):
        sp.settle(broken, CASES)


@pytest.mark.parametrize(
    ("harm", "bound"),
    [
        (lambda c: sp.lesion(c, 0.3, rng=1), 1e-4),
        (lambda c: sp.add_rate_noise(c, 0.1, rng=1), 0.003),
        (lambda c: sp.add_weight_noise(c, 0.001, rng=1), 0.02),
        (lambda c: sp.quantise(c, 12), 5e-4),
        (lambda c: sp.quantise(c, 16), 1e-4),
    ],
)
@pytest.mark.usefixtures("in_kernel")
def test_a_tolerant_circuit_bears_what_a_precise_one_cannot(harm, bound):
    assert error_of(harm(TOLERANT)) < bound < error_of(harm(PRECISE))


@pytest.mark.usefixtures("in_kernel")
def test_fewer_bits_do_more_harm():
    errors = [error_of(sp.quantise(TOLERANT, bits)) for bits in (4, 8, 16)]
    assert errors[0] > 3 * errors[1] > 30 * errors[2]


def test_a_lesion_can_be_local():
    alive = sp.lesion(sp.compile_circuit(FARM), 0.5, variables=["soil"], rng=0).wiring.alive
    assert (~alive).sum(axis=1).reshape(2, 3).sum(axis=0).tolist() == [0, 20, 0]


def test_noise_is_seeded_and_independent_of_threads():
    noisy, cases = sp.add_rate_noise(TOLERANT, 0.1, rng=3), sampled_cases(MODEL, 30, 0.3)
    one, two = (sp.settle(noisy, cases, duration=0.2, on_failure="flag", n_jobs=n) for n in (1, 2))
    assert one.mean.equals(two.mean)


@pytest.mark.parametrize("settings", [{}, {"dynamics": "paper"}, {"noise": 0.1}])
@pytest.mark.usefixtures("in_kernel")
def test_decay_raises_the_prior_to_a_power(settings):
    faded = sp.decay(sp.compile_circuit(FARM, **settings), rate=0.5, steps=2)
    wider = sp.GaussianNetwork(FARM.names, FARM.slopes, FARM.intercepts, [16, 0.25, 9])
    found = sp.settle(faded, {"crop": 9}, on_failure="flag").mean
    np.testing.assert_allclose(found, sp.exact(wider, {"crop": 9}).mean, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "tanh"},
        {"activation": "relu"},
        {"activation": "softplus"},
        {"activation": np.arctan},
        {"tuning": (np.full(15, 3.0), np.linspace(-4, 4, 15))},
        {"tuning": lambda x: np.exp(-4 * np.subtract.outer(x, np.linspace(-1.5, 1.5, 12)) ** 2)},
    ],
)
def test_other_neurons_find_the_same_answer(settings):
    means = sp.settle(sp.compile_circuit(MODEL, **settings), CASES).mean
    assert error_in_prior_sd(MODEL, CASES, means) < 1e-4


def test_damage_survives_saving(tmp_path):
    harmed = sp.add_rate_noise(sp.lesion(TOLERANT, 0.2, rng=0), 0.05, rng=0)
    sp.save(harmed, tmp_path / "c.npz")
    before, after = (sp.settle(c, CASES[:1]).mean for c in (harmed, sp.load(tmp_path / "c.npz")))
    assert before.equals(after)


@pytest.mark.parametrize("duration", [0.3, 5.0])
def test_spikes_give_the_answer_with_an_honest_estimate(duration):
    result = sp.settle(SPIKING, CASES, duration=duration, on_failure="flag")
    right = sp.exact(MODEL, CASES)
    true = ((result.mean - right.mean).abs() / right.sd.where(right.sd > 0)).max(axis=1)
    assert ((true <= result.error) & (result.error < 30 * true)).all()
    assert (result.mean_rate < 100).all()
    np.testing.assert_allclose(result.spike_count, result.mean_rate * 600 * duration)
    if duration == 5:
        assert error_in_prior_sd(MODEL, CASES, result.mean) < 0.003
        assert (result.settling_time < 2).all()


def test_the_decoded_value_is_a_weighted_sum_of_whole_spikes():
    circuit = sp.compile_circuit(FARM, 50, "spiking")
    course = sp.simulate(circuit, {"crop": 5}, steps=200, record=["rain"], rates=True)
    spikes = course.rates["rain"][1:] / 1000
    assert set(np.unique(spikes)) == {0, 1}
    decoded = circuit.centres[0] + circuit.ranges[0] * spikes @ circuit.population.decoders
    np.testing.assert_allclose(course.mean["rain"][1:], decoded, atol=1e-9)
    assert len(sp.plot.raster(course).collections[0].get_offsets()) == spikes.sum().sum()


@needs_shared
@pytest.mark.parametrize("name", ["ecoli70", "arth150"])
def test_published_networks_in_spikes_and_after_a_lesion(name):
    model = sp.read_model(SHARED / f"networks/json/{name}.json")
    cases = sampled_cases(model, 5, 0.2)
    spiking = sp.settle(sp.compile_circuit(model, 50, "spiking"), cases, duration=5.0)
    assert error_in_prior_sd(model, cases, spiking.mean) < 0.003
    assert error_of(sp.lesion(sp.compile_circuit(model, 100, noise=0.1), 0.1, rng=0), cases) < 0.01


@needs_shared
@pytest.mark.slow
def test_sixteen_of_seventeen_published_networks_settle_in_spikes():
    errors = {}
    for path in [*SHARED.glob("networks/json/*.json"), *SHARED.glob("networks/r/*.rda")]:
        model = sp.read_model(path)
        circuit = sp.compile_circuit(model, 50, "spiking")
        cases = sampled_cases(model, 10, 0.2)
        result = sp.settle(circuit, cases, on_failure="flag")
        settled = (result.status == "settled").all()
        errors[path.stem] = error_in_prior_sd(model, cases, result.mean) if settled else np.inf
    assert len(errors) == 17
    assert [name for name, error in errors.items() if not error < 0.003] in ([], ["building"])


@pytest.mark.parametrize(
    ("text", "dynamics", "answer", "tolerance"),
    [
        ("seen ~ normal(x, 1)", "fast", "mean", 1e-4),
        ("seen ~ normal(x, 1)", "paper", "mean", 1e-4),
        ("seen ~ normal(x, 1)", "cortical", "mean", 0.1),
        ("seen ~ normal(x, 1); other ~ normal(x^2, 1)", "fast", "mode", 1e-3),
    ],
)
def test_decay_of_a_precision_weighs_a_sense_less(text, dynamics, answer, tolerance):
    circuit = sp.compile_circuit(sp.parse_equations(f"x ~ normal(0, 1); {text}"), None, dynamics)
    dulled = sp.decay(circuit, 0.75, 1, synapses="precisions", variables=["seen"])
    found = getattr(sp.settle(dulled, {"seen": 2}, on_failure="flag"), answer)
    assert found["x"].item() == pytest.approx(2 * 0.25 / 1.25, abs=tolerance)


def test_decay_of_a_precision_raises_a_table_to_a_power():
    cab = sp.DiscreteNode(("blue", "green"), [0.15, 0.85])
    witness = sp.DiscreteNode(("blue", "green"), [[0.8, 0.2], [0.2, 0.8]], ("cab",))
    circuit = sp.compile_circuit(sp.DiscreteNetwork.from_nodes({"cab": cab, "witness": witness}))
    dulled = sp.decay(circuit, 0.5, 1, synapses="precisions", variables=["witness"])
    found = sp.settle(dulled, {"witness": "blue"}, on_failure="flag").probabilities
    assert found["cab", "blue"].item() == pytest.approx(0.3 / 1.15)
    with pytest.raises(sp.InputError, match="go together"):
        sp.decay(circuit, 0.5, 1, synapses="precisions")
