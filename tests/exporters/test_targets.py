"""Each export runs in its real target."""

import json
import sys

import nengo
import nir
import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import FARM, FARM_TEXT, cli, error_in_prior_sd, random_model, sampled_cases
from sklearn.datasets import load_iris

import synaprior as sp

MODEL = random_model(5, n=12)
FLAT = sp.parse_equations("x ~~ flat; y ~ 2*x; y ~~ 9*y; z ~ 1 + 1*x; z ~~ 1*z")
EXACT = sp.parse_equations("a ~~ 1*a; b ~~ 2*b; c ~ 1*a + 1*b; c ~~ 0*c")


def run_onnx(path, cases):
    onnx.checker.check_model(path, full_check=True)
    inputs = {"evidence": cases.to_numpy(), "mask": cases.notna().to_numpy()}
    return onnxruntime.InferenceSession(path).run(["mean", "error"], inputs)


@pytest.mark.parametrize(
    ("settings", "bound"),
    [
        ({}, 1e-4),
        ({"noise": 0.1}, 1e-4),
        ({"activation": "tanh"}, 1e-4),
        ({"activation": "relu"}, 1e-4),
        ({"dynamics": "spiking", "n_neurons": 50}, 0.003),
    ],
)
def test_nengo(settings, bound):
    case = sampled_cases(MODEL, 1, 0.3)
    network = sp.to_nengo(sp.compile_circuit(MODEL, **settings), case)
    with nengo.Simulator(network, progress_bar=False) as simulator:
        simulator.run(network.duration)
    record = simulator.data[network.probe]
    assert error_in_prior_sd(MODEL, case, record[:1]) > 0.1
    assert error_in_prior_sd(MODEL, case, record[-1:]) < bound


@pytest.mark.parametrize(
    "circuit",
    [
        sp.compile_circuit(MODEL),
        sp.compile_circuit(EXACT),
        sp.compile_circuit(FARM, dynamics="paper"),
        sp.compile_circuit(FARM, activation="relu"),
        sp.lesion(sp.compile_circuit(MODEL, 50, noise=0.1), 0.2, rng=0),
    ],
    ids=repr,
)
def test_onnx_serves_any_mask_and_far_evidence(circuit, tmp_path):
    sp.export(circuit, tmp_path / "c.onnx")
    cases = sampled_cases(circuit.model, 20, 0.4)
    cases.iloc[0] *= 50
    mean, error = run_onnx(tmp_path / "c.onnx", cases)
    assert np.isfinite(mean).all() and (error <= 1e-5).all()
    assert error_in_prior_sd(circuit.model, cases, mean) < 1e-4


@pytest.mark.slow
def test_onnx_gives_no_number_where_there_is_no_answer(tmp_path):
    sp.export(sp.compile_circuit(FLAT), tmp_path / "c.onnx", case={"y": 0})
    cases = sampled_cases(FLAT, 2, 0).assign(y=[4, np.nan])
    mean, _ = run_onnx(tmp_path / "c.onnx", cases)
    np.testing.assert_allclose(mean, [[2, 4, 3], [np.nan] * 3], atol=1e-4)
    sp.export(sp.compile_circuit(EXACT), tmp_path / "c.onnx")
    contradiction = sampled_cases(EXACT, 1, 1).assign(c=100)
    assert np.isnan(run_onnx(tmp_path / "c.onnx", contradiction)[0]).all()


@pytest.mark.parametrize("solver", ["fast", "quickprop"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_onnx_cascades(solver, n_classes, tmp_path):
    X, y = load_iris(return_X_y=True)
    kind = sp.SDCCClassifier if n_classes else sp.SDCCRegressor
    fitted = kind(solver, max_units=3, cessation=False, score_threshold=0, random_state=0)
    fitted.fit(X, y % n_classes if n_classes else np.sin(X[:, :2]))
    assert fitted.n_units_ == 3
    sp.export(fitted, tmp_path / "n.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "n.onnx").run(None, {"inputs": X})
    expected = fitted.predict_proba(X) if n_classes else fitted.predict(X)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_nir_runs_in_norse(tmp_path):
    norse = pytest.importorskip("norse.torch", reason="Norse is absent; see CONTRIBUTING.md")
    import torch

    sp.export(sp.compile_circuit(FARM, 50, "spiking"), tmp_path / "c.nir")
    graph, cases = nir.read(tmp_path / "c.nir"), sampled_cases(FARM, 8, 0.5)
    module, state, outputs = norse.from_nir(graph, dt=graph.metadata["dt"]), None, []
    inputs = torch.tensor(np.hstack([cases.fillna(0), cases.notna()]), dtype=torch.float32)
    with torch.no_grad():
        for _ in range(3000):
            output, state = module(inputs, state)
            outputs.append(output.numpy())
    assert error_in_prior_sd(FARM, cases, np.mean(outputs[1000:], axis=0, dtype=float)) < 0.005


def test_the_command_line_exports(tmp_path):
    (tmp_path / "m.txt").write_text(FARM_TEXT)
    cli("circuit", "export", tmp_path / "m.txt", "--dynamics", "spiking", "-o", tmp_path / "c.nir")
    graph = nir.read(tmp_path / "c.nir")
    assert json.loads(graph.metadata["variables"]) == ["rain", "soil", "crop"]
    assert graph.nodes["neurons"].v_threshold.shape == (60,)


@pytest.mark.parametrize(
    ("thing", "ending", "message"),
    [
        (sp.compile_circuit(FARM), ".nir", "no rate neuron"),
        (sp.compile_circuit(FARM, dynamics="spiking"), ".onnx", "no spiking neuron"),
        (sp.compile_circuit(EXACT, dynamics="spiking"), ".nir", "variance of c is zero"),
        (sp.compile_circuit(FLAT), ".onnx", "flat priors"),
        (sp.compile_circuit(FARM, activation=np.arctan), ".onnx", "cannot take this neuron"),
        (sp.add_rate_noise(sp.compile_circuit(FARM, noise=0.1), 0.1), ".onnx", "rate noise"),
        (sp.lesion(sp.compile_circuit(FARM), 0.1), ".onnx", "damaged precise"),
        (sp.compile_circuit(FARM), ".txt", "ending"),
        (FARM, ".onnx", "compiled circuit"),
    ],
)
def test_what_a_target_cannot_express_is_refused(thing, ending, message, tmp_path):
    with pytest.raises(sp.InputError, match=message):
        sp.export(thing, tmp_path / f"c{ending}")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("error::synaprior.SynapriorWarning")
def test_a_dead_variable_does_not_pass_for_an_answer(tmp_path):
    rates, spikes = (
        sp.lesion(sp.compile_circuit(FARM, dynamics=dynamics), 1.0, variables=["rain"])
        for dynamics in ("fast", "spiking")
    )
    for case, is_silent in (({"rain": 1}, False), ({"crop": 5}, True)):
        network = sp.to_nengo(rates, case)
        with nengo.Simulator(network, progress_bar=False) as simulator:
            simulator.run(0.01)
        for means in (simulator.data[network.probe][-1], sp.synapses(rates, case).offset):
            assert np.isnan(means).tolist() == [is_silent, False, False]
    sp.export(spikes, tmp_path / "c.nir")
    graph = nir.read(tmp_path / "c.nir")
    assert np.isnan(graph.nodes["readout"].bias).tolist() == [True, False, False]
    assert (graph.metadata["low"] < spikes.centres).all()


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "nengo", None)
    with pytest.raises(sp.InputError, match=r'pip install "synaprior\[nengo\]"'):
        sp.to_nengo(sp.compile_circuit(FARM))
