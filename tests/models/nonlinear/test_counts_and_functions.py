"""Binomial counts, the probit, and functions of two arguments, against SciPy on a grid."""

import numpy as np
import pytest
from scipy import special, stats

import synaprior as sp

LINE, COUNTS = np.linspace(-15, 15, 60_001), np.arange(80.0)
CASES = {
    "x ~ normal(10, 0.3); y ~ bernoulli(normal_cdf(x))": (
        0,
        LINE,
        stats.norm.logpdf(LINE, 10, 0.3) + special.log_ndtr(-LINE),
    ),
    "x ~ normal(0, 1); y ~ binomial(100, normal_cdf(x))": (
        97,
        LINE,
        stats.norm.logpdf(LINE) + stats.binom.logpmf(97, 100, special.ndtr(LINE)),
    ),
    "x ~ poisson(28); y ~ binomial(x, 0.9)": (36, COUNTS, stats.poisson.logpmf(COUNTS - 36, 2.8)),
    "x ~ normal(0, 1); y ~ negative_binomial(4, exp(x))": (
        15,
        LINE,
        stats.norm.logpdf(LINE)
        + stats.nbinom.logpmf(15, np.exp(LINE), special.expit(LINE - np.log(4))),
    ),
    "x ~ normal(0, 1); y ~ normal(min(x, 0.5, 2*x), max(x, 0.5))": (
        0.3,
        LINE,
        stats.norm.logpdf(LINE)
        + stats.norm.logpdf(0.3, np.fmin(LINE, 2 * LINE).clip(None, 0.5), LINE.clip(0.5)),
    ),
}


@pytest.mark.parametrize(
    "how", ["exact", "population", pytest.param("neurons", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("text", CASES)
def test_a_posterior_agrees_with_a_grid(text, how):
    model, (y, grid, logs) = sp.parse_equations(text), CASES[text]
    mean = (weights := special.softmax(logs)) @ grid
    sd = np.sqrt(weights @ (grid - mean) ** 2)
    if how == "exact":
        found, tolerance = sp.exact(model, {"y": y}), 1e-4
    elif how == "population":
        found, tolerance = sp.settle(sp.compile_circuit(model, code=how), {"y": y}), 0.01
    else:
        found, tolerance = sp.sample(circuit := sp.compile_circuit(model), {"y": y}, rng=0), 0.1
        mode = sp.settle(circuit, {"y": y}).mode["x"][0]
        assert mode == pytest.approx(grid[logs.argmax()], abs=1e-3)
    assert (found.mean["x"][0], found.sd["x"][0]) == pytest.approx((mean, sd), abs=tolerance * sd)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"n": 10, "y": 11}, "'y' is 11, .* up to 10"),
        ({"n": 10.5, "y": 3}, "the n of 'y' is 10.5; give a whole number"),
        ({"n": -2}, "the n of 'y' is -2; give a whole number"),
    ],
)
def test_a_given_number_of_trials_is_checked(case, words):
    with pytest.raises(sp.InputError, match=words):
        sp.exact(sp.parse_equations("n ~~ flat; p ~ beta(2, 2); y ~ binomial(n, p)"), case)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ binomial(2.5, 0.5)", "is 2.5; keep it a whole number"),
        ("n ~ gamma(8, 1); y ~ binomial(n, 0.5)", "keep it a whole number"),
        ("y ~ von_mises(0, -1)", "kappa of von_mises is -1"),
        ("y ~ vonmises(0, 1)", r"write von_mises\(mean, kappa\)"),
        ("y ~ dnbinom(3, 1)", r"write negative_binomial\(mean, shape\)"),
        ("y ~ bernoulli(Phi(1))", "did you mean 'normal_cdf'"),
        ("y = atan2(1)", r"write atan2\(y, x\)"),
    ],
)
def test_a_mistake_gets_its_remedy(text, words):
    with pytest.raises(sp.InputError, match=words):
        sp.parse_equations(text)


def test_a_built_model_survives_text_and_an_archive(tmp_path):
    m = sp.ModelBuilder()
    x, n = m.normal("x", 0, 1), m.negative_binomial("n", 3, 2)
    m.von_mises("t", np.arctan2(x, -1), np.maximum(x, 0.5))
    m.binomial("y", n, special.ndtr(np.minimum(x, 1)))
    sp.write_model(m.build(), path := tmp_path / "model.txt")
    sp.save(sp.compile_circuit(sp.read_model(path)), tmp_path / "circuit.npz")
    typed = sp.parse_equations(
        "x ~ normal(0, 1); n ~ negative_binomial(3, 2); t ~ von_mises(atan2(x, -1), max(x, 0.5))\n"
        "y ~ binomial(n, normal_cdf(min(x, 1)))"
    )
    assert sp.load(tmp_path / "circuit.npz").model.sample(50, rng=0).equals(typed.sample(50, rng=0))


def test_a_probit_on_a_line_of_its_own_keeps_its_upper_tail():
    model = sp.parse_equations("x ~ normal(20, 0.92); p = normal_cdf(x); y ~ bernoulli(p)")
    x = np.linspace(0, 20, 20_001)
    weights = stats.norm.pdf(x, 20, 0.92) * stats.norm.sf(x)
    found = sp.exact(model, {"y": 0}).mean["x"].item()
    assert found == pytest.approx(np.average(x, weights=weights), abs=1e-5)
