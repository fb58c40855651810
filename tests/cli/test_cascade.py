import io

import numpy as np
import pandas as pd
import pytest
from helpers import cli


@pytest.mark.parametrize("target", ["square", "size"])
def test_train_then_predict(tmp_path, target):
    x = np.linspace(-2, 2, 200)
    table = pd.DataFrame({"x": x, "square": x**2, "size": np.where(x**2 > 1, "big", "small")})
    table.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    net, figure = tmp_path / "net.npz", tmp_path / "net.png"
    roles = ["--target", target, "--input", "x"]
    cli("cascade", "train", tmp_path / "t.csv", *roles, "-o", net, "--plot", figure)
    (tmp_path / "new.csv").write_text("who,X\n01,0.5\n02,-1.5\n")
    text = cli("cascade", "predict", net, tmp_path / "new.csv", "--id", "who").stdout
    found = pd.read_csv(io.StringIO(text), dtype={"who": str})
    expected = {"square": pytest.approx([0.25, 2.25], abs=0.01), "size": ["small", "big"]}
    assert found[target].tolist() == expected[target]
    assert found["who"].tolist() == ["01", "02"]
    assert figure.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,y\n1,2\n3", "line 3"),
        ("x,y\n1,2\nNaN,3\n", "column 'x', row 2 (line 3) is blank"),
        ("x,y\n1,2\n2,3\n3,four\n", "column 'y', row 3 (line 4) holds 'four'"),
        ("x,y\n1,cat\n2,Cat\n", "spell them alike"),
        ("x,y\n1,good\n2,good.\n", "spell them alike"),
        ("x,notes,y\n1,wet,2\n2,dry,3\n", "'notes' holds text; code it as numbers, or leave it"),
        ("x,y\n1,cat\n2,dog\n3,Total\n", "(line 4) holds 'Total'"),
        ("y\n1\n", "at least one input"),
    ],
)
def test_bad_tables_are_located(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    command = ["cascade", "train", tmp_path / "t.csv", "--target", "y", "-o", tmp_path / "n"]
    assert message in cli(*command, code=2).stderr


def test_a_class_with_one_row_is_pointed_out(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,cat\n2,cat\n3,cta\n7,dog\n8,dog\n")
    result = cli("cascade", "train", tmp_path / "t.csv", "--target", "y", "-o", tmp_path / "n")
    assert "slip of typing: cta" in result.stderr
