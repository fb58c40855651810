"""Diagrams and time courses show the circuit's own connections, and the exact answers."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

import synaprior as sp
from synaprior.plot.style import COLOURS, EXCITATORY
from synaprior.report.circuits import circuit_page
from synaprior.verbs.comparison import compare

PAIR = sp.parse_equations("x ~ normal(0, 10)\ny ~ normal(-x, 5)")
MEAN_PER_Y = -100 / 125  # Of x, by Bayes' rule.
CHAIN = "a ~ bernoulli(0.3)\nb ~ bernoulli(0.2 + 0.5*a)\nc ~ bernoulli(0.1 + 0.7*b)"


def links(circuit):
    """Whether each connection excites, by the labels of its source and target."""
    arrows = [p for p in sp.plot.circuit(circuit).patches if isinstance(p, FancyArrowPatch)]
    return {
        tuple(" ".join(box.get_text().split()) for box in arrow.boxes): (
            to_hex(arrow.get_edgecolor()) == EXCITATORY.lower()
        )
        for arrow in arrows
    }


def test_a_gaussian_diagram_has_the_signs_of_predictive_coding():
    assert links(sp.compile_circuit(PAIR)) == {
        ("x value", "x error"): True,
        ("y value", "y error"): True,
        ("x value", "y error"): True,  # The error is y + x.
        ("x error", "x value"): False,
        ("y error", "y value"): False,
        ("y error", "x value"): False,
    }
    paper = links(sp.compile_circuit(PAIR, dynamics="paper"))
    assert paper == {("x value", "y value"): False, ("y value", "x value"): False}


def test_a_discrete_diagram_is_the_junction_tree():
    found = links(sp.compile_circuit(sp.parse_equations(CHAIN)))
    between = {pair for pair in found if "\u2212" not in pair}
    assert between == {("a b", "b"), ("b", "a b"), ("b c", "b"), ("b", "b c")}
    assert all(excites == (source != "\u2212") for (source, _), excites in found.items())


def test_a_cortical_diagram_obeys_dales_law():
    found = links(sp.compile_circuit(PAIR, dynamics="cortical"))
    for (source, _), excites in found.items():
        assert excites != source.endswith(("balance", "reliability"))
    assert ("x value on", "y value off") in found


@pytest.mark.parametrize(
    ("text", "link"),
    [
        ("x ~ normal(3, 1)\ny ~ normal(x^2, 1)", ("x state", "x value")),
        ("lag(x) ~ normal(0, 1)\nx ~ normal(lag(x), 1)", ("x value", "lag(x) value")),
        ("lag(x) ~ normal(0, 1)\nx ~ normal(sin(lag(x)), 1)", ("lag(x) value", "x sine")),
        ("a ~ bernoulli(0.3)", ("a", "\u2212")),
    ],
)
def test_other_kinds_have_diagrams(text, link):
    circuit = sp.compile_circuit(
        sp.parse_equations(text), code="sampling" if "sin" in text else None
    )
    assert links(circuit)[link]
    assert sp.plot.graph(circuit).texts[0].get_text() == circuit.model.names[0]


def test_a_large_circuit_is_a_matrix_of_every_connection():
    lines = ["x0 ~ normal(0, 1)", *(f"x{i + 1} ~ normal(x{i}, 1)" for i in range(99))]
    ax = sp.plot.circuit(sp.compile_circuit(sp.parse_equations("\n".join(lines))))
    assert [len(dots.get_offsets()) for dots in ax.collections] == [199, 199]
    assert "200 populations" in ax.get_legend().get_title().get_text()
    with pytest.raises(sp.InputError, match="compile_circuit"):
        sp.plot.circuit(PAIR)


def test_a_spiking_course_is_smooth_and_beside_the_exact_answers():
    cases = pd.DataFrame({"y": [-5.0, 10.0]})
    course = sp.simulate(sp.compile_circuit(PAIR, dynamics="spiking"), cases, record=["x"])
    right = MEAN_PER_Y * cases["y"].to_numpy()
    cases["y"] = 0.0
    ax = sp.plot.time_course(course)
    (dashes,) = [each for each in ax.collections if each.get_label() == "_exact"]
    np.testing.assert_allclose([segment[0, 1] for segment in dashes.get_segments()], right)
    trace, raw = ax.lines[0].get_ydata(), sp.plot.time_course(course, smooth=0).lines[0].get_ydata()
    np.testing.assert_array_equal(raw, course.mean["x"])
    assert np.abs(trace[-300:] - right[1]).max() < 0.5 < 10 < np.abs(raw[-300:] - right[1]).max()
    with pytest.raises(sp.InputError, match="smooth"):
        sp.plot.time_course(course, smooth=-1)


def test_the_accuracy_plot_leaves_out_clamped_variables():
    circuit, cases = sp.compile_circuit(PAIR), pd.DataFrame({"x": [None, 1.0], "y": [5.0, 2.0]})
    page = circuit_page(circuit, sp.settle(circuit, cases), compare(PAIR, cases, {}))
    (section,) = [each for each in page.sections if each.title == "Beside exact inference"]
    dots = section.figures[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots, [[5 * MEAN_PER_Y] * 2], atol=1e-3)


def test_text_stays_editable_and_settings_stay_the_users(tmp_path):
    before = dict(matplotlib.rcParams)
    course = sp.simulate(sp.compile_circuit(PAIR), {"y": 1.0})
    own, given = sp.plot.time_course(course), sp.plot.time_course(course, ax=Figure().subplots())
    own.figure.savefig(tmp_path / "own.svg")
    sp.plot.save(given, tmp_path / "given.pdf")
    assert ">time (steps)</text>" in (tmp_path / "own.svg").read_text()
    assert b"/CIDFontType2" in (pdf := (tmp_path / "given.pdf").read_bytes())
    assert b"/Type3" not in pdf
    assert [line.get_color() for line in given.lines] == list(COLOURS[:2])
    assert dict(matplotlib.rcParams) == before
