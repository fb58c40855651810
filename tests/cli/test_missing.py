import numpy as np
import pytest
from helpers import FARM_TEXT, cli

from synaprior.examples.judgements import simulated_study


def same_as_a_blank(tmp_path, text, *command, code=0):
    """The result with -99 at ``{}``, after checking that a blank there gives the same."""
    results = []
    for cell, options in (("", []), ("-99", ["--missing", "-98", "--missing", "-99"])):
        (tmp_path / "t.csv").write_text(text.replace("{}", cell))
        results.append(cli(*command, tmp_path / "t.csv", *options, code=code))
    assert results[0].stdout == results[1].stdout
    return results[1]


@pytest.mark.parametrize("command", [["infer"], ["simulate", "--steps", 5]])
def test_a_code_in_evidence_is_unobserved(tmp_path, command):
    (tmp_path / "m.txt").write_text(FARM_TEXT)
    text = "rain,crop\n{},2\n"
    same_as_a_blank(tmp_path, text, "circuit", *command, tmp_path / "m.txt", "--evidence")


def test_a_code_is_left_out_of_fits(tmp_path):
    (tmp_path / "s.txt").write_text("y ~ x")
    text = "x,y\n1,2\n2,{}\n3,5\n4,4\n"
    assert not same_as_a_blank(tmp_path, text, "circuit", "fit", tmp_path / "s.txt").stderr
    study = simulated_study(2).astype({"response": object})
    study.loc[3, "response"] = "{}"
    command = ["observer", "fit", "--account", "grether", "-j", 1]
    same_as_a_blank(tmp_path, study.to_csv(index=False), *command)


def test_a_code_is_refused_where_a_blank_is(tmp_path):
    rows = "".join(f"{x},{'ab'[int(x > 1)]}\n" for x in np.linspace(0, 2, 40))
    (tmp_path / "whole.csv").write_text(f"x,y\n{rows}")
    cascade = ["cascade", "train", "--target", "y", "-o", tmp_path / "c.npz"]
    events = ["--hypothesis", "y", "--observation", "x"]
    observer = ["observer", "train", *events, "-o", tmp_path / "o.npz"]
    cli(*cascade, tmp_path / "whole.csv")
    cli(*observer, tmp_path / "whole.csv")
    predict = ["cascade", "predict", tmp_path / "c.npz"]
    infer = ["observer", "infer", tmp_path / "o.npz", "--observations"]
    for command in (cascade, observer, predict, infer):
        result = same_as_a_blank(tmp_path, f"x,y\n{{}},a\n{rows}", *command, code=2)
        assert "column 'x', row 1 (line 2) is blank ('-99')" in result.stderr
