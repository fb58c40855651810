"""The exact reference for nonlinear models, against known answers and closed forms."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_shared
from scipy import integrate, stats

import synaprior as sp
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.evidence import prepare_evidence
from synaprior.models.nonlinear.expressions import evaluate, variable
from synaprior.models.nonlinear.network import NonlinearNetwork

CASES = Path(__file__).parents[2] / "nonlinear_cases"
x, y, k, tau = map(variable, ["x", "y", "k", "tau"])
pytestmark = pytest.mark.filterwarnings("error:row")


def network(**nodes):
    """Built directly, as text that is linear would become a Gaussian network."""
    return NonlinearNetwork(tuple(nodes), tuple(Equation(n[0], n[1:]) for n in nodes.values()))


def answer(found, name="x"):
    return found.mean[name][0], found.sd[name][0], found.log_evidence[0]


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/expected.csv")))
def test_models_with_known_answers(name):
    folder = CASES / name
    found = sp.exact(sp.read_model(folder / "model.txt"), pd.read_csv(folder / "evidence.csv"))
    for row, own, mean, sd in pd.read_csv(folder / "expected.csv").itertuples(index=False):
        assert found.mean[own][row] == pytest.approx(mean, abs=1e-4 * sd)
        assert found.sd[own][row] == pytest.approx(sd, rel=1e-4)


@pytest.mark.parametrize("has_child", [False, True])
@pytest.mark.parametrize(
    ("node", "known"),
    [
        (("normal", 1e6, 1e-2), stats.norm(1e6, 1e-2)),
        (("student_t", 2.5, 1, 2), stats.t(2.5, 1, 2)),
        (("laplace", 1, 2), stats.laplace(1, 2)),
        (("lognormal", 1, 3), stats.lognorm(3, scale=math.e)),
        (("exponential", 4), stats.expon(scale=0.25)),
        (("gamma", 0.01, 2), stats.gamma(0.01, scale=0.5)),
        (("gamma", 5000, 2), stats.gamma(5000, scale=0.5)),
        (("beta", 0.1, 0.05), stats.beta(0.1, 0.05)),
        (("uniform", -1, 5), stats.uniform(-1, 6)),
        (("half_normal", 3), stats.halfnorm(scale=3)),
        (("bernoulli", 0.3), stats.bernoulli(0.3)),
        (("categorical", 0.25, 0.5, 0.25), stats.binom(2, 0.5)),
        (("poisson", 300), stats.poisson(300)),
    ],
)
def test_each_prior(node, known, has_child):
    child = {"y": ("equals", np.abs(x))} if has_child else {}
    found = answer(sp.exact(network(x=node, **child)))
    assert found == pytest.approx((known.mean(), known.std(), 0), rel=1e-7, abs=1e-8)


def test_conjugate_pairs():
    found = sp.exact(network(x=("gamma", 2, 3), y=("poisson", x)), {"y": 400})
    log_evidence = stats.nbinom.logpmf(400, 2, 0.75)
    assert answer(found) == pytest.approx((402 / 4, math.sqrt(402) / 4, log_evidence))
    found = sp.exact(network(x=("beta", 2, 3), y=("bernoulli", x), k=("bernoulli", x)), {"y": 1})
    assert answer(found) == pytest.approx((0.5, stats.beta(3, 3).std(), math.log(0.4)))
    assert found.probabilities.iloc[0].tolist() == pytest.approx([0, 1, 0.5, 0.5])


def test_a_hidden_count_is_followed_past_its_prior():
    found = sp.exact(network(x=("poisson", 4), y=("poisson", x)), {"y": 300})
    counts = np.arange(1000)
    joint = stats.poisson.pmf(counts, 4) * stats.poisson.pmf(300, counts)
    assert found.mean.x[0] == pytest.approx(joint @ counts / joint.sum())


@pytest.mark.parametrize("root", [0.01, 2, 60])
def test_two_very_narrow_modes(root):
    model = network(x=("normal", 0.3, 2), y=("normal", x**2, 1e-6 * root**2))
    logs = stats.norm.logpdf([root, -root], 0.3, 2) - math.log(2 * root)
    mean = root * math.tanh((logs[0] - logs[1]) / 2)
    found = answer(sp.exact(model, {"y": root**2}))
    assert found[0] == pytest.approx(mean, abs=1e-6 * root)
    assert found[1:] == pytest.approx((math.sqrt(root**2 - mean**2), np.logaddexp(*logs)), 1e-5)


def test_a_narrow_mode_beside_a_broad_one():
    model = network(
        k=("bernoulli", 0.5), x=("laplace", 0, 1), y=("uniform", x - 1e-6 - 9 * k, x + 1e-6 + 9 * k)
    )
    narrow, broad = stats.laplace.pdf(1.234), np.ptp(stats.laplace.cdf([-7.766, 10.234])) / 18
    assert sp.exact(model, {"y": 1.234}).mean.k[0] == pytest.approx(broad / (narrow + broad), 1e-5)


@pytest.mark.parametrize(
    "curve",
    [
        lambda u: np.exp(-(u**2)),
        lambda u: 2 ** -(u**2),
        lambda u: 1 / (1 + u**12),
        lambda u: (1 + u**2) ** -8,
        lambda u: (1 - abs(u) + abs(1 - abs(u))) / 2,
    ],
)
def test_a_narrow_tuning_curve_on_a_baseline(curve):
    model = network(x=("normal", 0, 1), y=("poisson", 1 + 9 * curve((x - 1.3) / 1e-4)))

    def excess(u):
        return stats.poisson.pmf(8, 1 + 9 * curve(u)) - stats.poisson.pmf(8, 1)

    peak = 2e-4 * stats.norm.pdf(1.3) * integrate.quad(excess, 0, 8, points=[1])[0]
    mean = 1.3 * peak / (peak + stats.poisson.pmf(8, 1))
    assert sp.exact(model, {"y": 8}).mean.x[0] == pytest.approx(mean, 1e-6)


def test_a_kink_does_no_harm_when_the_evidence_is_unlikely():
    found = answer(sp.exact(network(x=("normal", 0, 1), y=("normal", abs(x), 1)), {"y": 40}))
    assert found == pytest.approx(
        (0, 400.5**0.5, stats.norm.logpdf(40, 0, 2**0.5) + math.log(2)), abs=1e-7
    )


def test_two_dimensions_with_a_ridge():
    # The equation is nonlinear in both, so neither has a closed form.
    nodes = {"x": ("normal", 0, 3), "k": ("normal", 0, 4), "product": ("equals", (x * k) ** 2)}
    found = answer(sp.exact(network(**nodes, y=("normal", x + k, 1)), {"y": 5}))
    known = 45 / 26, math.sqrt(9 * 17 / 26), stats.norm.logpdf(5, 0, math.sqrt(26))
    assert found == pytest.approx(known)


@pytest.mark.slow
def test_a_small_place_field_in_two_dimensions():
    field = np.exp(-1e6 * ((x - 1) ** 2 + (k - 0.5) ** 2))
    model = network(x=("normal", 0, 1), k=("normal", 0, 1), y=("bernoulli", 1e-6 + field / 2))
    peak = np.pi * 1e-6 / 2 * stats.norm.pdf([1, 0.5]).prod()
    assert sp.exact(model, {"y": 1}).mean.x[0] == pytest.approx(peak / (peak + 1e-6), 1e-5)


def test_an_integrated_normal_informs_its_linear_parent():
    model = network(k=("normal", 0, 3), x=("normal", k, 4), y=("normal", np.exp(x), 1e-6))
    found = answer(sp.exact(model, {"y": math.e}), "k")
    assert found == pytest.approx((9 / 25, 12 / 5, stats.norm.logpdf(1, 0, 5) - 1))


def test_each_case_has_its_own_evidence_and_intervention():
    model = network(k=("bernoulli", 0.25), x=("normal", 2 * k, 1), y=("equals", x**2))
    cases = pd.DataFrame({"x": [np.nan, 1, np.nan]}, index=list("abc"))
    found = sp.exact(model, cases, do=pd.DataFrame({"x": [np.nan, np.nan, 5]}, index=list("abc")))
    assert found.mean.y.tolist() == pytest.approx([2, 1, 25])
    assert found.probabilities["k"]["1"].tolist() == pytest.approx([0.25] * 3)
    assert found.log_evidence.to_dict() == pytest.approx({"a": 0, "b": -1.4189385, "c": 0})


@pytest.mark.parametrize(
    ("nodes", "given", "has_mean"),
    [
        ({"x": ("half_cauchy", 1)}, {}, False),
        ({"x": ("student_t", 1, 0, 1), "y": ("normal", x, 1)}, {}, False),
        ({"x": ("student_t", 2, 0, 1), "y": ("normal", x, 1)}, {}, True),
        ({"tau": ("half_cauchy", 1), "x": ("normal", 0, tau)}, {}, False),
        ({"y": ("normal", 0, 1), "x": ("equals", 1 / y)}, {}, False),
        ({"y": ("normal", 0, 1), "x": ("equals", np.exp(0.3 * y**2))}, {}, True),
        (
            {
                "x": ("half_cauchy", 1),
                "k": ("normal", 0, x),
                "a": ("normal", k, 1),
                "b": ("normal", k, 1),
            },
            {"a": 1, "b": 2},
            True,
        ),
    ],
)
def test_a_moment_that_does_not_exist_is_not_a_number(nodes, given, has_mean):
    with pytest.warns(sp.SynapriorWarning, match="row 1: the mean or sd of .*x"):
        mean, sd, log_evidence = answer(sp.exact(network(**nodes), given))
    assert np.isfinite([mean, sd, log_evidence]).tolist() == [has_mean, False, True]


def test_a_flat_prior():
    found = answer(sp.exact(network(x=("flat",), y=("laplace", x, 1)), {"y": 5000}))
    assert found == pytest.approx((5000, math.sqrt(2), np.nan), nan_ok=True)
    with pytest.raises(sp.ComputationError, match="row 1: the quadrature over x did not converge"):
        sp.exact(network(x=("flat",), y=("bernoulli", 1 / (2 + np.tanh(x)))), {"y": 1})


def test_what_cannot_be_answered_is_refused():
    with pytest.raises(sp.ComputationError, match="did not converge"):
        sp.exact(network(x=("normal", 0, 1), y=("normal", np.sin(1e5 * x), 0.01)), {"y": 0.5})
    with pytest.raises(sp.ComputationError, match="did not converge"):
        sp.exact(network(x=("normal", 0, 1), y=("normal", x**3, 1e-18)), {"y": 0.5})
    with pytest.raises(sp.ComputationError, match="the mean of 'y' is nan"):
        overflowing = "normal", np.exp(x) / (1 + np.exp(x)), 1
        sp.exact(network(x=("student_t", 1, 0, 1), y=overflowing), {"y": 0})
    with pytest.raises(sp.InputError, match="row 1: the evidence on y, k is impossible"):
        window = "uniform", x, x + 1
        sp.exact(network(x=("normal", 0, 1), y=window, k=window), {"y": 0, "k": 2})
    with pytest.raises(sp.InputError, match="likelihood does not apply to a nonlinear network"):
        sp.exact(network(x=("laplace", 0, 1)), likelihood={"x": [1]})


@pytest.mark.parametrize("prior", [("laplace", 0, 1), ("bernoulli", 0.5), ("poisson", 1)])
def test_a_large_model_is_refused(prior):
    causes = {f"x{i}": prior for i in range(40)}
    model = network(**causes, y=("normal", sum(map(variable, causes)), 1))
    with pytest.raises(sp.ComputationError, match="too large for exact: x0, .*use sample"):
        sp.exact(model, {"y": 1})


def test_independent_parts_do_not_count_together():
    causes = {f"x{i}": ("gamma", 2, 1) for i in range(10)}
    counts = {f"y{i}": ("poisson", variable(f"x{i}")) for i in range(10)}
    found = sp.exact(network(**causes, **counts), {f"y{i}": i for i in range(10)})
    assert found.mean.iloc[0, :10].tolist() == pytest.approx(1 + np.arange(10) / 2)


def likelihood_weighted(model, known, n, rng):
    values, logs = {}, np.zeros(n)
    for i in model.order:
        name, equation = model.names[i], model.equations[i]
        family = equation
        args = [np.broadcast_to(evaluate(arg, values), n) for arg in equation.arguments]
        values[name] = family.draw(rng, *args) if np.isnan(known[i]) else np.full(n, known[i])
        logs += 0 if np.isnan(known[i]) else family.log_density(known[i], *args)
    return pd.DataFrame(values, columns=model.columns), np.exp(logs)


@needs_shared
@pytest.mark.filterwarnings("ignore:the tables of")
@pytest.mark.parametrize("name", ["algorithms5", "covidtest", "darktriad", "parkinson"])
def test_mixed_networks_agree_with_likelihood_weighting(name):
    model = sp.read_model(SHARED / "networks" / "mixed" / f"{name}.rda")
    nodes = {model.names[i]: model.equations[i] for i in model.order}
    discrete = [own for own, equation in nodes.items() if equation.states]
    continuous = [own for own in nodes if own not in discrete]
    case = model.sample(1, rng=1)
    for given in (continuous[-2:], [continuous[-1], discrete[0]]):
        found, known = sp.exact(model, case[given]), prepare_evidence(model, case[given]).values[0]
        draws, weights = likelihood_weighted(model, known, 100_000, np.random.default_rng(0))
        limit = 4.5 * math.sqrt(weights @ weights) / weights.sum()
        assert limit < 0.1
        assert found.log_evidence[0] == pytest.approx(math.log(weights.mean()), abs=limit)
        for own in set(continuous) - set(given):
            mean = np.average(draws[own], weights=weights)
            sd = math.sqrt(np.average((draws[own] - mean) ** 2, weights=weights))
            assert answer(found, own)[:2] == pytest.approx((mean, sd), abs=limit * sd)
        for own in discrete:
            shares = np.bincount(draws[own].astype(int), weights, len(nodes[own].states))
            chances = found.probabilities[own].iloc[0].to_numpy()
            assert chances == pytest.approx(shares / weights.sum(), abs=limit / 2)


@pytest.mark.slow
def test_a_narrow_ridge_between_heavy_tails_needs_few_points(monkeypatch):
    monkeypatch.setattr("synaprior.reference.nonlinear.summation._MOST_WORK", 4 * 10**8)
    text = "a ~ student_t(4, 0, 1); b ~ lognormal(0, 1); y ~ normal(a + b, 0.1/sqrt(2))"
    found = sp.exact(sp.parse_equations(text), {"y": 2.092}).mean.iloc[0]
    assert found[["a", "b"]].tolist() == pytest.approx([0.6008, 1.4886], abs=1e-4)
