import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, cli

import synaprior as sp

FARM_FILE = CASES / "mixed_blanks/model.json"
MUST_NAME = {
    "err_cycle": "cycle: a -> b -> c -> a",
    "err_duplicate_column": "column 'crop' appears twice",
    "err_extra_coefficient": "node 'y': 'c' has an arc and a coefficient but is not in parents",
    "err_missing_coefficient": "node 'y': parent 'b' has no coefficient",
    "err_nan_coefficient": "node 'crop', parent 'soil': the coefficient is not finite",
    "err_negative_variance": "'soil': variance -0.25 is negative",
    "err_text_cell": "column 'rain', row 2 (line 3) holds '<0.1'",
    "err_two_variances": "'soil': 2 variances where one is expected (a conditional Gaussian",
    "err_unknown_column": "column 'corp' is not in the model; did you mean 'crop'?",
    "zero_var_contradiction": "row 1: 'total' has zero variance and its parents give 8, not 9",
}


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_hard_cases(case):
    command = ["circuit", "infer", case / "model.json", "--evidence", case / "evidence.csv"]
    if (case / "expected_error.txt").exists():
        assert MUST_NAME[case.name] in cli(*command, code=2).stderr
        return
    found = pd.read_csv(io.StringIO(cli(*command, "--format", "csv").stdout))
    expected = pd.read_csv(case / "expected.csv")[found.columns]
    prior_sd = sp.exact(sp.read_model(case / "model.json")).sd.to_numpy()
    assert (np.abs(found - expected) <= 1e-4 * np.minimum(prior_sd, 1 + abs(expected))).all(
        axis=None
    )


def test_the_table_sets_the_circuit_beside_exact():
    text = cli("circuit", "infer", FARM_FILE, "--given", "crop=5").stdout
    assert "settled after" in text
    assert re.search(r"rain +inferred +3\.1428\d +3\.14286", text)


def test_json_carries_status_and_identifiers(tmp_path):
    (tmp_path / "e.csv").write_text("Plot,crop\n007,5\n")
    arguments = ["--evidence", tmp_path / "e.csv", "--id", "plot", "--format", "json"]
    (case,) = json.loads(cli("circuit", "infer", FARM_FILE, *arguments).stdout)
    assert (case["id"], case["status"]) == ({"Plot": "007"}, "settled")
    assert case["mean"]["rain"] == pytest.approx(22 / 7, abs=1e-4)


@pytest.mark.parametrize("given", ["crop", "crop=", "crop=x", "crop=nan", "crop=1,234", "corp=1"])
def test_a_bad_given_exits_2(given):
    assert "--given" in cli("circuit", "infer", FARM_FILE, "--given", given, code=2).stderr


def test_not_settling_exits_1():
    result = cli("circuit", "infer", FARM_FILE, "--given", "crop=5", "--max-steps", 1, code=1)
    assert "did not settle" in result.stderr
    assert result.stdout == ""


def test_simulate_writes_the_time_course(tmp_path):
    files = ["-o", tmp_path / "course.csv", "--plot", tmp_path / "course.png"]
    cli("circuit", "simulate", FARM_FILE, "--given", "crop=5", *files)
    rain = pd.read_csv(tmp_path / "course.csv", index_col="step")["rain"]
    assert [rain.iloc[0], rain.iloc[-1]] == pytest.approx([2, 22 / 7], abs=1e-4)
    assert (tmp_path / "course.png").stat().st_size > 0


def test_help_does_not_import_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "synaprior", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "circuit" in result.stdout
    assert "numpy" not in result.stderr
