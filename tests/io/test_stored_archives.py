"""What format version 1 stored still opens, whole, and answers as it did."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synaprior as sp
from synaprior.io.archives.schema import CODECS

FOLDER = Path(__file__).parents[1] / "archives/1"
POINTS = [[-0.5, 0.2], [0.7, -0.1]]
TRIAL = pd.DataFrame(
    {"participant": ["a", "b"], "prior": 0.3, "likelihood_h1": 0.8, "likelihood_h2": 0.4}
)


def settled(circuit, **options):
    return sp.settle(circuit, {"crop": 5}, on_failure="flag", **options).mean


QUESTIONS = {
    "model": lambda model: sp.exact(model, {"crop": 5}).mean,
    "circuit": settled,
    "damaged_circuit": settled,
    "spiking_circuit": lambda circuit: settled(circuit, duration=5.0),
    "regressor": lambda net: net.predict(POINTS),
    "classifier": lambda net: net.predict_proba(POINTS),
    "observer": lambda observer: observer.posterior([2.0, 1.5], sequential=True),
    "linear_observer": lambda observer: observer.posterior([0.5]),
    "columns_observer": lambda observer: observer.posterior({"score": [1.0], "cough": ["yes"]}),
    "continuous_observer": lambda observer: observer.posterior([0.5]),
    "event_observer": lambda observer: observer.posterior({"score": [1.0], "cough": ["yes"]}),
    "neural_fit": lambda fit: fit.predict(TRIAL),
    "decay_fit": lambda fit: fit.predict(TRIAL),
    "rival_fit": lambda fit: fit.predict(TRIAL),
}


def contents(path):
    """The header's tree and the arrays, without the version of the release that wrote them."""
    with np.load(path) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes())["content"], arrays


@pytest.mark.parametrize("name", QUESTIONS)
def test_it_answers_as_when_it_was_saved(name):
    stored = json.loads((FOLDER / "answers.json").read_text())[name]
    answer = np.ravel(QUESTIONS[name](sp.load(FOLDER / f"{name}.npz")))
    # Spike times depend on the processor's rounding.
    assert answer == pytest.approx(stored, abs=0.02 if name == "spiking_circuit" else 1e-4)


@pytest.mark.parametrize("name", QUESTIONS)
def test_nothing_is_lost_on_the_way_in(name, tmp_path):
    sp.save(sp.load(FOLDER / f"{name}.npz"), tmp_path / "again.npz")
    np.testing.assert_equal(contents(tmp_path / "again.npz"), contents(FOLDER / f"{name}.npz"))


def test_every_class_has_a_fixture():
    headers = "".join(json.dumps(contents(path)[0]) for path in FOLDER.glob("*.npz"))
    assert [name for name in CODECS if f'"class": "{name}"' not in headers] == []
