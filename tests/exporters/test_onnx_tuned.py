"""Tuned cells' ONNX files agree with the circuit, and with a plain grid."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import stats

import synaprior as sp
from synaprior.codes.exporting import OnnxProgram
from synaprior.codes.population.tuned.export.formulas import log_density, lowered
from synaprior.exporters.onnx_program import onnx_model
from synaprior.models.nonlinear.distributions import DISTRIBUTIONS
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import apply, evaluate, variable
from synaprior.models.nonlinear.functions import FUNCTIONS
from synaprior.program.assignment import assign
from synaprior.program.signals import signal

NAN = np.nan
DEPTH = "depth ~ normal(0.3, 2); shading ~ normal(depth^2, 0.3)"
MIXED = """
u ~~ flat
k ~ bernoulli(0.3)
rate ~ gamma(3 + 2*k, 1)
x ~ normal(tanh(u) + k, 1)
n ~ poisson(rate*logistic(u)); y ~ student_t(4, x, 0.5); yes ~ bernoulli(normal_cdf(x - u))
"""
RING = """
turn ~~ flat
lag(h) ~ von_mises(3, 4); h ~ von_mises(lag(h) + turn, 20); cue ~ von_mises(h, 5)
"""
SWITCHING = """
lag(k) ~ bernoulli(0.5); k ~ bernoulli(0.1 + 0.8*lag(k))
lag(x) ~ normal(0, 1); x ~ normal(0.7*lag(x) + k, 0.6); n ~ poisson(exp(x/2))
"""


def tuned(text, **options):
    return sp.compile_circuit(sp.parse_equations(text), code="population", **options)


def run(runtime, cases, **more):
    listed = {k: json.loads(v) for k, v in runtime.get_modelmeta().custom_metadata_map.items()}
    values = pd.DataFrame(cases).reindex(columns=listed["variables"]).to_numpy(float)
    found = runtime.run(None, {"values": values, **more})
    return listed | dict(zip([own.name for own in runtime.get_outputs()], found, strict=True))


def followed(runtime, stream):
    rows = [{"next_state": np.zeros((1, runtime.get_inputs()[1].shape[1]))}]
    for k in range(len(stream)):
        rows.append(run(runtime, stream[k : k + 1], state=rows[-1]["next_state"]))
    arrays = [name for name, part in rows[1].items() if isinstance(part, np.ndarray)]
    return rows[1] | {name: np.concatenate([row[name] for row in rows[1:]]) for name in arrays}


def assert_same(found, belief, atol=1e-6):
    pools = list(found["preferred"])
    due = {"mean": belief.mean[pools], "sd": belief.sd[pools], "log_evidence": belief.log_evidence}
    due["density"] = np.hstack([belief.density(name) for name in pools])
    if found["states"]:
        due["probabilities"] = belief.probabilities[list(found["states"])]
    for name, table in due.items():
        assert np.isfinite(found[name]).all()
        np.testing.assert_allclose(found[name], table, atol=atol, err_msg=name)


def in_onnx(build, columns):
    given, out = signal("given", len(columns)), signal("out")
    stage = assign({out: build([given[k] for k in range(len(columns))])})
    model = onnx_model(OnnxProgram(stage, {"given": given}, {"out": out}, {}))
    runtime = onnxruntime.InferenceSession(model.SerializeToString())
    return runtime.run(None, {"given": np.column_stack(columns)})[0]


@pytest.mark.parametrize("name", [*FUNCTIONS, "^", "/"])
def test_each_function(name):
    n = FUNCTIONS[name].n_arguments if name in FUNCTIONS else 2
    points = [-30, -3, -1, -0.2, 1e-3, 0.5, 1, 2, 7.5, 100]
    columns = [own.ravel() for own in np.meshgrid(*[points[4 * (name == "lgamma") :]] * n)]
    formula = apply(name, *map(variable, "ab"[:n]))
    found = in_onnx(lambda own: lowered(formula, dict(zip("ab", own, strict=False))), columns)
    due = evaluate(formula, dict(zip("ab", columns, strict=False)))
    np.testing.assert_allclose(
        found,
        due,
        rtol=1e-6 if name == "normal_cdf" else 1e-10,
        atol=1e-12 * (name != "normal_cdf"),
    )


@pytest.mark.parametrize("family", sorted(set(DISTRIBUTIONS) - {"flat", "equals"}))
def test_each_density_inside_and_outside_its_range(family):
    n = 2 if family == "categorical" else len(DISTRIBUTIONS[family].arguments)
    equation = Equation(family, tuple(map(variable, "abc"[:n])))
    grids = np.meshgrid(
        [-1, 0.4, 1, 3, np.inf] + [0] * equation.is_discrete, *[[-0.5, 0, 0.3, 2, 5]] * n
    )
    columns = [own.ravel() for own in grids]
    found = in_onnx(lambda own: log_density(equation, own[0], own[1:]), columns)
    due = equation.log_density(*columns)
    kept = (due < np.inf) & (family != "binomial" or columns[1] != 0)  # No trials ignore any p.
    np.testing.assert_allclose(np.exp(found[kept]), np.exp(due[kept]), rtol=1e-5, atol=1e-12)


def test_a_probits_tail_keeps_its_digits(exported):
    text = "u ~~ flat; x ~ normal(0, 0.1); k ~ bernoulli(normal_cdf(x + u))"
    circuit, case = tuned(text + "; n ~ binomial(3, normal_cdf(x + u))"), {"u": 10, "k": 0, "n": 2}
    assert_same(run(exported(circuit), [case]), sp.settle(circuit, case), atol=1e-5)


def test_two_modes_match_a_grid(exported):
    found = run(exported(tuned(DEPTH)), {"shading": [4, 0.5]})
    x = np.linspace(-8, 8, 4001)
    joint = stats.norm.pdf(x, 0.3, 2) * stats.norm.pdf([[4], [0.5]], x**2, 0.3) * (x[1] - x[0])
    np.testing.assert_allclose(found["log_evidence"], np.log(joint.sum(axis=1)), atol=1e-6)
    mean = found["density"] @ found["preferred"]["depth"]
    np.testing.assert_allclose(
        [mean, found["mean"][:, 0]], [joint @ x / joint.sum(axis=1)] * 2, atol=1e-6
    )
    assert (found["error"] < 0.01).all()


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 0.3])
def test_a_mixed_model_matches_settle(exported, share):
    circuit = tuned(MIXED)
    circuit = sp.lesion(circuit, share, rng=0) if share else circuit
    cases = {"u": [0, 1, -2], "n": [0, 9, NAN], "y": [NAN, 2, -1], "yes": [1, NAN, 0]}
    cases = pd.DataFrame(cases | {"k": [NAN, NAN if share else 1, NAN]})
    found = run(exported(circuit), cases)
    assert_same(found, sp.settle(circuit, cases, on_failure="flag"))
    assert (found["error"] > 0.01).all() if share else (found["error"] < 0.01).all()


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 0.3])
def test_a_pool_that_the_case_observes_is_always_given(exported, share):
    circuit = tuned("a ~ gamma(9, 9); n ~ poisson(2*a); h ~ von_mises(n/3, 2); y ~ von_mises(h, 3)")
    circuit = sp.lesion(circuit, share, variables=["h"], rng=0) if share else circuit
    cases = pd.DataFrame({"n": [0, 4], "y": [1, -3]})
    runtime = exported(circuit, case=cases)
    assert_same(run(runtime, cases), sp.settle(circuit, cases, on_failure="flag"))
    assert np.isposinf(run(runtime, {"n": [NAN, 1.5]})["error"]).all()


def test_what_it_cannot_answer_is_nan(exported):
    bad = [{"n": -1}, {"n": 0.5}, {"k": 2}, {"yes": 0.5}, {"x": 0}, {"u": NAN}, {"y": np.inf}]
    runtime = exported(tuned(MIXED))
    found = run(runtime, [{"u": 0} | case for case in [{}, *bad]])
    assert found["error"][0] < 0.01 and np.isposinf(found["error"][1:]).all()
    for name in ("mean", "sd", "density", "probabilities", "log_evidence"):
        assert np.isfinite(found[name][0]).all() and np.isnan(found[name][1:]).all()
    assert run(runtime, {"u": []})["mean"].shape == (0, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        ("x ~ normal(0, 1); y ~ normal(x, 1)", {"y": 3}, {"y": 500}),
        ("u ~~ flat; x ~ normal(u, 3); y ~ normal(x, 9)", {"u": 1}, {"u": 1e5}),
        (  # A narrow peak between the cells, beside a wide one.
            "s ~~ flat; k ~ bernoulli(0.5); x ~ normal(0, 1); y ~ normal(x, k*abs(s) + 1 - k)",
            {"s": 1, "y": 0.123},
            {"s": 1e-7, "y": 0.123},
        ),
    ],
)
def test_a_belief_that_the_cells_cannot_hold_is_withheld(exported, text, good, bad):
    found = run(exported(tuned(text)), [good, bad])
    assert found["error"][0] < 0.01 and found["error"][1] > 0.1
    assert np.isnan(found["mean"][:, 0]).tolist() == [False, True]


def test_a_ring_integrates_turns_as_a_grid_does(exported):
    stream = pd.DataFrame({"turn": [0.3, 0.5, NAN, -0.2, 7], "cue": [-3, NAN, 0, NAN, -2]})
    found, x = followed(exported(tuned(RING)), stream), np.linspace(0, 2 * np.pi, 301)[1:]
    belief = stats.vonmises.pdf(x, 4, 3)
    for k, (turn, cue) in stream.drop(2).iterrows():  # The row with no turn is not taken.
        belief = stats.vonmises.pdf(x[:, None], 20, x + turn) @ belief
        belief *= 1 if np.isnan(cue) else stats.vonmises.pdf(cue, 5, x)
        vector = belief @ np.exp(1j * x) / belief.sum()
        due = np.angle(vector), np.sqrt(-2 * np.log(abs(vector)))
        np.testing.assert_allclose((found["mean"][k, 0], found["sd"][k, 0]), due, atol=1e-6)
    assert np.isnan(found["density"][2]).all() and found["error"][2] == np.inf


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize(
    ("text", "stream"),
    [
        (RING, {"turn": [0.3, 0.5, -1], "cue": [-3, NAN, -2]}),
        (SWITCHING, {"n": [0, 3, NAN, 2], "k": [NAN, 1, NAN, NAN]}),
        (
            "lag(x) ~ normal(0, 1); x ~ normal(tanh(lag(x)), 1); y ~ normal(lag(x), 1)",
            {"y": [1, 2]},
        ),
    ],
    ids=["ring", "switching", "late"],
)
def test_a_tracker_matches_track(exported, text, stream, share):
    circuit, stream = tuned(text), pd.DataFrame(stream)
    circuit = sp.lesion(circuit, share, rng=0) if share else circuit
    found = followed(exported(circuit), stream)
    assert_same(found, sp.track(circuit, stream, on_failure="flag"))
    assert (found["error"].max() > 0.01) == bool(share)


def test_spikes_are_refused(tmp_path):
    with pytest.raises(sp.InputError, match="dynamics 'fast'"):
        sp.export(tuned(DEPTH, dynamics="spiking"), tmp_path / "c.onnx")
