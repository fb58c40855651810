"""Uncertainty, interventions, noisy evidence and tracking."""

import numpy as np
import pandas as pd
import pytest
from helpers import FARM, published_networks, random_model, rational_posterior, sampled_cases

import synaprior as sp

CIRCUIT = sp.compile_circuit(FARM)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.usefixtures("in_kernel")
def test_the_sd_matches_rational_arithmetic(seed):
    model = random_model(seed, exact_share=0.3 * (seed % 2))
    cases = sampled_cases(model, 3, 0.3, seed)
    found = sp.settle(sp.compile_circuit(model), cases, sd=True).sd
    for row, case in cases.iterrows():
        np.testing.assert_allclose(found.loc[row], rational_posterior(model, case)[1], 1e-3, 1e-9)


@pytest.mark.parametrize("path", published_networks())
def test_the_sd_on_published_networks(path):
    model = sp.read_model(path)
    cases = sampled_cases(model, 2, 0.2)
    found = sp.settle(sp.compile_circuit(model), cases, sd=True).sd
    np.testing.assert_allclose(found, sp.exact(model, cases).sd, rtol=1e-3)


def test_a_flat_cause_is_as_uncertain_as_its_evidence():
    model = sp.parse_equations("x ~~ flat; y ~ 2*x; y ~~ 9*y")
    assert sp.settle(sp.compile_circuit(model), {"y": 1}, sd="x").sd.at[0, "x"] == pytest.approx(
        1.5
    )


def test_the_sd_comes_from_the_neurons():
    dead = sp.lesion(CIRCUIT, 1.0)
    result = sp.settle(dead, {"crop": 5}, sd=True, on_failure="flag")
    assert result.status[0] == "unsettled"
    assert not result.sd.at[0, "rain"] > 0.1


def test_covariances_match_the_closed_form():
    joint = np.array([[4, 2, 4], [2, 1.25, 2.5], [4, 2.5, 14]])
    expected = joint - np.outer(joint[2], joint[2]) / 14
    found = sp.covariance(CIRCUIT, {"crop": 5}, ["rain", "soil", "crop"])
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "solve", [lambda **k: sp.settle(CIRCUIT, sd=True, **k), lambda **k: sp.exact(FARM, **k)]
)
def test_interventions_and_uncertain_evidence(solve):
    forced = solve(do={"soil": 10})
    np.testing.assert_allclose(forced.mean.iloc[0], [2, 10, 17], atol=1e-4)
    np.testing.assert_allclose(forced.sd.iloc[0], [2, 0, 3], atol=1e-4)
    blurred = solve(cases={"rain": 6}, evidence_sd={"rain": 2})
    np.testing.assert_allclose(blurred.mean.iloc[0], [4, 3, 3], atol=1e-4)
    assert blurred.sd.at[0, "rain"] == pytest.approx(np.sqrt(2), rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"do": {"crop": 1}}, "both observed and set"),
        ({"do": {"sol": 1}}, "did you mean 'soil'"),
        ({"evidence_sd": {"rain": 1}}, "no evidence"),
        ({"evidence_sd": {"crop": -1}}, "at least 0"),
        ({"duration": 1}, "for spiking"),
    ],
)
def test_a_confused_question_is_refused(settings, message):
    with pytest.raises(sp.InputError, match=message):
        sp.settle(CIRCUIT, {"crop": 5}, **settings)


def test_the_circuit_tracks_changing_evidence():
    cases = pd.DataFrame({"crop": [5, -40, np.nan], "soil": [np.nan, np.nan, 7]})
    course = sp.simulate(CIRCUIT, cases, steps=100, record=["rain"], rates=True)
    expected = sp.exact(FARM, cases).mean["rain"]
    np.testing.assert_allclose(course.mean.loc[[100, 200, 300], "rain"], expected, atol=1e-5)
    assert course.mean.at[101, "rain"] == pytest.approx(expected[0], abs=1e-5)  # It was not reset.
    assert list(course.rates) == ["rain"]
    assert course.rates["rain"].shape == (301, 20)
