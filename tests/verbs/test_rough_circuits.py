"""A spiking, cortical, noisy or damaged circuit is within its tolerance, or says that it is not."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synaprior as sp

SEARCH = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/settled_search.py"))
VAGUE = sp.parse_equations("size ~ normal(0, 100); seen ~ normal(size, 1); felt ~ normal(size, 2)")
CUES, PRECISION = {"seen": 62, "felt": 55}, 1 / 10000 + 1 + 1 / 4


def test_a_vague_prior_does_not_loosen_a_cortical_circuit_s_tolerance():
    circuit = sp.compile_circuit(VAGUE, dynamics="cortical")
    with pytest.raises(sp.NotSettledError, match="posterior sd.*112 times.*narrow the prior"):
        sp.settle(circuit, CUES)
    course = sp.simulate(circuit, CUES, steps=4000, every=2000)
    for result in (sp.settle(circuit, CUES, on_failure="flag"), sp.record(circuit, CUES), course):
        gap = abs(result.mean["size"].iloc[-1] - (62 + 55 / 4) / PRECISION) * PRECISION**0.5
        assert result.error.iloc[-1] >= gap - 1e-4 > 0.25


def test_experiments_count_such_trials_as_unsettled():
    circuit = sp.compile_circuit(VAGUE, dynamics="cortical")
    doses = sp.dose_response(circuit, CUES, "lesion", [0], seeds=1, trials=2)
    bars = {"seen": [61, 62], "felt": [54, 55]}
    choices = sp.psychometric(circuit, "size", bars, criterion=60, trials=2)
    assert doses.table["failed"].item() == 1 and choices.fits["unsettled"].item() >= 3


def test_a_cortical_tracker_s_sd_is_judged_too():
    model = sp.parse_equations("lag(x) ~ normal(0, 2); x ~ normal(0.8*lag(x), 1); y ~ normal(x, 1)")
    circuit = sp.lesion(sp.compile_circuit(model, dynamics="cortical"), 0.4, cells="probe", rng=0)
    stream = pd.DataFrame({"y": np.zeros(3)})
    path, exact = sp.track(circuit, stream, on_failure="flag"), sp.exact(model, stream)
    assert (path.error >= 2.5 * (path.sd["x"] / exact.sd["x"] - 1).abs() - 1e-6).all()


@pytest.mark.parametrize("seed", range(4, 54, 5))
@pytest.mark.usefixtures("in_kernel")
def test_the_error_bounds_a_rough_circuit_with_exact_equations(seed):
    _, model, case = SEARCH["problem"](seed)
    mean, sd = SEARCH["rational_posterior"](model, case)
    damaged = sp.add_weight_noise(sp.compile_circuit(model, noise=0.05), 0.01, rng=0)
    for circuit in (sp.compile_circuit(model, dynamics="spiking"), damaged):
        result = sp.settle(circuit, case, max_steps=1000, on_failure="flag")
        gaps = np.abs(result.mean.iloc[0] - mean)[sd > 0] / sd[sd > 0]
        assert (gaps <= result.error.item() * (1 + 1e-4)).all()


def test_spikes_that_miss_a_rare_large_number_do_not_settle():
    prize = sp.DiscreteNode(["0", "1000000"], [1 - 2e-6, 2e-6])
    circuit = sp.compile_circuit(sp.DiscreteNetwork.from_nodes({"x": prize}), dynamics="spiking")
    with pytest.raises(sp.NotSettledError, match="rare state needs a long average"):
        sp.settle(circuit)
    assert sp.settle(circuit, on_failure="flag").probabilities.iloc[0, 1] < 1e-4


@pytest.mark.parametrize(
    "name",
    ["Gaussian, cortical", "Gaussian, spiking", "discrete, spiking", "discrete, spiking, track"],
)
@pytest.mark.slow
def test_no_wrong_answer_is_settled_in_a_slice_of_the_search(name):
    counts = SEARCH["search"](name, range(8 if "track" in name else 15))
    assert not [key for key in counts if key[1:] == (True, False)]
    assert {key[1:] for key in counts if key[0] == "ordinary"} == {(True, True)}
