import io
import json

import pandas as pd
import pytest
from helpers import cli

# Given y = 2 with noise s, the mean of x is 2 / (2 + s²).
MEANS = pytest.approx([1, 2 / 3, 1 / 3], abs=1e-4)
CASES = ["m.txt", "--evidence", "e.csv", "--id", "trial"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.txt").write_text("x ~~ 1*x; y ~ 1*x; y ~~ 1*y; z ~~ 1*z")
    (tmp_path / "e.csv").write_text("trial,y\na,2\nb,2\nc,2\n")
    (tmp_path / "sd.csv").write_text("y\nNA\n1\n2\n")


def infer(*words, code=0):
    return cli("circuit", "infer", *words, "--evidence-sd", "sd.csv", code=code)


@pytest.mark.parametrize("text", ["y\nNA\n1\n2\n", "Trial,y\nc,2\na,\nb,1\n"])
def test_each_case_has_its_own_noise_in_every_format(tmp_path, text):
    (tmp_path / "sd.csv").write_text(text)
    found = pd.read_csv(io.StringIO(infer(*CASES, "--format", "csv").stdout))
    assert (found["trial"].tolist(), found["x"].tolist()) == (["a", "b", "c"], MEANS)
    assert [c["mean"]["x"] for c in json.loads(infer(*CASES, "--format", "json").stdout)] == MEANS
    assert infer(*CASES).stdout.count("measured") == 2


def test_a_lone_case_is_repeated_and_pairs_add_to_the_table():
    words = ["--given", "y=2", "--given", "z=2", "--evidence-sd", "z=1", "--format", "json"]
    means = pd.DataFrame(case["mean"] for case in json.loads(infer("m.txt", *words).stdout))
    assert means["x"].tolist() == MEANS
    assert means["z"].tolist() == pytest.approx([1] * 3, abs=1e-4)


def test_simulate_shows_the_rows_in_turn():
    words = ["m.txt", "--given", "y=2", "--evidence-sd", "sd.csv", "--steps", 300]
    course = pd.read_csv(io.StringIO(cli("circuit", "simulate", *words).stdout))
    assert course["x"].iloc[[-602, -302, -1]].tolist() == MEANS


def test_a_report_names_the_file_without_its_folder(tmp_path):
    cli("circuit", "infer", *CASES, "--evidence-sd", tmp_path / "sd.csv", "--report", "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "--evidence-sd sd.csv" in page and str(tmp_path) not in page


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("y\n1\n2\n", [], "sd.csv: it has 2 rows for 3 cases"),
        ("trial,y\na,1\nb,1\nd,1\n", [], "row 3 (line 4) holds 'd', which names no case"),
        ("trial,y\nc,-1\nb,1\na,1\n", [], "column 'y', row 1 is -1"),
        ("y\n1\n", ["--evidence-sd", "y=1"], "also a column of sd.csv"),
        ("y\n1\n", ["--evidence-sd", "y"], "or name a table that exists"),
    ],
)
def test_faults_are_named(tmp_path, text, words, message):
    (tmp_path / "sd.csv").write_text(text)
    assert message in infer(*CASES, *words, code=2).stderr
