"""A cue comes and goes while each export runs in its real target."""

import json

import nengo
import nir
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import FARM_TEXT, cli, error_in_prior_sd, random_model, sampled_cases

import synaprior as sp

SENSES = sp.parse_equations("x ~ 10; x ~~ 4*x; a ~ 1*x; a ~~ 1*a; b ~ 1*x; b ~~ 2*b")
PHASES = pd.DataFrame([{"a": 12}, {"a": 12, "b": 7}, {"a": 12}, {}], columns=SENSES.names)
FAR = PHASES * 30
TANGLE = random_model(5, n=12)
EXACT = sp.parse_equations("a ~~ 1*a; b ~~ 2*b; c ~ 1*a + 1*b; c ~~ 0*c")
FLAT = sp.parse_equations("x ~~ flat; y ~ 2*x; y ~~ 9*y; z ~ 1 + 1*x; z ~~ 1*z")
FLAT_PHASES = pd.DataFrame([{"y": 40}, {"y": 40, "z": 25}, {"y": 44}], columns=FLAT.names)
RATE_STREAMS = [
    (sp.compile_circuit(SENSES), PHASES),
    (sp.compile_circuit(SENSES, dynamics="paper"), PHASES),
    (sp.compile_circuit(SENSES, activation="tanh"), PHASES),
    (sp.lesion(sp.compile_circuit(SENSES, 50, noise=0.1), 0.2, rng=0), PHASES),
    (sp.compile_circuit(TANGLE), sampled_cases(TANGLE, 3, 0.4)),
    (sp.compile_circuit(EXACT), sampled_cases(EXACT, 2, 0.5)),
]


def run_nengo(circuit, phases, typical=None):
    """The means at the end of each phase. Unobserved values are junk, which must be ignored."""
    with nengo.Network(seed=0) as world:
        network = sp.to_nengo(circuit, typical, stream=True)
        for port, table in ((network.values, phases.fillna(999)), (network.mask, phases.notna())):
            shown = nengo.processes.PresentInput(table.to_numpy(float), network.duration)
            nengo.Connection(nengo.Node(shown), port, synapse=None)
    n_steps = round(network.duration * 1000)
    with nengo.Simulator(world, progress_bar=False) as simulator:
        simulator.run_steps(n_steps * len(phases))
    return simulator.data[network.probe][n_steps - 1 :: n_steps]


class OnnxStream:
    def __init__(self, circuit, folder, typical=None):
        sp.export(circuit, folder / "c.onnx", case=typical, stream=True)
        onnx.checker.check_model(folder / "c.onnx", full_check=True)
        self.runtime = onnxruntime.InferenceSession(folder / "c.onnx")
        self.n_steps = json.loads(self.runtime.get_modelmeta().custom_metadata_map["steps"])
        self.state = np.zeros((1, self.runtime.get_inputs()[2].shape[1]))

    def feed(self, case, n_steps):
        inputs = {"evidence": case[None], "mask": ~np.isnan(case[None]), "state": self.state}
        mean, error, self.state = self.runtime.run(None, inputs | {"steps": np.array(n_steps)})
        return mean[0], error[0]

    def follow(self, phases):
        """The means at the end of each phase, fed five steps at a time."""
        calls = range(self.n_steps // 5 + 1)
        return np.array([[self.feed(case, 5)[0] for _ in calls][-1] for case in phases.to_numpy()])


@pytest.mark.parametrize(("circuit", "phases"), RATE_STREAMS)
def test_nengo_follows_a_cue(circuit, phases):
    assert error_in_prior_sd(circuit.model, phases, run_nengo(circuit, phases)) < 1e-5


@pytest.mark.slow
def test_spiking_nengo_follows_a_cue():
    means = run_nengo(sp.compile_circuit(SENSES, 50, "spiking"), PHASES[1:3])
    assert error_in_prior_sd(SENSES, PHASES[1:3], means) < 0.003


def test_the_answer_comes_from_nengos_neurons():
    with sp.to_nengo(sp.compile_circuit(SENSES), stream=True) as network:
        nengo.Connection(nengo.Node([0, 12, 0]), network.values, synapse=None)
        nengo.Connection(nengo.Node([0, 1, 0]), network.mask, synapse=None)
        silence = nengo.Node(np.full(network.ensemble.n_neurons, -100))
        nengo.Connection(silence, network.ensemble.neurons, synapse=None)
    with nengo.Simulator(network, progress_bar=False) as simulator:
        simulator.run(network.duration)
    np.testing.assert_allclose(simulator.data[network.probe][-1], [10, 12, 10])


@pytest.mark.filterwarnings("error::synaprior.SynapriorWarning")
@pytest.mark.parametrize("noise", [0, 0.1])
def test_nengo_stops_beyond_its_limits_and_typical_cases_widen_them(noise):
    circuit = sp.compile_circuit(SENSES, noise=noise)
    with pytest.raises(sp.InputError, match="beyond its limits"):
        run_nengo(circuit, FAR)
    assert sp.to_nengo(circuit, FAR, stream=True).limits.high["a"] > 360
    assert error_in_prior_sd(SENSES, FAR, run_nengo(circuit, FAR, FAR)) < 1e-5


def test_flat_priors_stream_while_their_evidence_stays(tmp_path):
    circuit, expected = sp.compile_circuit(FLAT), sp.exact(FLAT, FLAT_PHASES).mean
    np.testing.assert_allclose(run_nengo(circuit, FLAT_PHASES, FLAT_PHASES), expected, atol=1e-4)
    with pytest.raises(sp.InputError, match="'y' is not observed"):
        run_nengo(circuit, FLAT_PHASES * np.nan, FLAT_PHASES)
    with sp.to_nengo(circuit, FLAT_PHASES, stream=True) as network:  # Through default synapses.
        nengo.Connection(nengo.Node([0, 40, 0]), network.values)
        nengo.Connection(nengo.Node([0, 1, 0]), network.mask)
    with nengo.Simulator(network, progress_bar=False) as simulator:
        simulator.run(network.duration + 0.1)
    np.testing.assert_allclose(simulator.data[network.probe][-1], expected.iloc[0], atol=1e-4)
    stream = OnnxStream(circuit, tmp_path, FLAT_PHASES)
    np.testing.assert_allclose(stream.follow(FLAT_PHASES), expected, atol=1e-4)
    assert np.isnan(stream.feed(np.full(3, np.nan), 5)[0]).all()


@pytest.mark.parametrize(("circuit", "phases"), [*RATE_STREAMS, (sp.compile_circuit(SENSES), FAR)])
def test_onnx_follows_a_cue(circuit, phases, tmp_path):
    means = OnnxStream(circuit, tmp_path).follow(phases)
    assert np.isfinite(means).all() and error_in_prior_sd(circuit.model, phases, means) < 1e-5


def test_onnx_in_pieces_is_one_run_and_bounds_its_error(tmp_path):
    whole, pieces = (OnnxStream(sp.compile_circuit(SENSES), tmp_path) for _ in range(2))
    case, exact = PHASES.to_numpy()[0], sp.exact(SENSES, PHASES[:1])
    for _ in range(4):
        mean, error = pieces.feed(case, 3)
        assert 1e-4 < ((mean - exact.mean).abs() / exact.sd).max().max() <= error
        assert np.isnan(pieces.feed(case * np.inf, 3)[0]).all()
    np.testing.assert_array_equal(whole.feed(case, 12)[0], mean)
    np.testing.assert_array_equal(whole.state, pieces.state)


@pytest.mark.parametrize(
    ("simulator", "dt"), [("norse.torch", None), ("snntorch.import_nir", 1e-4)]
)
def test_nir_follows_a_cue(simulator, dt, tmp_path):
    library = pytest.importorskip(simulator, reason=f"{simulator} is absent; see CONTRIBUTING.md")
    import torch

    sp.export(sp.compile_circuit(SENSES, 50, "spiking"), tmp_path / "c.nir", dt=dt)
    graph = nir.read(tmp_path / "c.nir")
    module = library.import_from_nir(graph) if dt else library.from_nir(graph)
    # The first phase is far beyond the ranges, and must leave no trace.
    phases, state, outputs = pd.concat([PHASES[1:2] * 3, PHASES[2:3]]), None, []
    inputs = torch.tensor(np.hstack([phases.fillna(0), phases.notna()]), dtype=torch.float32)
    with torch.no_grad():
        for row in inputs.repeat_interleave(1000, dim=0):
            output, state = module(row[None], state)
            outputs.append(output.numpy())
    means = np.reshape(outputs, (len(phases), 1000, -1))[:, 400:].mean(axis=1, dtype=float)
    assert error_in_prior_sd(SENSES, phases, means) < 0.02


def test_the_command_line_exports_streams(tmp_path):
    (tmp_path / "m.txt").write_text(FARM_TEXT)
    export = "circuit", "export", tmp_path / "m.txt"
    cli(*export, "--stream", "-o", tmp_path / "c.onnx")
    assert onnx.load(tmp_path / "c.onnx").graph.output[-1].name == "next_state"
    cli(*export, "--dynamics", "spiking", "--dt", 1e-4, "-o", tmp_path / "c.nir")
    assert nir.read(tmp_path / "c.nir").metadata["dt"] == 1e-4


@pytest.mark.parametrize(
    ("circuit", "typical", "message"),
    [
        (sp.compile_circuit(FLAT), None, "flat priors"),
        (sp.compile_circuit(SENSES), PHASES[:0], "0 typical cases"),
        (sp.compile_circuit(SENSES, 3), None, "decoding error"),
        (sp.lesion(sp.compile_circuit(SENSES), 0.1), None, "damaged precise"),
        (sp.lesion(sp.compile_circuit(SENSES, noise=0.1), 1.0), None, "is dead"),
        (sp.compile_circuit(sp.parse_equations("x ~~ 1*x; y ~ normal(x^2, 1)")), None, "one case"),
    ],
)
def test_what_nengo_cannot_stream_is_refused(circuit, typical, message):
    with pytest.raises(sp.InputError, match=message):
        sp.to_nengo(circuit, typical, stream=True)


def test_options_that_do_not_apply_are_refused(tmp_path):
    coin = sp.DiscreteNetwork.from_nodes({"coin": sp.DiscreteNode(("h", "t"), [0.5, 0.5])})
    with pytest.raises(sp.InputError, match="afresh on each row"):
        sp.export(sp.compile_circuit(coin), tmp_path / "c.onnx", stream=True)
    with pytest.raises(sp.InputError, match="dt is for"):
        sp.export(sp.compile_circuit(SENSES), tmp_path / "c.onnx", dt=1e-4)
