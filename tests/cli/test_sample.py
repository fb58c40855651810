import io
import json

import pandas as pd
import pytest
from helpers import cli

import synaprior as sp


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.txt").write_text("x ~~ 1*x; y ~ 1*x; y ~~ 1*y")
    (tmp_path / "e.csv").write_text("trial,y\na,2\nb,-4\n")
    coin = sp.DiscreteNode(["heads", "tails"], [0.25, 0.75])
    sp.write_model(sp.DiscreteNetwork.from_nodes({"coin": coin}), "coin.bif")


def test_summaries_and_draws_follow_their_cases():
    words = ["--evidence", "e.csv", "--id", "trial", "--format", "csv", "-o", "draws.csv"]
    printed = pd.read_csv(io.StringIO(cli("circuit", "sample", "m.txt", *words).stdout))
    means = printed[printed.variable == "x"].set_index("trial")["mean"]
    assert means.to_dict() == pytest.approx({"a": 1, "b": -2}, abs=0.05)
    assert pd.read_csv("draws.csv").groupby("trial").x.mean().tolist() == pytest.approx(list(means))
    assert (
        "row 1: settled after 4,000" in cli("circuit", "sample", "m.txt", "--given", "y=2").stdout
    )


def test_a_few_draws_need_the_flag():
    rows = json.loads(cli("circuit", "sample", "coin.bif", "--format", "json").stdout)
    assert (rows[0]["state"], rows[0]["probability"]) == ("heads", pytest.approx(0.25, abs=0.03))
    few = ["circuit", "sample", "coin.bif", "--start", "coin=heads", "--draws", 3]
    assert "--on-failure flag" in cli(*few, code=1).stderr
    assert "chosen start" in cli(*few, "--on-failure", "flag").stderr
    assert "--start x" in cli("circuit", "sample", "m.txt", "--start", "x=big", code=2).stderr
