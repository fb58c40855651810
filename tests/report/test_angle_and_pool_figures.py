"""Figures of tuned cells and of angles show the numbers that they should."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from matplotlib.figure import Figure
from scipy import stats

import synaprior as sp

RING = "lag(h) ~ von_mises(2.8, 9); h ~ von_mises(lag(h) + 0.25, 30); cue ~ von_mises(h, 4)"
ANGLE = "h ~ von_mises(3, 2); cue ~ von_mises(h, 4)"


def tuned(text):
    return sp.compile_circuit(sp.parse_equations(text), code="population")


@pytest.fixture(scope="module")
def turning():
    return sp.track(tuned(RING), pd.DataFrame({"cue": [3, np.nan, -2.7, -2.4]}))


def test_an_angles_bump_closes_around_a_ring():
    belief = sp.settle(tuned(ANGLE), {"cue": -3})
    ax, peak = sp.plot.density(belief), 2 * np.exp(3j) + 4 * np.exp(-3j)
    x, y = ax.lines[0].get_data()
    assert ax.name == "polar" and np.ptp(x) == pytest.approx(2 * np.pi)
    np.testing.assert_allclose(y, stats.vonmises.pdf(x, abs(peak), np.angle(peak)), atol=1e-6)
    assert "rad" in sp.plot.density(belief, ax=Figure().add_subplot()).get_xlabel()


def test_a_rings_image_runs_outward_or_unrolled(turning):
    ring, flat = (sp.plot.density(turning, ax=ax) for ax in (None, Figure().add_subplot()))
    assert (ring.name, flat.name) == ("polar", "rectilinear")
    assert ring.get_ylim() == flat.get_xlim() == (-0.5, 3.5)
    due = turning.density("h").to_numpy()
    for image in (ring.collections[0].get_array(), flat.collections[0].get_array().T):
        np.testing.assert_allclose(image[:, 1:-1], due * due.shape[1] / (2 * np.pi))


def test_the_image_of_a_pool_that_moves_is_the_kalman_filters_density():
    text = "lag(x) ~ normal(0, 1); x ~ normal(lag(x) + 2, 1); y ~ normal(x, 1)"
    stream = pd.DataFrame({"y": 2.0 * np.arange(1, 31)})
    path, due = sp.track(tuned(text), stream), sp.exact(sp.parse_equations(text), stream)
    assert path.density("x").shape[1] > len(tuned(text).layout.places[0])
    mesh = sp.plot.density(path).collections[0]
    edges = mesh.get_coordinates()[:, :1, 1]
    below = stats.norm.cdf(edges, due.mean["x"], due.sd["x"])
    np.testing.assert_allclose(mesh.get_array(), np.diff(below.T).T / np.diff(edges.T).T, atol=0.05)
    assert edges[0] > -10 and edges[-1] < 70


def test_an_angles_line_and_band_wrap(turning):
    ax = sp.plot.track(turning, ["h"], truth=pd.DataFrame({"h": [3, 3.2, 3.5, 3.8]}))
    for line in ax.lines:
        heights = line.get_ydata()
        assert np.nanmax(abs(np.diff(heights))) < 1 and np.nanmin(heights) < -3 < 3 < np.nanmax(
            heights
        )

    def is_shaded(*point):
        return any(own.contains_point(point) for band in ax.collections for own in band.get_paths())

    assert is_shaded(0.01, 3) and is_shaded(0.01, -3) and not is_shaded(0.5, 0)
    assert "rad" in ax.get_ylabel()


def test_an_angle_that_could_be_anything_has_a_band_and_no_mean():
    path = sp.track(tuned(RING.replace(", 9)", ", 0)")), pd.DataFrame({"cue": [np.nan] * 2}))
    ax = sp.plot.track(path, ["h"])
    assert np.isnan(ax.lines[0].get_ydata()).all()
    assert np.ptp(ax.collections[0].get_paths()[0].vertices[:, 1]) == pytest.approx(2 * np.pi)


def test_an_angles_histogram_is_centred_on_its_mean():
    draws = sp.sample(sp.compile_circuit(sp.parse_equations("h ~ von_mises(3, 20)")))
    heights, edges, _ = sp.plot.posterior(draws).patches[0].get_data()
    assert np.ptp(edges) < 2 and np.average(edges[1:], weights=heights) == pytest.approx(
        3, abs=0.05
    )


@pytest.mark.parametrize("text", [RING, RING.rpartition(";")[0], ANGLE])
def test_a_diagram_names_only_what_has_a_pool(text):
    names = {own.get_text() for own in sp.plot.circuit(tuned(text)).texts}
    assert "h" in names and not any("cue" in name for name in names)


def test_what_cannot_be_drawn_is_refused(turning):
    belief = sp.settle(tuned("x ~ normal(0, 1)"))
    for remedy, draw in {
        "leave it out": lambda: sp.plot.density(turning, row=1),
        "for the result of track": lambda: sp.plot.density(belief, which=1),
        "Cartesian": lambda: sp.plot.density(belief, ax=Figure().add_subplot(polar=True)),
        "path's 4 rows": lambda: sp.plot.density(turning, truth=pd.DataFrame({"h": [0]})),
    }.items():
        with pytest.raises(sp.InputError, match=remedy):
            draw()


@pytest.mark.slow
def test_the_report_on_a_ring_has_its_image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ring.txt").write_text(RING)
    (tmp_path / "cues.csv").write_text("rat,cue\na,3\nb,1\na,-3\nb,1\n")
    command = "circuit track ring.txt --evidence cues.csv --by rat --forecast 2 --report r.html"
    cli(*command.split())
    assert "The pools" in (tmp_path / "r.html").read_text(encoding="utf-8")
