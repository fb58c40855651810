"""With zero variances and wide scales, "settled" is still a promise."""

import numpy as np
import pandas as pd
import pytest
from helpers import judged_against_rationals, random_model, rational_posterior, sampled_cases

import synaprior as sp


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.usefixtures("in_kernel")
def test_wide_models_settle_within_their_error(seed):
    settled, excess, sd_error = judged_against_rationals(seed)
    assert settled and excess < 1e-11 and sd_error < 1e-4


@pytest.mark.parametrize(("variance", "total"), [(1e6, 1e3), (1e10, 1e5)])
def test_an_exact_sum_gives_its_loose_term_the_tight_ones_sd(variance, total):
    model = sp.parse_equations(f"a ~~ 1*a; b ~~ {variance}*b; t ~ 1*a + 1*b; t ~~ 0*t")
    result = sp.settle(sp.compile_circuit(model), {"t": total}, sd=True)
    share = variance / (variance + 1)
    assert result.mean.at[0, "b"] == pytest.approx(total * share, abs=1e-5, rel=0)
    assert result.sd.iloc[0].tolist() == pytest.approx([share**0.5, share**0.5, 0], rel=1e-5)


def test_an_sd_that_is_small_through_cancellation_is_measured():
    model = sp.parse_equations(
        "a ~~ 1e6*a; b ~~ 1e6*b; seen ~ 1*a + 1*b; seen ~~ 1e-4*seen; u ~ 1*a + 1*b; u ~~ 0*u"
    )
    circuit = sp.compile_circuit(model)
    assert sp.settle(circuit, {"seen": 3}, sd="u").sd.at[0, "u"] == pytest.approx(0.01, rel=1e-4)
    assert sp.covariance(circuit, {"seen": 3}, ["u"]).iat[0, 0] == pytest.approx(1e-4, rel=1e-4)


@pytest.mark.parametrize(("length", "slope"), [(30, 1), (30, 2), (30, 0.5), (200, 1)])
@pytest.mark.usefixtures("in_kernel")
def test_a_chain_of_exact_copies_carries_evidence_to_its_root(length, slope):
    copies = {f"x{i}": sp.Node({f"x{i - 1}": slope}, 0, 0) for i in range(1, length + 1)}
    circuit = sp.compile_circuit(sp.GaussianNetwork.from_nodes({"x0": sp.Node()} | copies))
    result = sp.settle(circuit, {f"x{length}": 2.0 * slope**length}, sd=True)
    np.testing.assert_allclose(result.mean.iloc[0], 2.0 * slope ** np.arange(length + 1.0), 1e-10)
    assert not result.sd.to_numpy().any()


def test_six_hundred_flat_causes_are_found():
    causes = np.sin(np.arange(600))
    nodes = {f"a{i}": sp.Node(variance=np.inf) for i in range(600)} | {"y0": sp.Node({"a0": 1})}
    nodes |= {f"y{i}": sp.Node({f"a{i}": 1, f"a{i - 1}": 0.3}) for i in range(1, 600)}
    case = {f"y{i}": y for i, y in enumerate(causes + 0.3 * np.r_[0, causes[:-1]])}
    found = sp.settle(sp.compile_circuit(sp.GaussianNetwork.from_nodes(nodes)), case).mean
    np.testing.assert_allclose(found.iloc[0, :600], causes, atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    ("building", "running"),
    [({}, {"max_steps": 40}), ({"n_neurons": 50, "dynamics": "spiking"}, {"duration": 1.0})],
)
@pytest.mark.usefixtures("in_kernel")
def test_the_error_bounds_an_unfinished_or_noisy_answer(seed, building, running):
    model = random_model(seed, exact_share=0.3)
    case = sampled_cases(model, 1, 0.4, seed).iloc[0]
    result = sp.settle(sp.compile_circuit(model, **building), case, on_failure="flag", **running)
    mean, sd = rational_posterior(model, case)
    assert (np.abs(result.mean.iloc[0] - mean) <= result.error[0] * sd + 1e-9)[sd > 0].all()


@pytest.mark.parametrize("value", [2e-9, 2e3, 7e12])
def test_exact_equations_fix_flat_causes_at_any_scale(value):
    model = sp.parse_equations("a ~~ flat; b ~~ flat; s ~ 1*a + 1*b; s ~~ 0*s; d ~ 1*a; d ~~ 0*d")
    found = sp.settle(sp.compile_circuit(model), {"s": 3 * value, "d": value}).mean
    assert found.at[0, "b"] == pytest.approx(2 * value, rel=1e-9)


def test_coarse_neurons_get_no_allowance_on_a_noisy_equation():
    model = sp.parse_equations("x ~~ 1*x; y ~ 1e6*x; y ~~ 1*y")
    result = sp.settle(sp.compile_circuit(model, 8), {"x": 1e6}, on_failure="flag")
    assert result.status[0] == "unsettled" and abs(result.mean.at[0, "y"] - 1e12) > 1


def test_slight_damage_to_an_exact_equation_gives_a_slight_error():
    model = sp.parse_equations("a ~~ 1*a; b ~~ 3*b; c ~ 0.7*a + 1*b; c ~~ 0*c")
    hurt = sp.quantise(sp.compile_circuit(model, noise=0.1), 16)
    result, right = sp.settle(hurt, {"c": 1}, tolerance=0.01), sp.exact(model, {"c": 1})
    assert ((result.mean - right.mean).abs() <= result.error[0] * right.sd).all(axis=None)


def test_a_huge_sd_in_one_row_leaves_the_others_alone():
    circuit = sp.compile_circuit(sp.parse_equations("s ~~ 100*s; v ~ 1*s; v ~~ 1*v"))
    cases, sd = pd.DataFrame({"s": [1, 2, 3]}), pd.DataFrame({"s": [1e-6, 10, 1e15]})
    found = sp.settle(circuit, cases, evidence_sd=sd).mean["s"]
    np.testing.assert_allclose(found, [1, 1, 0], atol=1e-4)
