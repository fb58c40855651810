"""What flat priors and zero variances determine, repeat and contradict."""

import numpy as np
import pytest
from helpers import random_model, rational_posterior, sampled_cases

import synaprior as sp
from synaprior.gaussian.evidence import prepare_evidence
from synaprior.gaussian.solvability import pinned_variables


def pinned(model, case, do=None):
    evidence = prepare_evidence(model, case, do)
    return pinned_variables(model, evidence.clamped[0], evidence.in_force[0])


def test_pinned_variables_are_those_with_no_rational_sd():
    for seed in range(100):
        model = random_model(seed, 9, exact_share=0.55)
        case = sampled_cases(model, 1, 0.35, seed).iloc[0]
        expected = (rational_posterior(model, case)[1] == 0) & case.isna()
        np.testing.assert_array_equal(pinned(model, case), expected, f"seed {seed}")


def test_a_variable_can_be_pinned_by_cancellation():
    total = sp.Node({"a": 1, "b": 1}, variance=0)
    model = sp.GaussianNetwork.from_nodes({"a": sp.Node(), "b": sp.Node(), "t": total, "u": total})
    assert pinned(model, {"t": 1}).tolist() == [False, False, False, True]
    assert not pinned(model, None, do={"t": 1}).any()
