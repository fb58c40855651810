"""Discrete circuits in onnxruntime."""

import json

import numpy as np
import pandas as pd
import pytest
from discrete_helpers import discrete_cases, random_discrete
from helpers import SHARED, needs_shared

import synaprior as sp
from synaprior.models.discrete.evidence import prepare_evidence
from synaprior.support import limits

MODEL = random_discrete(3, 12, 0.2)
CASES = discrete_cases(MODEL, 6, 0.3)
FAST, LOOPY = (sp.compile_circuit(MODEL, 10, dynamics) for dynamics in ("fast", "loopy"))


def run(session, model, cases, **conditions):
    evidence = prepare_evidence(model, cases, **conditions)
    inputs = {"likelihood": evidence.likelihoods, "intervened": evidence.intervened}
    return session.run(["probabilities", "log_evidence", "error"], inputs)


def assert_exact(session, model, cases, **conditions):
    probabilities, log_evidence, error = run(session, model, cases, **conditions)
    right = sp.exact(model, cases, **conditions)
    np.testing.assert_allclose(probabilities, right.probabilities, atol=1e-10)
    np.testing.assert_allclose(log_evidence, right.log_evidence, atol=1e-9)
    assert error.max() < 1e-10


@pytest.mark.parametrize("n", [1, 2, 5, 12, 30])
def test_it_is_exact(n, exported):
    model = random_discrete(n, n, 0.3)
    assert_exact(exported(sp.compile_circuit(model)), model, discrete_cases(model, 5, 0.4))


def test_interventions_likelihoods_names_and_no_cases(exported):
    session, (first, second) = exported(FAST), (MODEL.order[-1], MODEL.order[-2])
    unsure = {state: 1e200 * (1 + k) for k, state in enumerate(MODEL.states[second])}
    do = {MODEL.names[first]: MODEL.states[first][-1]}
    assert_exact(session, MODEL, None, do=do, likelihood={MODEL.names[second]: unsure})
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["variables"]) == list(MODEL.names)
    assert json.loads(metadata["states"]) == [list(states) for states in MODEL.states]
    assert run(session, MODEL, CASES[:0])[0].shape == (0, MODEL.offsets[-1])


@needs_shared
def test_a_published_network(exported):
    model = sp.read_model(SHARED / "networks/bif/alarm.bif.gz")
    assert_exact(exported(sp.compile_circuit(model)), model, discrete_cases(model, 2, 0.4))


@pytest.mark.parametrize(
    "circuit",
    [
        LOOPY,
        sp.lesion(LOOPY, 0.1, rng=0),
        sp.lesion(FAST, 0.3, rng=0),
        sp.lesion(FAST, 1.0),
        sp.add_weight_noise(FAST, 0.01, rng=0),
        sp.quantise(FAST, 4),
        sp.decay(FAST, 0.1, 1, synapses="all"),
    ],
    ids=repr,
)
def test_loops_and_damage_give_what_settle_gives(circuit, exported):
    result = sp.settle(circuit, CASES, on_failure="flag")
    expected = result.probabilities, result.log_evidence, result.error
    for found, right in zip(run(exported(circuit), MODEL, CASES), expected, strict=True):
        np.testing.assert_allclose(found, right, atol=1e-8)


@pytest.mark.parametrize("dynamics", ["fast", "loopy"])
def test_impossible_evidence_and_bad_numbers_have_no_answer(dynamics, exported):
    nodes = {f"x{i}": sp.DiscreteNode(("a", "b"), np.eye(2), (f"x{i - 1}",)) for i in range(1, 4)}
    model = sp.DiscreteNetwork.from_nodes({"x0": sp.DiscreteNode(("a", "b"), [0.5, 0.5])} | nodes)
    session = exported(sp.compile_circuit(model, dynamics=dynamics))
    evidence = prepare_evidence(model, pd.DataFrame({"x0": "a", "x3": list("abaaa")}))
    evidence.likelihoods[2:, 3] = -1, np.nan, np.inf
    inputs = {"likelihood": evidence.likelihoods, "intervened": evidence.intervened}
    probabilities, log_evidence, _ = session.run(None, inputs)
    np.testing.assert_allclose(probabilities[0], [1, 0] * 4, atol=1e-9)
    assert np.isnan(probabilities[1:]).all() and np.isnan(log_evidence[1:]).all()


def test_refusals(tmp_path, monkeypatch):
    spiking = sp.compile_circuit(MODEL, dynamics="spiking")
    monkeypatch.setattr(limits, "DENSE_EXPORT", 100)
    for circuit, name, message in [
        (spiking, "c.onnx", "dynamics 'spiking'; compile with dynamics 'fast'"),
        (spiking, "c.nir", "NIR has no exponential cell .* to .onnx"),
        (sp.add_rate_noise(FAST, 0.1), "c.onnx", "noise"),
        (FAST, "c.onnx", "past the limit of 100; use save"),
    ]:
        with pytest.raises(sp.InputError, match=message):
            sp.export(circuit, tmp_path / name)
    with pytest.raises(sp.InputError, match="Nengo has no exponential cell .*; export .* to .onnx"):
        sp.to_nengo(FAST)
    assert not list(tmp_path.iterdir())
