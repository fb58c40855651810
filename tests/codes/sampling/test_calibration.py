"""Simulation-based calibration: among the circuit's draws, the truth's rank is uniform."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import synaprior as sp

CASES = Path(__file__).parents[2] / "nonlinear_cases"
SEEN = {"food_size": ["light"], "contrast": ["left", "right"], "slow_speed": ["measured"]}
N_WORLDS = 30


@pytest.mark.parametrize(("name", "noise"), [*((name, 1) for name in SEEN), ("food_size", 0.5)])
@pytest.mark.slow
def test_ranks_are_uniform_unless_the_noise_is_halved(name, noise):
    model = sp.read_model(CASES / name / "model.txt")
    worlds, settings = model.sample(N_WORLDS, rng=0), {"on_failure": "flag", "rng": 1}
    circuit, truth = sp.compile_circuit(model), worlds.drop(columns=SEEN[name])
    draws = sp.sample(circuit, worlds[SEEN[name]], n_draws=400, noise=noise, **settings)
    below = np.array(
        [(draws.table(k)[truth.columns] < truth.iloc[k]).sum() for k in range(N_WORLDS)]
    )
    # Uniform ranks have standard normal scores. So few worlds are judged best by their moments.
    scores = stats.norm.ppf((below + 0.5) / (len(draws.table()) + 1))
    spread = stats.chi2.sf((scores**2).sum(axis=0), N_WORLDS)
    shift = stats.norm.sf(scores.sum(axis=0) / N_WORLDS**0.5)
    least = np.min([spread, 1 - spread, shift, 1 - shift])
    assert (least > 0.001) == (noise == 1)
