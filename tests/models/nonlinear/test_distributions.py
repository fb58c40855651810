import numpy as np
import pytest
from own_distributions import OWN, Rayleigh
from scipy import stats

import synaprior as sp
from synaprior.models.nonlinear.equation import Equation

ORACLES = OWN | {
    "normal": ((1, 2), stats.norm(1, 2)),
    "student_t": ((3, 1, 2), stats.t(3, 1, 2)),
    "laplace": ((1, 2), stats.laplace(1, 2)),
    "lognormal": ((1, 0.5), stats.lognorm(0.5, scale=np.e)),
    "exponential": ((2,), stats.expon(scale=0.5)),
    "gamma": ((3, 2), stats.gamma(3, scale=0.5)),
    "beta": ((2, 5), stats.beta(2, 5)),
    "uniform": ((-1, 3), stats.uniform(-1, 4)),
    "half_normal": ((2,), stats.halfnorm(scale=2)),
    "half_cauchy": ((2,), stats.halfcauchy(scale=2)),
    "bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "categorical": ((0.2, 0.45, 0.35), stats.rv_discrete(values=([0, 1, 2], [0.2, 0.45, 0.35]))),
    "poisson": ((3.7,), stats.poisson(3.7)),
    "binomial": ((9, 0.35), stats.binom(9, 0.35)),
    "negative_binomial": ((3, 2), stats.nbinom(2, 0.4)),
}


@pytest.mark.parametrize("name", ORACLES)
def test_a_distribution_agrees_with_scipy(name):
    args, oracle = ORACLES[name]
    equation, log_density = Equation(name, args), getattr(oracle, "logpmf", None) or oracle.logpdf
    x = np.arange(-4, 12, 0.125)
    np.testing.assert_allclose(equation.log_density(x, *args), log_density(x))
    assert equation.quantile(0.5, *args) == pytest.approx(oracle.median())
    assert log_density(equation.mode(*args)) >= log_density(x).max() - 1e-12
    draws = equation.draw(np.random.default_rng(0), np.full(20_000, args[0]), *args[1:])
    np.testing.assert_allclose((draws[:, None] <= x).mean(axis=0), oracle.cdf(x), atol=0.015)
    if np.isfinite(oracle.var()):
        assert equation.moments(*np.array(args))[::2] == pytest.approx(oracle.stats())


@pytest.mark.parametrize("kappa", [1e-9, 2, 300, 1e7])
def test_von_mises_agrees_with_scipy(kappa):
    equation, oracle = Equation("von_mises", (0, kappa)), stats.vonmises(kappa)
    x = equation.quantile(shares := np.linspace(0.01, 0.99, 20), 0, kappa)
    np.testing.assert_allclose(oracle.cdf(x), shares, atol=1e-4)
    np.testing.assert_allclose(equation.log_density(x + 3, 3, kappa), oracle.logpdf(x), atol=1e-6)
    draws = equation.draw(np.random.default_rng(0), np.zeros(20_000), kappa)
    np.testing.assert_allclose((draws[:, None] <= x).mean(axis=0), shares, atol=0.015)


def test_a_negative_binomial_with_a_huge_shape_is_poisson():
    found = Equation("negative_binomial", (300, 1e18)).log_density([0, 280, 400], 300, 1e18)
    np.testing.assert_allclose(found, stats.poisson.logpmf([0, 280, 400], 300))


def test_an_argument_out_of_range_has_no_density():
    assert Equation("normal", (0, 1)).log_density(0, 0, [-1, 0, np.nan]).tolist() == [-np.inf] * 3


@pytest.mark.parametrize("name", OWN)
@pytest.mark.slow
def test_a_distribution_of_your_own_works_in_every_verb(name, tmp_path):
    (args, oracle), is_count = OWN[name], name == "own_failures"
    grid = np.arange(60.0) if is_count else np.linspace(-3, 4, 70_000)
    weights = stats.norm.pdf(0.6, grid, 0.2) * (oracle.pmf if is_count else oracle.pdf)(grid)
    mean = np.average(grid, weights=weights)
    sd = np.average((grid - mean) ** 2, weights=weights) ** 0.5

    builder = sp.ModelBuilder()
    builder.normal("y", getattr(builder, name)("x", *args), 0.2)
    sp.write_model(builder.build(), path := tmp_path / "model.txt")
    sp.save(sp.compile_circuit(sp.read_model(path)), tmp_path / "circuit.npz")
    circuit, case = sp.load(tmp_path / "circuit.npz"), {"y": 0.6}
    over_time = path.read_text() + "\nlag(z) ~ normal(0, 1); z ~ normal(lag(z), 1)"
    for answer, tolerance in [
        (sp.exact(circuit.model, case), 1e-3),
        (sp.sample(circuit, case, rng=0), 0.1),
        (sp.track(sp.compile_circuit(sp.parse_equations(over_time)), case), 0.1),
    ]:
        found = answer.mean["x"][0], answer.sd["x"][0]
        assert found == pytest.approx((mean, sd), abs=tolerance * sd)
    assert sp.settle(circuit, case).mode["x"][0] == pytest.approx(grid[weights.argmax()], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("other", {"log_density": None, "mode": None}, "no log_density and no mode"),
        ("other", {"support": "circle"}, "support 'circle'; use real"),
        ("other", {"arguments": {"scale": "big"}}, "range 'big'; use real"),
        ("normal", {}, "cannot name"),
        ("exp", {}, "cannot name"),
    ],
)
def test_a_distribution_that_lacks_a_part_or_takes_a_name_is_refused(name, changes, words):
    parts = {key: part for key, part in (vars(Rayleigh) | changes).items() if part is not None}
    with pytest.raises(sp.InputError, match=words):
        type("Other", (sp.Distribution,), parts, name=name)
