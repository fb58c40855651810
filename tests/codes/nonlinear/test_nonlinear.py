"""Nonlinear circuits, against quadrature, closed forms and a general optimiser."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FARM, SHARED, needs_shared
from scipy import optimize, special

import synaprior as sp
from synaprior.codes.code import ask
from synaprior.codes.question import Conditions

KNOWN = sorted((Path(__file__).parents[2] / "nonlinear_cases").iterdir())
FOOD = "size ~ normal(3, 1); light ~ normal(size^2, 1)"
# Each has one hidden variable x, and an observation y.
FAMILIES = {
    "x ~ gamma(2, 1); y ~ poisson(3*x)": 4,
    "x ~ beta(2, 3); y ~ bernoulli(x)": 1,
    "x ~ uniform(-1, 4); y ~ laplace(sin(x), 0.5)": 0.7,
    "x ~ half_normal(2); y ~ gamma(1 + x, 2)": 1.5,
    "x ~ laplace(0, 1); y ~ normal(tanh(x) + x^3/10, 0.5 + 0.1*abs(x))": 1.2,
    "x ~ student_t(5, 0, 2); y ~ bernoulli(logistic(2*x - 1))": 0,
    "x ~ lognormal(0, 1); y ~ student_t(1 + x, log(x), sqrt(x))": 2,
    "x ~ exponential(0.5); y ~ beta(x + 0.5, 2)": 0.3,
    "x ~ normal(0, 2); y ~ exponential(softplus(x))": 0.4,
    "x ~ half_cauchy(1); y ~ lognormal(x + cos(1 / (1 + x)), sqrt(x))": 9,
    "x ~ poisson(6); y ~ normal(x^1.5, 4)": 20,
    "x ~ categorical(0.2, 0.5, 0.3); y ~ half_normal(2^x)": 3,
    "x ~ normal(1e4, 300); y ~ normal(1e-3*x^2, 50)": 1.02e5,
    "x ~ normal(0, 1e-4); y ~ poisson(20*exp(1e4*x))": 35,
}


def compiled(text):
    return sp.compile_circuit(sp.parse_equations(text))


def assert_close(draws, right):
    names = [name for name in right.mean if (right.sd[name] > 0).all()]
    assert ((draws.mean - right.mean)[names].abs() < 0.05 * right.sd[names]).all(axis=None)
    np.testing.assert_allclose(draws.sd[names], right.sd[names], rtol=0.05)


@pytest.mark.parametrize("folder", KNOWN, ids=lambda folder: folder.name)
@pytest.mark.slow
def test_models_with_known_answers(folder):
    model, expected = sp.read_model(folder / "model.txt"), pd.read_csv(folder / "expected.csv")
    cases = pd.read_csv(folder / "evidence.csv")
    draws = sp.sample(sp.compile_circuit(model), cases, n_draws=40_000, rng=0)
    for row, name, mean, sd in expected.itertuples(index=False):
        if model.equations[model.names.index(name)].states:
            assert draws.mean.at[row, name] == pytest.approx(mean, abs=0.02)
        else:
            assert draws.mean.at[row, name] == pytest.approx(mean, abs=0.05 * sd)
            assert draws.sd.at[row, name] == pytest.approx(sd, rel=0.05)


@pytest.mark.parametrize("text", FAMILIES)
def test_every_family_and_function(text):
    circuit, case = compiled(text), {"y": FAMILIES[text]}
    assert_close(sp.sample(circuit, case, n_draws=40_000, rng=0), sp.exact(circuit.model, case))


@pytest.mark.parametrize(
    ("text", "y"),
    [
        ("k ~ bernoulli(0.01); x ~ normal(20*k, 1); y ~ normal(x, 5)", 15),
        ("x ~ normal(0, 1); y ~ normal(exp(-(x - 2)^2 / 0.005), 0.3)", 1),
        ("x ~ normal(0, 1000); y ~ normal(abs(x), 0.05)", 0.1),
        ("x ~ gamma(0.1, 1); y ~ normal(x, 1)", 1),
    ],
    ids=["rare state", "small basin", "kink under a vague prior", "long tail and a wall"],
)
def test_posteriors_that_the_prior_does_not_foretell(text, y):
    circuit, case = compiled(text), {"y": y}
    assert_close(sp.sample(circuit, case, n_draws=40_000, rng=0), sp.exact(circuit.model, case))


def test_a_vague_gamma_prior_on_a_precision():
    ys = {f"y{k}": y for k, y in enumerate([1, -2, 0.5, 3, -1, 1.5])}
    text = "p ~ gamma(0.001, 0.001);" + ";".join(f"{y} ~ normal(0, 1/sqrt(p))" for y in ys)
    draws = sp.sample(compiled(text), ys, n_draws=40_000, rng=0)
    found = draws.mean.at[0, "p"], draws.sd.at[0, "p"]
    assert found == pytest.approx((3.001 / 8.751, 3.001**0.5 / 8.751), rel=0.025)


def test_an_sd_that_a_heavy_tail_decides_is_flagged():
    circuit = compiled("x ~ lognormal(0, 2); y ~ normal(log(x), 3)")
    with pytest.raises(sp.NotSettledError, match="of 'x' is uncertain"):
        sp.sample(circuit, {"y": 1}, n_draws=40_000, rng=0)


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
@pytest.mark.parametrize("answer", [sp.settle, partial(sp.sample, rng=0)])
def test_impossible_evidence_does_not_settle(family, answer):
    circuit = compiled(f"a ~ bernoulli(0.3); w ~ beta(2, 2); y ~ {family}(a*w)")
    with pytest.raises(sp.NotSettledError, match="possible"):
        answer(circuit, {"a": 0, "y": 1})


def test_modes_at_a_kink_and_close_together_under_a_vague_prior():
    lasso = sp.settle(compiled("x ~ laplace(0, 1); y ~ normal(x, 1)"), {"y": 0.8})
    assert lasso.mode.at[0, "x"] == pytest.approx(0, abs=2e-4)
    pair = sp.settle(compiled("x ~ normal(0, 1000); y ~ normal(abs(x), 0.05)"), {"y": 0.1})
    assert pair.n_modes[0] == 2


@pytest.mark.parametrize("text", FAMILIES)
def test_the_force_is_the_gradient_and_each_population_decodes_its_function(text):
    circuit = compiled(text)
    clamping = ask(circuit, Conditions({"y": FAMILIES[text]})).clamping(0)
    currents = clamping.dispersed_starts(6, np.random.default_rng(0))
    landscape, wiring = clamping.landscape(jacobians=True), circuit.wiring
    states = landscape.at(currents).copies["states"]
    heard = wiring.connections["inputs"].carry(states.T).T
    ideal = [np.positive, np.square, np.exp, np.log, special.expit, np.sin]
    right = [ideal[function](x) for function, x in zip(wiring.functions, heard, strict=True)]
    np.testing.assert_allclose(states[: len(right)], right, rtol=1e-6, atol=1e-6)

    for slot, force in zip(landscape.moving, landscape.at(currents).force, strict=True):
        nudge = 1e-3 * currents[slot].std() * (np.arange(len(currents)) == slot)[:, None]
        up, down = (landscape.at(currents + sign * nudge).log_density for sign in (1, -1))
        np.testing.assert_allclose(force * 2 * nudge.sum(), up - down, rtol=0.01, atol=1e-6)


def test_the_mode_is_that_of_the_variable_and_says_so():
    result = sp.settle(compiled(FOOD + "; echo ~ normal(light, size^2 + 1)"), {"light": 2})
    best = optimize.minimize_scalar(lambda s: (s - 3) ** 2 + (2 - s**2) ** 2, (1, 2), tol=1e-12).x
    assert result.mode.iloc[0].tolist() == pytest.approx([best, 2, 2], abs=1e-5)
    assert result.mean is None and result.status[0] == "settled" and "at a mode" in result.summary()
    counts = sp.settle(compiled("rate ~ gamma(3, 2); n ~ poisson(rate)"), {"n": 4})
    assert counts.mode.at[0, "rate"] == pytest.approx(6 / 3, abs=1e-4)


def test_other_modes_are_reported_and_the_highest_is_given():
    result = sp.settle(compiled("x ~ normal(-0.3, 2); y ~ normal(x^2, 0.3)"), {"y": 4})
    assert (result.status[0], result.n_modes[0]) == ("several modes", 2)
    assert result.mode.at[0, "x"] == pytest.approx(-2, abs=0.01)


def test_a_density_with_no_peak_does_not_settle():
    funnel = compiled(
        "s ~ half_normal(1); a ~ normal(0, s); b ~ normal(0, s); y ~ normal(a + b, 1)"
    )
    with pytest.raises(sp.NotSettledError, match="use sample"):
        sp.settle(funnel, {"y": 0.5})


@pytest.mark.parametrize("step", ["a*(1.5 - m#) + b", "m# + tanh(a + b*#/40)"])
def test_a_recursion_grows_in_proportion_to_its_rows(step):
    def recursion(n):
        lines = ["a ~ normal(0, 0.5); b ~ normal(0, 1); m0 = b"]
        lines += [f"m{t + 1} = {step.replace('#', str(t))}" for t in range(n)]
        return compiled(";".join(lines + [f"y{t} ~ normal(m{t + 1}, 1)" for t in range(n)]))

    short, long = recursion(20), recursion(40)
    assert long.n_neurons < 2.2 * short.n_neurons
    ys = np.random.default_rng(0).normal(1, 1, 20)

    def cost(point):
        a, b = point
        means = [b]
        for t in range(20):
            formula = step.replace("m#", "m").replace("#", str(t))
            means.append(eval(formula, {"a": a, "b": b, "m": means[-1], "tanh": np.tanh}))
        return 4 * a**2 + b**2 + ((ys - means[1:]) ** 2).sum()

    mode = sp.settle(short, {f"y{t}": y for t, y in enumerate(ys)}).mode
    best = optimize.minimize(cost, [0, 0], method="Nelder-Mead", tol=1e-10).x
    assert mode[["a", "b"]].iloc[0].tolist() == pytest.approx(best, abs=1e-4)


def test_unobserved_children_and_interventions():
    circuit = compiled(FOOD + "; n ~ poisson(light^2 + 1); twice = 2*size")
    draws = sp.sample(circuit, do={"light": 2}, n_draws=20_000, rng=0)
    assert draws.mean.iloc[0].tolist() == pytest.approx([3, 2, 5, 6], abs=0.06)
    assert draws.sd.at[0, "n"] == pytest.approx(5**0.5, rel=0.03)


def test_the_answer_goes_with_the_neurons(tmp_path):
    circuit = compiled(FOOD)
    dead = sp.lesion(circuit, 1.0)
    assert np.isnan(sp.settle(dead, {"light": 2}, on_failure="flag").mode.at[0, "size"])
    for case in ({"light": 2}, {}):
        assert np.isnan(sp.sample(dead, case, on_failure="flag", rng=0).mean.at[0, "size"])
    sp.save(sp.add_weight_noise(circuit, 1e-4, rng=0), tmp_path / "c.npz")
    hurt = sp.settle(sp.load(tmp_path / "c.npz"), {"light": 2}, on_failure="flag")
    true = abs(hurt.mode.at[0, "size"] - 1.56747) / 0.29
    assert hurt.status[0] == "unsettled" and hurt.error[0] == pytest.approx(true, rel=0.2)


def test_decay_raises_the_prior_to_a_power():
    faded = sp.decay(compiled(FOOD), 0.75, 1)
    draws = sp.sample(faded, {"light": 2}, n_draws=40_000, on_failure="flag", rng=0)
    mode = sp.settle(faded, {"light": 2}, on_failure="flag").mode
    wider = FOOD.replace("3, 1", "3, 2")
    assert_close(draws, sp.exact(sp.parse_equations(wider), {"light": 2}))
    np.testing.assert_allclose(mode, sp.settle(compiled(wider), {"light": 2}).mode, atol=1e-4)


def test_error_cells_are_recorded_on_the_way_to_the_mode():
    circuit = compiled(FOOD)
    course = sp.simulate(circuit, pd.DataFrame({"light": [2, 9]}), steps=40, rates=True)
    size = course.mode["size"]
    assert size[[0, 40, 80]].tolist() == pytest.approx([3, 1.56747, 3], abs=1e-4)
    np.testing.assert_allclose(course.states["error"].loc[40], [size[40] - 3, 2 - size[40] ** 2])
    cells = [pool for role in course.cells.values() for pool in role.values()]
    assert sum(pool.shape[1] for pool in cells) == circuit.n_neurons


@pytest.mark.parametrize("circuit", [compiled(FOOD), sp.compile_circuit(FARM)], ids=repr)
def test_a_few_draws_stay_near_their_start(circuit):
    hidden, seen = circuit.model.names[0], circuit.model.names[-1]
    cases, settings = pd.DataFrame({seen: [2] * 5}), {"n_draws": 1, "on_failure": "flag", "rng": 0}
    low, high = (sp.sample(circuit, cases, start={hidden: x}, **settings) for x in (1, 2.2))
    assert low.mean[hidden].mean() + 0.2 < high.mean[hidden].mean()


def test_langevin_on_a_gaussian_circuit():
    question = {"cases": {"crop": 5}, "evidence_sd": {"crop": 2}}
    draws = sp.sample(
        sp.compile_circuit(FARM), sampler="langevin", n_draws=40_000, rng=0, **question
    )
    assert_close(draws, sp.exact(FARM, **question))


@needs_shared
@pytest.mark.filterwarnings("ignore::synaprior.SynapriorWarning")
@pytest.mark.parametrize("name", ["algorithms5", "darktriad", "parkinson"])
@pytest.mark.slow
def test_published_mixed_networks(name):
    model = sp.read_model(SHARED / f"networks/mixed/{name}.rda")
    cases = model.sample(2, rng=0)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) > 0.4)
    draws, right = (
        sp.sample(sp.compile_circuit(model), cases, n_draws=40_000, rng=0),
        sp.exact(model, cases),
    )
    np.testing.assert_allclose(draws.probabilities, right.probabilities, atol=0.02)
    for variable, equation in zip(model.names, model.equations, strict=True):
        if not equation.states:
            gaps = (draws.mean - right.mean)[variable].abs()
            assert (gaps <= 0.05 * right.sd[variable] + 1e-9).all()
            np.testing.assert_allclose(draws.sd[variable], right.sd[variable], rtol=0.05, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sp.settle(compiled(FOOD), sd=True), "use sample"),
        (lambda: sp.settle(compiled(FOOD)).log_evidence, "use exact"),
        (lambda: sp.settle(compiled(FOOD), likelihood={"light": [1]}), "measurement"),
        (lambda: sp.sample(compiled("a ~ gamma(2, 1); b ~ uniform(0, a)"), {"b": 1}), "wall"),
        (lambda: sp.compile_circuit(sp.parse_equations(FOOD), dynamics="spiking"), "from fast"),
    ],
)
def test_what_a_nonlinear_circuit_cannot_do_is_refused(call, message):
    with pytest.raises(sp.InputError, match=message):
        call()


@pytest.mark.slow
def test_a_table_of_reliabilities_adds_to_each_rows_noise():
    circuit, cases = compiled(FOOD), pd.DataFrame({"light": [4.0, 4.0]})
    sd = pd.DataFrame({"light": [None, 3**0.5]})
    models = [sp.parse_equations(FOOD.replace("2, 1", f"2, {total}")) for total in (1, 2)]
    right = pd.concat([sp.exact(model, {"light": 4}).mean for model in models])["size"]
    reference = sp.exact(circuit.model, cases, evidence_sd=sd)
    np.testing.assert_allclose(reference.mean["size"], right, atol=1e-5)
    draws = sp.sample(circuit, cases, evidence_sd=sd, n_draws=40_000, rng=0)
    assert ((draws.mean - reference.mean).abs() <= 0.05 * reference.sd + 1e-9).all(axis=None)
    mode = sp.settle(circuit, cases, evidence_sd=sd).mode
    assert list(mode) == ["size", "light"]
    wider = sp.settle(sp.compile_circuit(models[1]), {"light": 4}).mode
    assert mode.at[1, "size"] == pytest.approx(wider.at[0, "size"], abs=1e-4)
    assert sp.simulate(circuit, cases, evidence_sd=sd, steps=3, rates=True).mode.shape == (7, 2)
    few = {"n_draws": 3, "on_failure": "flag", "evidence_sd": sd, "rng": 0}
    for start in (None, {"size": 1}):
        assert (sp.sample(circuit, cases, start=start, **few).n_draws == 3).all()
