"""Exact inference where floats are strained, and on many patterns."""

import numpy as np
import pandas as pd
import pytest
from helpers import FARM, random_model, rational_posterior, sampled_cases

import synaprior as sp
from synaprior.models.gaussian.evidence import prepare_evidence
from synaprior.reference.gaussian.precise import precise_means, precise_sd


def wide_model(seed, low=-6, high=10):
    model = random_model(seed, exact_share=0.3)
    scales = 10 ** np.random.default_rng(seed).uniform(low, high, len(model.names))
    variances = np.where(model.variances > 0, scales, 0)
    return sp.GaussianNetwork(model.names, model.slopes, model.intercepts, variances)


def check(model, case):
    # Repeated exact observations agree only to rounding, so the oracle gets the same ones.
    mean, sd = rational_posterior(model, case[prepare_evidence(model, case).in_force[0]])
    posterior, free = sp.exact(model, case), case.isna()
    assert (abs(posterior.mean.iloc[0] - mean) <= 1e-11 * (abs(mean) + sd))[free].all()
    np.testing.assert_allclose(posterior.sd.iloc[0], sd, rtol=1e-11)


def test_wide_scales_match_rational_arithmetic():
    for seed in range(100):
        model = wide_model(seed)
        check(model, sampled_cases(model, 1, 0.4, seed).iloc[0])


def test_scales_beyond_floats_match_rational_arithmetic():
    for seed in range(60):
        model = wide_model(seed, -60, 60)
        check(model, sampled_cases(wide_model(seed, 0, 0), 1, 0.4, seed).iloc[0])


def test_long_decimals_match_rational_arithmetic():
    for seed in range(20):
        model = wide_model(seed)
        case = sampled_cases(model, 1, 0.3, seed).iloc[0]
        evidence, free = prepare_evidence(model, case), np.flatnonzero(case.isna())
        mean, sd = rational_posterior(model, case[evidence.in_force[0]])
        found = precise_means(evidence, 0, np.nan_to_num(evidence.values))[0]
        np.testing.assert_allclose(found[free], mean[free], rtol=1e-15)
        np.testing.assert_allclose(precise_sd(evidence, 0, free), sd[free], rtol=1e-15)


def test_sampled_evidence_is_accepted_until_it_is_altered():
    altered = 0
    for seed in range(100):
        model = wide_model(seed)
        evidence = prepare_evidence(model, sampled_cases(model, 10, 0.6, seed))
        pattern, values = evidence.pattern_of_case[0], evidence.values[0]
        for i in np.flatnonzero(~evidence.in_force[pattern]):
            case, altered = pd.Series(values, model.names, copy=True), altered + 1
            case.iloc[i] += 1e-6 * (1 + case.abs().max())
            with pytest.raises(sp.InputError, match="has zero variance"):
                prepare_evidence(model, case)
    assert altered > 30


def test_overflow_is_raised_with_its_place():
    model = sp.parse_equations("a ~~ 1*a; b ~ 1e200*a; b ~~ 1*b; c ~ 1e200*b; c ~~ 1*c")
    with pytest.raises(sp.ComputationError, match="row 2: the exact means overflow at 'c'"):
        sp.exact(model, pd.DataFrame({"a": [0, 1]}))


def test_each_case_has_its_own_evidence_sd():
    sd = np.r_[0, np.random.default_rng(0).integers(1, 9000, 12_000) / 1000]
    posterior = sp.exact(FARM, {"rain": 6}, evidence_sd=pd.DataFrame({"rain": sd}))
    np.testing.assert_allclose(posterior.mean["rain"], 2 + 16 / (4 + sd**2), rtol=1e-13)
    np.testing.assert_allclose(posterior.sd["rain"], 2 * sd / np.sqrt(4 + sd**2), rtol=1e-13)


def test_cases_together_match_cases_alone():
    model = random_model(3, 5, exact_share=0.3)
    cases = sampled_cases(model, 80, 0.3)
    together = sp.exact(model, cases)
    for row, case in cases.iterrows():
        alone = sp.exact(model, case)
        np.testing.assert_allclose(together.mean.loc[row], alone.mean.loc[0], 1e-11, 1e-12)
        np.testing.assert_allclose(together.sd.loc[row], alone.sd.loc[0], 1e-11)


def test_no_cases_have_no_answers():
    posterior = sp.exact(FARM, pd.DataFrame({"rain": []}), evidence_sd={"rain": 1})
    assert posterior.mean.shape == posterior.sd.shape == (0, 3)
