"""What flat priors and zero variances determine, repeat and contradict."""

import numpy as np
import pytest
from helpers import random_model, rational_posterior, sampled_cases

import synaprior as sp
from synaprior.models.gaussian.evidence import prepare_evidence
from synaprior.models.gaussian.solvability import pinned_variables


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


def chain(n, slope, first):
    links = {f"x{i}": sp.Node({f"x{i - 1}": slope}, variance=0) for i in range(1, n)}
    return sp.GaussianNetwork.from_nodes({"x0": first} | links)


@pytest.mark.parametrize("n", [600, 3000])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_long_chain_of_flat_variables_is_determined(n, direction):
    nodes = {f"a{i}": sp.Node(variance=np.inf) for i in range(n)} | {"y0": sp.Node({"a0": 1})}
    nodes |= {f"y{i}": sp.Node({f"a{i}": 1, f"a{i - 1}": 0.3}) for i in range(1, n)}
    model = sp.GaussianNetwork.from_nodes(dict(list(nodes.items())[::direction]))
    case = {f"y{i}": 1.3 for i in range(1, n)}
    means = sp.exact(model, case | {"y0": 1}).mean
    np.testing.assert_allclose(means.filter(like="a"), 1, rtol=1e-13)
    with pytest.raises(sp.InputError, match=f"does not determine .* and {n - 8} more"):
        sp.exact(model, case)


@pytest.mark.parametrize("slope", [0.1, 1, 10])
def test_a_long_exact_chain_pins_every_link(slope):
    for first in sp.Node(), sp.Node(variance=np.inf):
        assert pinned(chain(3000, slope, first), {"x2999": 1})[:-1].all()


@pytest.mark.parametrize(
    ("slope", "agreeing", "differing"), [(0.1, (1, 0), (1, 1e-9)), (10, (0, 1), (1, 1))]
)
def test_the_ends_of_a_long_exact_chain_must_agree(slope, agreeing, differing):
    model = chain(3000, slope, sp.Node())
    prepare_evidence(model, dict(zip(["x1", "x2999"], agreeing, strict=True)))
    with pytest.raises(sp.InputError, match="'x2999' has zero variance"):
        prepare_evidence(model, dict(zip(["x1", "x2999"], differing, strict=True)))


def test_rounding_in_large_hidden_terms_is_no_contradiction():
    model = sp.parse_equations(
        "a ~~ 1e10*a; b ~~ 1e-6*b; t ~ 1*a + 1*b; t ~~ 0*t; u ~ 1*t + -1*a; u ~~ 0*u"
    )
    cases = model.sample(200, rng=0)[["b", "u"]]
    assert (abs(cases["u"] / cases["b"] - 1) > 1e-8).any()
    prepare_evidence(model, cases)
    with pytest.raises(sp.InputError, match="row 1: 'u' has zero variance"):
        prepare_evidence(model, cases + [0, 1e-8])


def test_a_vague_prior_excuses_no_contradiction():
    copy = sp.Node({"x": 1}, variance=0)
    model = sp.GaussianNetwork.from_nodes({"x": sp.Node(variance=1e40), "p": copy, "q": copy})
    with pytest.raises(sp.InputError, match="give 3, not 3.000001"):
        prepare_evidence(model, {"p": 3, "q": 3.000001})
