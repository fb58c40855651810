import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import (
    FARM,
    error_in_prior_sd,
    published_networks,
    random_model,
    rational_posterior,
    sampled_cases,
)

import synaprior as sp


@pytest.mark.parametrize("path", published_networks())
def test_published_networks_settle_on_the_exact_means(path):
    model = sp.read_model(path)
    cases = pd.concat([sampled_cases(model, 10, share) for share in (0.2, 0.6)], ignore_index=True)
    assert error_in_prior_sd(model, cases, sp.settle(sp.compile_circuit(model), cases).mean) < 1e-5


@pytest.mark.parametrize("seed", range(10))
def test_circuit_exact_and_pgmpy_agree(seed):
    from pgmpy.models import LinearGaussianBayesianNetwork

    peer = LinearGaussianBayesianNetwork.get_random(n_nodes=12, edge_prob=0.3, seed=seed)
    model = sp.GaussianNetwork.from_nodes(
        {
            cpd.variable: sp.Node(
                dict(zip(cpd.evidence, cpd.beta[1:], strict=True)), cpd.beta[0], cpd.std**2
            )
            for cpd in peer.get_cpds()
        }
    )
    cases = model.sample(4, rng=seed).sample(4, axis=1, random_state=seed)
    names, means, _ = peer.predict_probability(cases)
    scale = sp.exact(model).sd[names].to_numpy()
    for ours in (sp.exact(model, cases), sp.settle(sp.compile_circuit(model), cases)):
        assert (np.abs(ours.mean[names].to_numpy() - means) / scale).max() < 1e-4


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.usefixtures("in_kernel")
def test_zero_variances_and_flat_priors_give_the_answer_or_name_its_absence(seed):
    model = random_model(seed, exact_share=0.3, flat_share=0.3)
    circuit = sp.compile_circuit(model)
    for _, case in sampled_cases(model, 4, 0.5, seed).iterrows():
        mean, sd = rational_posterior(model, case)
        if sd.max() > 1e15:
            with pytest.raises(sp.InputError, match="no unique answer"):
                sp.settle(circuit, case)
        else:
            found = sp.settle(circuit, case).mean.iloc[0]
            np.testing.assert_allclose(found, mean, atol=1e-4 * max(1, sd.max()), rtol=0)


@pytest.mark.parametrize("dynamics", ["fast", "paper"])
@pytest.mark.parametrize("max_steps", [3, 10, 40])
def test_the_error_estimate_bounds_the_true_error(dynamics, max_steps):
    model = random_model(3, n=15)
    cases = sampled_cases(model, 30, 0.3)
    circuit = sp.compile_circuit(model, dynamics=dynamics)
    result = sp.settle(circuit, cases, max_steps=max_steps, on_failure="flag")
    reference = sp.exact(model, cases)
    true_error = ((result.mean - reference.mean).abs() / reference.sd).max(axis=1)
    assert (true_error <= result.error * 1.001 + 1e-9).all()
    assert (result.status == "unsettled").any()


def test_a_circuit_that_does_not_settle_raises():
    with pytest.raises(sp.NotSettledError, match="row 1: .* raise max_steps") as caught:
        sp.settle(sp.compile_circuit(FARM), {"crop": 5}, max_steps=2)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_too_few_neurons_are_not_silently_wrong():
    with pytest.raises(sp.NotSettledError, match="decoding error"):
        sp.settle(sp.compile_circuit(FARM, n_neurons=2), {"crop": 5}, tolerance=1e-9)


def test_saturation_is_recovered_from():
    result = sp.settle(sp.compile_circuit(FARM), {"crop": 1e5})
    assert result.widenings[0] > 0
    assert result.mean.at[0, "rain"] == pytest.approx(2 + (1e5 - 1) * 4 / 14, abs=1e-4)


def test_predictions_run_down_a_chain_that_doubles_sixty_times():
    nodes = {"s0": sp.Node()} | {f"s{i}": sp.Node({f"s{i - 1}": 2}) for i in range(1, 61)}
    circuit = sp.compile_circuit(sp.GaussianNetwork.from_nodes(nodes))
    assert sp.settle(circuit, {"s0": 1}).mean.at[0, "s60"] == pytest.approx(2.0**60, rel=1e-9)


def test_threads_and_batching_change_nothing():
    model = random_model(1, n=30)
    circuit, cases = sp.compile_circuit(model), sampled_cases(model, 500, 0.5)
    one, two = (sp.settle(circuit, cases, n_jobs=n).mean for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    pd.testing.assert_frame_equal(one[7:8], sp.settle(circuit, cases[7:8]).mean, check_exact=True)


def test_no_cases_give_no_rows():
    assert sp.settle(sp.compile_circuit(FARM), pd.DataFrame({"crop": []})).mean.shape == (0, 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"n_neurons": 10**9}, "at most 2,000"), ({"dynamics": "quick"}, "choose from fast")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(sp.InputError, match=message):
        sp.compile_circuit(FARM, **settings)
