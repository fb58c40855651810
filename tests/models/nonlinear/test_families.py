import numpy as np
import pytest
from scipy import stats

from synaprior.models.nonlinear.families import FAMILIES

ORACLES = {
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
}


@pytest.mark.parametrize("name", ORACLES)
def test_a_family_agrees_with_scipy(name):
    family, (args, oracle) = FAMILIES[name], ORACLES[name]
    log_density = getattr(oracle, "logpmf", None) or oracle.logpdf
    x = np.arange(-4, 12, 0.125)
    np.testing.assert_allclose(family.log_density(x, *args), log_density(x))
    assert family.median(*args) == pytest.approx(oracle.median())
    assert log_density(family.mode(*args)) >= log_density(x).max() - 1e-12
    draws = family.draw(np.random.default_rng(0), np.full(20_000, args[0]), *args[1:])
    np.testing.assert_allclose((draws[:, None] <= x).mean(axis=0), oracle.cdf(x), atol=0.015)


def test_an_argument_out_of_range_has_no_density():
    assert FAMILIES["normal"].log_density(0, 0, [-1, 0, np.nan]).tolist() == [-np.inf] * 3
