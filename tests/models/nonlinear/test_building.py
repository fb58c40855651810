import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import synaprior as sp
from synaprior.models.nonlinear import intervals
from synaprior.models.nonlinear.evidence import prepare_evidence
from synaprior.models.nonlinear.expressions import evaluate, variable

FORMULAS = [
    lambda x, y: 1 - x / (2 + y**2) - (-y),
    lambda x, y: np.tanh(x) * expit(y) * x * x,
    lambda x, y: 2**x + abs(y) ** 0.5 + x**3 - y**-2,
    lambda x, y: np.sin(x) - np.cos(2 * y) + np.logaddexp(0, x),
    lambda x, y: np.log(np.exp(x) + np.sqrt(np.square(y))) / y,
    lambda x, y: np.maximum(x, y) - np.minimum(x, 1) * ndtr(y) + np.arctan2(y, x),
    lambda x, y: np.exp(np.array([[0.5, -1.0], [1.0, 0.2]]) @ [x, y]).sum(axis=0),
]
MIXED = sp.parse_equations(
    "k ~ categorical(no = 0.5, yes = 0.5); r ~ gamma(2, 1); n ~ poisson(r); p ~ beta(2, 2)\n"
    "u ~ uniform(0, r); z = k*r"
)


@pytest.mark.parametrize("formula", FORMULAS)
def test_expressions_compute_as_numpy_does_and_keep_within_their_bounds(formula):
    rng, expression = np.random.default_rng(0), formula(variable("x"), variable("y"))
    for box in np.sort(rng.uniform(-4, 4, (30, 2, 2))):
        x, y = rng.uniform(*box.T, (50, 2)).T
        found = evaluate(expression, {"x": x, "y": y})
        np.testing.assert_allclose(found, formula(x, y))
        low, high = intervals.bounds(expression, dict(zip("xy", map(tuple, box), strict=True)))
        assert low <= found.min() <= found.max() <= high


def test_a_layer_of_pixels():
    weights, m = np.random.default_rng(0).normal(size=(256, 32)) / 6, sp.ModelBuilder()
    causes = [m.normal(f"c{j}", 0, 1) for j in range(32)]
    for i, row in enumerate(weights):
        m.normal(f"p{i}", np.tanh(sum(w * c for w, c in zip(row, causes, strict=True))), 0.1)
    cases = m.build().sample(200, rng=0).to_numpy()
    noise = cases[:, 32:] - np.tanh(cases[:, :32] @ weights.T)
    assert noise.std() == pytest.approx(0.1, rel=0.02)


def test_a_builder_gives_the_exact_kinds():
    m = sp.ModelBuilder()
    m.normal("y", 2 * (m.flat("x") - 1), 3)
    assert m.build().to_nodes()["y"] == sp.Node({"x": 2}, -2, 9)
    m = sp.ModelBuilder()
    m.bernoulli("b", 0.1 + 0.4 * m.categorical("k", [0.2, 0.3, 0.5], states=["u", "v", "w"]))
    assert m.build().to_nodes()["b"].table[:, 1] == pytest.approx([0.1, 0.5, 0.9])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda m, x: m.normal("x", 0, 1), "appears twice"),
        (lambda m, x: m.normal("y", "x", 1), "node 'y': 'x' is a str"),
        (lambda m, x: m.normal("y", math.nan, 1), "not a finite number"),
        (lambda m, x: m.normal("y", 2 * (x == 1), 1), "no value to test"),
        (lambda m, x: m.normal("y", 1 if x else 0, 1), "no value to test"),
        (lambda m, x: m.normal("y", np.floor(x), 1), "floor cannot stand"),
        (lambda m, x: [x := np.sin(x) for _ in range(200)], "100 levels"),
        (lambda m, x: [x := x / x for _ in range(50)], "2,000,000 terms"),
        (lambda m, x: ([x := m.normal(f"v{i}", x, 1) for i in range(10_000)], m.build()), "deep"),
        (lambda m, x: sp.exact(m), r"build\(\)"),
    ],
)
def test_misuse_is_named(misuse, message):
    m = sp.ModelBuilder()
    with pytest.raises(sp.InputError, match=message):
        misuse(m, m.normal("x", 0, 1))


def test_evidence_becomes_numbers():
    cases = pd.DataFrame({"K": ["yes", None], "n": [None, 3]}, index=["a", "b"])
    evidence = prepare_evidence(MIXED, cases, do={"r": 2})
    np.testing.assert_array_equal(evidence.values[:, :3], [[1, 2, np.nan], [np.nan, 2, 3]])
    assert evidence.intervened.sum(axis=0).tolist() == [0, 2, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"n": 2.5}, "row 2: 'n' is 2.5, outside .* poisson .* a whole number"),
        ({"n": -1}, "row 2: 'n' is -1, outside"),
        ({"r": 0}, "row 2: 'r' is 0, outside .* above 0"),
        ({"p": 1}, "row 2: 'p' is 1, outside .* below 1"),
        ({"r": 1, "u": 2}, "row 2: 'u' is 2, outside .* from 0 to 1"),
        ({"k": "maybe"}, "row 2: 'maybe' is not a state"),
        ({"z": 1}, "row 2: 'z' is defined with no noise.* give k, r instead"),
    ],
)
def test_evidence_outside_the_support_is_named(case, message):
    with pytest.raises(sp.InputError, match=message):
        prepare_evidence(MIXED, pd.DataFrame([{}, case]))
