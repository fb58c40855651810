"""Weight noise changes each synapse by its dose, independently, and the circuit runs on those."""

import numpy as np
import pandas as pd
import pytest
from helpers import FARM
from scipy.special import expit

import synaprior as sp

CUES = sp.parse_equations("size ~ normal(50, 10); seen ~ normal(size, 3); felt ~ normal(size, 5)")
BOTH = {"seen": 62, "felt": 45}


def factors(circuit, damaged):
    before, after = (sp.synapses(each, {"seen": 62}).weights for each in (circuit, damaged))
    assert np.array_equal(before.indices, after.indices)  # So their entries can be paired.
    before, after = before.toarray(), after.toarray()
    return after / np.where(np.abs(before) > 1e-12, before, np.nan)


@pytest.mark.parametrize("dynamics", ["fast", "paper", "cortical"])
def test_each_synapse_changes_by_the_dose_and_by_itself(dynamics):
    circuit = sp.compile_circuit(CUES, dynamics=dynamics)
    changes = pd.DataFrame(factors(circuit, sp.add_weight_noise(circuit, 0.05, rng=0)) - 1)
    assert np.nanstd(changes) == pytest.approx(0.05, rel=0.05)
    for axis in (0, 1):  # No cell's inputs, or outputs, share a draw.
        sums = changes.sum(axis=axis, min_count=1) / np.sqrt(changes.count(axis=axis))
        assert sums.std() == pytest.approx(0.05, rel=0.35)


def test_two_doses_add_and_are_saved(tmp_path):
    circuit = sp.compile_circuit(CUES)
    twice = sp.add_weight_noise(sp.add_weight_noise(circuit, 0.03, rng=0), 0.04, rng=1)
    sp.save(twice, tmp_path / "c.npz")
    stored = factors(circuit, sp.load(tmp_path / "c.npz"))
    np.testing.assert_array_equal(stored, factors(circuit, twice))
    assert np.nanstd(stored) == pytest.approx(0.05, rel=0.05)


@pytest.mark.parametrize("dynamics", ["fast", "paper"])
@pytest.mark.usefixtures("in_kernel")
def test_a_precise_circuit_runs_on_the_synapses_that_it_shows(dynamics):
    circuit = sp.add_weight_noise(sp.compile_circuit(FARM, dynamics=dynamics), 1e-3, rng=0)
    bare = sp.synapses(circuit, {"crop": 5})
    rates = bare.initial_rates
    for _ in range(bare.n_steps):
        rates = expit(bare.weights @ rates + bare.bias)
    found = sp.settle(circuit, {"crop": 5}, on_failure="flag").mean.iloc[0]
    assert np.allclose(bare.readout @ rates + bare.offset, found, atol=1e-8)
    assert (found - sp.exact(FARM, {"crop": 5}).mean.iloc[0]).abs().max() > 1e-3


def test_nengo_runs_on_them_too():
    nengo = pytest.importorskip("nengo")
    circuit = sp.add_weight_noise(sp.compile_circuit(FARM), 1e-3, rng=0)
    network = sp.to_nengo(circuit, {"crop": 5})
    with nengo.Simulator(network, progress_bar=False) as simulator:
        simulator.run(network.duration)
    found = sp.settle(circuit, {"crop": 5}, on_failure="flag").mean.iloc[0]
    assert np.allclose(simulator.data[network.probe][-1], found, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("dynamics", "few"), [("cortical", 100), ("spiking", 10)])
def test_more_cells_average_the_noise_away(dynamics, few):
    model = sp.parse_equations("size ~ normal(0, 10); seen ~ normal(size, 5)")

    def scatter(n_neurons):
        circuit = sp.compile_circuit(model, n_neurons, dynamics)
        harmed = (sp.add_weight_noise(circuit, 0.2, rng=seed) for seed in range(12))
        options = {"duration": 3, "on_failure": "flag"}
        return np.std([sp.settle(each, {"seen": 5}, **options).mean["size"] for each in harmed])

    assert scatter(few) > 2 * scatter(16 * few)


def test_a_spiking_bundle_changes_as_its_own_synapses_would():
    circuit = sp.compile_circuit(sp.parse_equations("x ~ normal(0, 1)"), 30, "spiking")
    links = [
        sp.add_weight_noise(circuit, 0.05, rng=seed).wiring.connections["to_errors"]
        for seed in range(300)
    ]
    noisy = circuit.population.decoders * np.random.default_rng(0).normal(1, 0.05, (3000, 30))
    for x in (0, 1):  # In ranges.
        heard = [link.carry(x * circuit.ranges[None]).item() for link in links]
        sums = circuit.ranges * (noisy @ circuit.population.rates(x))
        assert np.std(heard) == pytest.approx(sums.std(), rel=0.15)


def test_a_discrete_circuit_s_cells_get_the_dose_once():
    model = sp.parse_equations(
        "v0 ~ bernoulli(0.3);"
        + ";".join(f"v{i + 1} ~ bernoulli(0.2 + 0.6*v{i})" for i in range(99))
    )
    circuit = sp.compile_circuit(model)
    old, new = circuit.wiring, sp.add_weight_noise(circuit, 0.05, rng=0).wiring
    for name in ("tables", "sums"):
        ratios = new.connections[name].weights.data / old.connections[name].weights.data
        assert ratios.std() == pytest.approx(0.05, rel=0.15)
    cliques = old.spans["clique"]
    assert (new.gains == old.gains).all() and (new.decoders == old.decoders)[cliques].all()
