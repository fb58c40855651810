import contextlib
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import FARM, SHARED, needs_shared
from hypothesis import given, settings
from hypothesis import strategies as st

import synaprior as sp
from synaprior.io.formats import bnlearn
from synaprior.models.nonlinear.expressions import evaluate

AWKWARD = """
`a b` ~ normal(-1e-3, 2)
y ~ student_t(3,
    -`a b`^2 - (x - 1)/(2/s)/3 + (-2)^2*2^-x^2, (s^2)^0.5
)
s ~ lognormal(0, 0.1); j ~ bernoulli(logistic(x))
k ~ categorical(`1 a` = 0.2, b = 0.5 - 0.1*j, c = 0.3 + 0.1*j)
z = table(j, k, 1, 2, 3, 4, 5, -6)*pi
x ~ 1 + 2*s; x ~~ 4*x
"""


def test_the_text_means_what_python_would():
    cases = sp.parse_equations(AWKWARD).sample(50, rng=0)
    a, x, s = cases["a b"], cases.x, cases.s
    model, values = sp.parse_equations(AWKWARD), {"a b": a, "x": x, "s": s}
    location = evaluate(model.equations[1].arguments[1], values)
    np.testing.assert_allclose(location, -(a**2) - (x - 1) * s / 6 + 4 * 2 ** -(x**2))
    k = cases.k.map({"1 a": 0, "b": 1, "c": 2})
    np.testing.assert_allclose(cases.z, np.pi * np.array([[1, 2, 3], [4, 5, -6]])[cases.j, k])


@pytest.mark.parametrize("name", ["model.txt", "model.npz"])
def test_a_model_reads_back(tmp_path, name):
    model = sp.parse_equations(AWKWARD)
    (sp.save if name.endswith("npz") else sp.write_model)(model, tmp_path / name)
    again = sp.read_model(tmp_path / name)
    pd.testing.assert_frame_equal(again.sample(20, rng=0), model.sample(20, rng=0))


@pytest.mark.parametrize(
    "text",
    [
        "rain ~ normal(2, 2); soil ~ normal((2 + rain)/2, 0.5); crop ~ normal(2*soil - 3, 3)",
        "rain ~ normal(2, 2); soil ~ 1 + 0.5*rain; soil ~~ 0.25; crop ~ normal(soil-3+soil, 3)",
    ],
)
def test_linear_text_is_gaussian(text):
    assert sp.parse_equations(text).to_nodes() == FARM.to_nodes()


def test_named_constants_keep_a_model_gaussian():
    nodes = sp.parse_equations("w = 2; s = w + 1; x ~~ flat; y ~ normal(w*x, s)").to_nodes()
    assert nodes["y"] == sp.Node({"x": 2}, 0, 9)


@pytest.mark.parametrize("name", ["w", "s"])
def test_a_constant_that_became_an_sd_cannot_be_set(name):
    model = sp.parse_equations("w = 2; s = w + 1; m = 4; y ~ normal(m + 10*w, s)")
    found = sp.exact(model, do={"m": 5})
    assert (found.mean.at[0, "y"], found.sd.at[0, "y"]) == pytest.approx((25, 3))
    with pytest.raises(sp.InputError, match=f"'{name}' is not in"):
        sp.exact(model, do={name: 5})


def test_a_lagged_constant_that_is_a_slope_stays_a_variable():
    text = "lag(w) ~ normal(0, 1); w = 2; x ~ normal(1 + 0*lag(w), 0.1); y ~ normal(w*x, 0.1)"
    circuit = sp.compile_circuit(sp.parse_equations(text))
    found = sp.track(circuit, {"x": 1}).mean
    assert found[["w", "y"]].iloc[0].tolist() == pytest.approx([2, 2], abs=0.02)


def test_discrete_text_gives_tables():
    text = "a ~ bernoulli(0.2); b ~ bernoulli(0.5); n = a + b; c ~ bernoulli(0.1 + 0.4*n)"
    found = sp.exact(sp.parse_equations(text), {"c": 1}).probabilities["n"]
    joint = np.array([0.4, 0.5, 0.1]) * [0.1, 0.5, 0.9]
    assert found.iloc[0].to_dict() == pytest.approx(
        dict(zip("012", joint / joint.sum(), strict=True))
    )


@pytest.mark.parametrize(
    "line",
    [
        "y ~ normal(0, x*x - 2*x + 1.5)",
        "y ~ normal(0, exp(-(x - 100)^2))",
        "y ~ bernoulli(exp(x)/(1 + exp(x)))",
        "y ~ bernoulli(k*0.9 + (1 - k)*0.3)",
        "y ~ categorical(logistic(x)/2, logistic(x)/2, 1 - logistic(x))",
        "y ~ categorical(0.33, 0.33, 0.33)",
        "y ~ uniform(x - 1, x + 1)",
        "y ~ poisson(k*exp(x))",
        "y ~ normal(log(x + 100), 1/sqrt(t)); t ~ gamma(0.001, 0.001)",
    ],
)
def test_valid_arguments_are_not_refused(line):
    model = sp.parse_equations(f"x ~ normal(0, 1); k ~ bernoulli(0.5)\n{line}")
    assert isinstance(model, sp.NonlinearNetwork)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y ~ nromal(0, 1)", "did you mean 'normal'"),
        ("y ~ Normal(0, 1)", r"write normal\(mean, sd\)"),
        ("y ~ dnorm(0, 4)", r"an sd, which is .* 1/sqrt\(precision\)"),
        ("y ~ N(0, 4)", r"an sd, which is sqrt\(variance\)"),
        ("y ~ normal(0, tau = 4)", r"without their names: .* 1/sqrt\(precision\)"),
        ("y ~ pm.Gamma(2, 3)", "a rate, which is 1/scale"),
        ("y ~ dt(0, 1, 3)", "its df first"),
        ("y ~ cauchy(0, 1)", r"write student_t\(1, "),
        ("y ~ Exp(2)", r"write y ~ exponential\(rate\)"),
        ("y ~ logistic(0, 1)", "choose from"),
        ("y ~ bernouli(0.5)", "did you mean 'bernoulli'"),
        ("y = log10(x)", r"write log\(x\)/log\(10\)"),
        ("y = log(x, 2)", r"write log\(x\)/log\(base\)"),
        ("y = sqtr(x)", "did you mean 'sqrt'"),
        ("y = k != 1", "no comparisons"),
        ("j ~ categorical(1 = .5, many = .5); y = 2*j", r"only some states .* table\(j, "),
        ("y ~ tanh(x)", "write y = tanh"),
        ("y ~ normal(sigmoid(x), 1)", "'sigmoid' is not a function; did you mean 'logistic'"),
        ("y = __import__('os')", "not a function"),
        ("y ~ normal(x)", r"takes 2 arguments, not 1; write normal\(mean, sd\)"),
        ("y = exp(x, 2)", "takes 1 argument, not 2"),
        ("y ~ normal(xx, 1)", "'xx' is not defined; did you mean 'x'"),
        ("y ~ normal(y, 1)", "its own equation"),
        ("x ~ normal(1, 1)", "defined twice"),
        ("x ~~ 1", "defined whole on line 1"),
        ("y ~ normal(0, -1)", "sd of normal is -1"),
        ("y ~ normal(0, 10 + x)", "sd of normal can be negative: it is -.* at x = -"),
        ("y ~ normal(0, k*exp(x))", "it is 0 at k = 0"),
        ("y ~ poisson(x)", "rate of poisson can be negative"),
        ("y ~ bernoulli(0.6 + k/2)", "it is 1.1 at k = 1"),
        ("y ~ categorical(0.5, 0.6)", "sum of the probabilities is 1.1"),
        ("y ~ uniform(2, 1)", "keep high above low"),
        ("y = sqrt(x)", r"argument of sqrt\(\) can be negative"),
        ("y = x/k", "a divisor can be"),
        ("y <- x^2", "write y = "),
        ("y = 1/0", "no finite number"),
        ("y ~ normal(0, 1) + x", "nothing can follow"),
        ("y ~ x + normal(0, 1)", r"write y ~ normal\(mean, sd\)"),
        ("y ~ normal(mean = 0, sd = 1)", "without their names"),
        ("y ~ normal(x, 1\nz = x", "ends too soon"),
        ("y = table(x, 1, 2)", "bernoulli or categorical"),
        ("y ~ normal(lag(x), 1)", "it has no start"),
        ("lag(w) ~ normal(0, 1)", "'w' is not defined"),
        pytest.param("y = " + "exp(" * 500 + "x" + ")" * 500, "nests more than", id="deep"),
        pytest.param("y = x" + "/x" * 500, "100 levels", id="long"),
    ],
)
def test_faults_are_named_with_their_line(line, message):
    with pytest.raises(sp.InputError, match=f"^equations:2: .*{message}"):
        sp.parse_equations(f"x ~ normal(0, 1); k ~ bernoulli(0.5)\n{line}")


@pytest.mark.parametrize(
    ("line", "names"),
    [
        (
            "y ~ {}(1, 2)",
            "beta_binomial multinomial multi_normal mvnormal igamma "
            "inv_gamma skew_normal logitnormal loglogistic loguniform discrete_uniform betaprime "
            "half_student_t truncnorm wrapcauchy exponnorm geometric categorical_logit gamma2",
        ),
        (
            "y = {}(1, 2)",
            "atanh asin acos sinh cosh sign sinc cot exp2 erfc softmax softmin softsign "
            "digamma log_sum_exp log_inv_logit logistic_cdf normal_pdf cbrt sqr arg",
        ),
    ],
    ids=["distributions", "functions"],
)
def test_no_hint_leads_to_another_model(line, names):
    for name in names.split():
        with pytest.raises(sp.InputError, match="; choose from [a-z0-9_, ]*$"):
            sp.parse_equations(line.format(name))


def test_a_nonlinear_model_is_not_fitted_as_a_linear_one():
    model = sp.parse_equations("x ~ normal(0, 1); y ~ normal(x^2, 1)")
    with pytest.raises(sp.InputError, match="cannot be fitted"):
        sp.fit_model(model, model.sample(9, rng=0))


PIECES = [*"xk+-*/^(),=\n10", "y", "log(", "table(", "1e300"]


@settings(derandomize=True, max_examples=400, database=None, deadline=None)
@given(
    st.sampled_from(["y = ", "y ~ normal(", "y ~ categorical(", "y ~ uniform(0,"]),
    st.lists(st.sampled_from(PIECES), max_size=8),
)
def test_any_text_is_read_or_refused(start, pieces):
    with contextlib.suppress(sp.InputError):
        text = start + "".join(pieces) + ")" * ("~" in start)
        sp.parse_equations(f"x ~ normal(0, 1); k ~ bernoulli(0.5)\n{text}")


def mixed_fit(path):
    return bnlearn._choose((SHARED / path).read_bytes(), None, {"bn.fit"})[1]


@needs_shared
@pytest.mark.parametrize("name", ["algorithms5", "covidtest", "darktriad", "parkinson"])
def test_the_mixed_networks_read_back(tmp_path, name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sp.SynapriorWarning)
        model = sp.read_model(SHARED / f"networks/mixed/{name}.rda")
    sp.write_model(model, tmp_path / "model.txt")
    assert sp.read_model(tmp_path / "model.txt").sample(9, rng=0).equals(model.sample(9, rng=0))


@needs_shared
def test_regressions_are_in_the_order_of_bnlearns_configurations():
    # The fit records which regression each patient had, and its tables say how many are positive.
    fit = mixed_fit("networks/mixed/covidtest.rda")["temperature"]
    with pytest.warns(sp.SynapriorWarning):
        model = sp.read_model(SHARED / "networks/mixed/covidtest.rda")
    cases = model.sample(20_000, rng=0)
    given = {name: cases[name] == own[1] for name, own in fit["dlevels"].items()}
    sds = evaluate(model.equations[model.index.find("temperature")].arguments[1], given)
    shares = [np.mean(sds == sd) for sd in fit["sd"].values]
    assert shares == pytest.approx(np.bincount(fit["configs"].codes) / 327, abs=0.03)


@needs_shared
@pytest.mark.filterwarnings("ignore:the tables of")
@pytest.mark.parametrize(("part", "value"), [("coefficients", np.nan), ("sd", np.nan), ("sd", 0)])
def test_an_unfitted_regression_is_refused_and_not_invented(part, value):
    fits = {str(name): fit for name, fit in mixed_fit("networks/mixed/covidtest.rda").items()}
    fits["pulse"][part][..., 1] = value
    with pytest.raises(sp.InputError, match="'pulse': its regression for sob=.* has an NA"):
        bnlearn._network(fits)
