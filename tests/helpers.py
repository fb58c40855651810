"""Models, oracles and shortcuts that several test files use."""

import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import synaprior as sp
from synaprior.cli import commands
from synaprior.codes.code import ask
from synaprior.codes.question import Conditions
from synaprior.run.dynamics import Job

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
CASES = Path(__file__).parent / "cases"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="../shared is absent")

FARM_TEXT = """
rain ~ 2;              rain ~~ 4*rain
soil ~ 1 + 0.5*rain;   soil ~~ 0.25*soil
crop ~ -3 + 2*soil;    crop ~~ 9*crop
"""
FARM = sp.parse_equations(FARM_TEXT)


def cli(*arguments, code=0):
    result = CliRunner().invoke(commands, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def published_networks():
    paths = sorted([*SHARED.glob("networks/json/*.json"), *SHARED.glob("networks/r/*.rd?")])
    absent = [pytest.param(None, marks=needs_shared)]
    return [pytest.param(path, id=path.name) for path in paths] or absent


def random_model(seed, n=8, exact_share=0.0, flat_share=0.0):
    rng = np.random.default_rng(seed)
    nodes = {}
    for i in range(n):
        parents = rng.choice(i, min(i, rng.integers(4)), replace=False)
        slopes = {f"v{p}": rng.choice([-1, 1]) * rng.integers(1, 9) / 4 for p in parents}
        variance = 0.0 if rng.random() < exact_share else 10 ** rng.uniform(-2, 2)
        if not slopes and rng.random() < flat_share:
            variance = math.inf
        nodes[f"v{i}"] = sp.Node(slopes, rng.integers(-8, 9) / 2, variance)
    return sp.GaussianNetwork.from_nodes(
        {name: nodes[name] for name in rng.permutation(list(nodes))}
    )


def sampled_cases(model, n_cases, share, seed=0):
    rng = np.random.default_rng(seed)
    proper = np.where(np.isinf(model.variances), 1, model.variances)
    twin = sp.GaussianNetwork(model.names, model.slopes, model.intercepts, proper)
    cases = twin.sample(n_cases, rng=rng)
    return cases.mask(rng.random(cases.shape) > share)


def rational_posterior(model, case):
    """Means and sd by conditioning the joint covariance in exact arithmetic, as textbooks do."""
    n, dense = len(model.names), model.slopes.toarray()
    mean, cov = np.full(n, Fraction(0)), np.full((n, n), Fraction(0))
    for i in model.order:
        parents = np.flatnonzero(dense[i])
        slopes = np.array([Fraction(k) for k in dense[i, parents]], object)
        mean[i] = Fraction(model.intercepts[i]) + slopes @ mean[parents]
        cov[i] = cov[:, i] = slopes @ cov[parents] + Fraction(0)
        noise = Fraction(10**60 if np.isinf(model.variances[i]) else model.variances[i])
        cov[i, i] = slopes @ cov[i, parents] + noise
    for name, value in case.items():
        i = model.names.index(name)
        if not np.isnan(value) and cov[i, i] != 0:
            gain = cov[i] / cov[i, i]
            mean, cov = mean + gain * (Fraction(value) - mean[i]), cov - np.outer(gain, cov[i])
    return mean.astype(float), np.sqrt(cov.diagonal().astype(float))


def error_in_prior_sd(model, cases, means):
    gaps = (means - sp.exact(model, cases).mean).abs()
    return (gaps / sp.exact(model).sd.iloc[0]).max().max()


def assert_kernel_matches_reference(circuit, cases, n_steps, tolerance):
    states = []
    for compiled in (True, False):
        run = ask(circuit, Conditions(cases)).start(np.arange(len(cases)), Job())
        run = replace(run, job=Job(compiled))
        run.state.step_limit[:] = 1000
        run.dynamics.advance(run, n_steps, tolerance)
        assert "machine" not in vars(run) or run.machine.compiled is compiled
        states.append(run.state)
    for compiled, plain in zip(*states, strict=True):
        np.testing.assert_allclose(compiled, plain, rtol=1e-6, atol=1e-8)


def wide_model(seed):
    """Zero variances among others from 1e-6 to 1e10. For even seeds they span 1e8 at most.

    A third have slopes of 1 or -1, whose paths often cancel.
    """
    rng = np.random.default_rng(seed)
    n = int(rng.integers(3, 13))
    model = random_model(seed, n=n, exact_share=rng.choice([0.15, 0.3, 0.5]))
    low = -6 if seed % 2 else rng.uniform(-6, 2)
    variances = 10 ** rng.uniform(low, 10 if seed % 2 else low + 8, n) * (model.variances > 0)
    slopes = model.slopes.copy()
    slopes.data = [np.sign(slopes.data), rng.normal(size=slopes.nnz), slopes.data][seed % 3]
    return sp.GaussianNetwork(model.names, slopes, model.intercepts, variances)


def judged_against_rationals(seed):
    """Whether a wide model settles; its worst mean's excess over ``error``, as a share of the
    model's largest number; and its worst sd's relative error.
    """
    model = wide_model(seed)
    case = sampled_cases(model, 1, 0.4, seed).iloc[0]
    result = sp.settle(sp.compile_circuit(model), case, sd=True, on_failure="flag")
    mean, sd = rational_posterior(model, case)
    largest = max(np.abs(mean).max(), rational_posterior(model, {})[1].max(), 1)
    excess = (np.abs(result.mean.iloc[0] - mean) - result.error[0] * sd).max() / largest
    sd_error = (np.abs(result.sd.iloc[0] - sd) / np.where(sd > 0, sd, 1e-300)).max()
    return result.status[0] == "settled", excess, sd_error


def shows(figure, values, tolerance=1e-4):
    """Whether one of the figure's lines, as the ``drawn`` fixture gives them, has all these y."""
    gaps = (np.abs(line[:, -1:] - np.ravel(values)) for line in figure)
    return any((np.fmin.reduce(own) < tolerance).all() for own in gaps)
