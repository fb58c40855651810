import io
import re

import numpy as np
import pandas as pd
import pytest
from helpers import cli

from synaprior.examples.judgements import simulated_study

DESCRIPTION = """
[hypotheses.ill]
prior = "10%"
likelihood = { family = "normal", mean = 1, sd = 1 }
[hypotheses.well]
prior = 0.9
likelihood = { family = "normal", mean = 0, sd = 1 }
"""
CAB = """
[hypotheses.blue]
prior = "15%"
likelihood = { blue = 0.8, green = 0.2 }
[hypotheses.green]
prior = 0.85
likelihood = { blue = 0.2, green = 0.8 }
"""


def table(*arguments):
    return pd.read_csv(io.StringIO(cli("observer", *arguments, "--format", "csv").stdout))


def test_options_for_events_are_not_silently_ignored(tmp_path):
    (tmp_path / "p.toml").write_text(CAB)
    said = cli("observer", "train", tmp_path / "p.toml", "--hypothesis", "h", "-o", tmp_path / "o")
    assert "options for a table of events are ignored" in said.stderr


def test_train_infer_and_decay_from_a_description(tmp_path):
    (tmp_path / "p.toml").write_text(DESCRIPTION)
    (tmp_path / "seen.csv").write_text("day;reading\nMon;0,5\nTue;1,5\n")
    saved = tmp_path / "o.npz"
    cli("observer", "train", tmp_path / "p.toml", "-o", saved, "--plot", tmp_path / "l.png")
    found = table(
        "infer", saved, "--observations", tmp_path / "seen.csv", "--id", "day", "--sequential"
    )
    assert found["ill"].tolist() == pytest.approx([0.1, 1 / (1 + 9 / np.e)], abs=1e-3)
    course = table("decay", saved, "--value", 0.5, "--rehearse", 3, "--plot", tmp_path / "d.png")
    assert course["retention"][:5].tolist() == pytest.approx([1, 0.8, 0.64, 1, 0.8])
    assert course["posterior ill"][1] == pytest.approx(1 / (1 + 9**0.8), abs=1e-3)


def test_a_description_pasted_with_no_break_spaces(tmp_path):
    (tmp_path / "p.toml").write_text(CAB.replace(" ", "\u00a0"), encoding="utf-8")
    found = table("infer", tmp_path / "p.toml", "--value", "blue")
    assert found["blue"][0] == pytest.approx(12 / 29, abs=1e-3)


def test_train_from_events(tmp_path):
    rows = ["ill,yes"] * 80 + ["ill,no"] * 20 + ["well,yes"] * 80 + ["well,no"] * 320
    (tmp_path / "e.csv").write_text("\n".join(["state,cough", *rows]))
    roles = ["--hypothesis", "state", "--observation", "cough", "--plot", tmp_path / "l.png"]
    cli("observer", "train", tmp_path / "e.csv", *roles, "-o", tmp_path / "o")
    assert table("infer", tmp_path / "o", "--value", "yes")["ill"][0] == pytest.approx(
        0.5, abs=0.01
    )


def test_a_column_given_in_two_spellings_is_refused(tmp_path):
    rows = ["ill,yes,yes", "ill,no,yes", "well,yes,no", "well,no,no"] * 10
    (tmp_path / "e.csv").write_text("\n".join(["state,cough,fever", *rows]))
    roles = ["--hypothesis", "state", "--observation", "cough", "--observation", "fever"]
    cli("observer", "train", tmp_path / "e.csv", *roles, "-o", tmp_path / "o")
    values = ["--value", "cough=no", "--value", "fever=yes", "--value", "Fever=no"]
    said = cli("observer", "infer", tmp_path / "o", *values, code=2).stderr
    assert "'fever' appears twice, as 'fever' and 'Fever'" in said


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.9", "0.5", "sum to 0.6"),
        ('"10%"', "10%", "line 3"),
        ("sd = 1", "variance = 1", "takes the numbers mean, sd"),
        ("sd = 1", "sd = -1", "check their signs"),
        ('"normal"', '"nromal"', "did you mean 'normal'"),
        ("prior = 0.9", "prio = 0.9", "hypotheses.well.prior"),
    ],
)
def test_bad_descriptions_exit_2(tmp_path, old, new, message):
    (tmp_path / "p.toml").write_text(DESCRIPTION.replace(old, new))
    assert message in cli("observer", "infer", tmp_path / "p.toml", "--value", 0, code=2).stderr


@pytest.mark.parametrize(
    ("name", "bayes", "human"),
    [("cab", 0.414, 0.80), ("mammography", 0.077, 0.75), ("casscells", 0.020, 0.95)],
)
def test_textbook_answers_slide_from_bayes_to_people(name, bayes, human):
    answers = list(map(float, re.findall(r"^\d+ .* (\S+)$", cli("example", name).stdout, re.M)))
    assert answers == sorted(answers)
    assert answers[0] == bayes
    assert answers[-1] >= human - 0.005


@pytest.mark.slow
def test_fit_writes_tables_figures_and_fits(tmp_path):
    study = simulated_study(4).rename(columns={"response": "Answer"})
    study["Answer"] = study["Answer"].map("{:.0%}".format)
    study.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    options = [
        "--column",
        "response=answer",
        "--bootstrap",
        3,
        "--recover",
        0.1,
        "--folds",
        3,
        "-j",
        1,
    ]
    options += ["--account", "decay", "--account", "neural"]
    scores = table("fit", tmp_path / "t.csv", *options, "-o", tmp_path / "out")
    assert scores.set_index("account")["rmse"]["decay"] == pytest.approx(0.08, abs=0.01)
    found = pd.read_csv(tmp_path / "out/intervals.csv").query("account == 'decay'")["estimate"]
    np.testing.assert_allclose(found, study["retention"].unique(), atol=0.1)
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert {"trials.csv", "model_recovery.csv", "comparison.png", "neural.npz"} <= written


@pytest.mark.slow
def test_the_judgement_example_says_that_it_is_simulated():
    assert "SIMULATED" in cli("example", "judgements").stdout
