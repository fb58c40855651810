"""The commands, figures, reports and sweeps of cortical circuits."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from temporal_helpers import NILE

import synaprior as sp
from synaprior.plot.style import BLUE, SKY

TEXT = "size ~ normal(50, 10); seen ~ normal(size, 3); felt ~ normal(size, 5)"
CUES, CORTICAL = sp.parse_equations(TEXT), ("--dynamics", "cortical")
BOTH = ("--given", "seen=62", "--given", "felt=45")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cues.txt").write_text(TEXT)
    Path("river.txt").write_text(NILE)
    Path("two.csv").write_text("site,flow\n1,1100\n2,800\n1,\n")
    Path("far.csv").write_text("seen\n60\n500\n")


def table(*arguments):
    return pd.read_csv(io.StringIO(cli("circuit", *arguments).stdout))


def test_each_option_reaches_the_saved_circuit():
    cells = "--tau-membrane 20 --refractory 1 --tau-synapse 8 --cell-noise 0.3 --threshold-spread 0"
    others = "--delay 4 --rate 12 --lesion 1 --lesion-cells value --lesion-cells inhibitory"
    cli("circuit", "compile", "cues.txt", *CORTICAL, *cells.split(), *others.split(), "-oc.npz")
    circuit = sp.load("c.npz")
    assert circuit.wiring.neuron == sp.LIF(20, 1, 8, 0.3, 0)
    assert (circuit.layout.delay, circuit.layout.rate) == (4, 12)
    assert sp.synapses(circuit).neurons.query("not alive")["sign"].tolist() == [-1] * 33
    assert "drop --delay" in cli("circuit", "infer", "c.npz", "--delay", 3, code=2).stderr


@pytest.mark.parametrize(
    "where", ["--lesion-variable seen --lesion-cells sensory", "--lesion-connection seen size"]
)
def test_a_lesion_s_place_removes_a_cue(where):
    flags = (*where.split(), "--lesion", 1, "--on-failure", "flag", "--format", "csv")
    found = table("infer", "cues.txt", *CORTICAL, *BOTH, *flags)
    assert found["size"].item() == pytest.approx((50 / 100 + 45 / 25) / 0.05, abs=0.2)


@pytest.mark.slow
def test_saturation_is_said_in_csv_and_in_the_report():
    flags = ("--evidence", "far.csv", "--on-failure", "flag", "--format", "csv")
    said = cli("circuit", "infer", "cues.txt", *CORTICAL, *flags, "--report", "r.html").stderr
    assert "1 of 2 cases have a value beyond" in said
    page = Path("r.html").read_text(encoding="utf-8")
    assert "Cases settled: 1 of 2" in page and "in posterior sd" in page


def test_the_cells_table_counts_the_spikes(drawn):
    flags = "--trials 3 --duration 0.5 --record size --cells c.csv --raster r.png --inhibition 0.9"
    spikes = table("record", "cues.txt", *CORTICAL, *BOTH, *flags.split())
    cells = pd.read_csv("c.csv", index_col="neuron")
    counts = spikes["neuron"].value_counts().reindex(cells.index, fill_value=0)
    np.testing.assert_allclose(cells["rate"], counts / 1.5)
    assert set(cells["variable"]) == {"size"} and set(spikes["trial"]) == {0, 1, 2}
    first, times = spikes[spikes["trial"] == 0], np.concatenate([dots[:, 0] for dots in drawn[0]])
    assert np.isin(first["time"].round(4), times.round(4)).all()


def test_a_stream_is_recorded_without_its_identifiers():
    spikes = table(
        "record", "river.txt", *CORTICAL, "--evidence=two.csv", "--id=site", "--duration=1"
    )
    assert set(spikes["case"]) == {0, 1, 2} and spikes["time"].max() < 1


@pytest.mark.parametrize(
    "text",
    [
        "subject,flow\na,1100\na,900\nb,800\nb,850\n",
        "subject,flow\n2020-01-03,1100\n2020-01-02,900\n2020-01-01,800\n",
        "subject,flow\n2020-01-01,1100\n2020-01-02,900\n2020-01-03,800\n2020-01-08,800\n",
    ],
    ids=["stacked", "backwards", "gap"],
)
def test_rows_that_are_not_one_stream_in_order_are_not_recorded(text):
    Path("odd.csv").write_text(text)
    flags = *CORTICAL, "--evidence=odd.csv", "--id=subject"
    assert "takes one stream" in cli("circuit", "record", "river.txt", *flags, code=2).stderr


def test_streams_are_tracked_and_drawn():
    flags = "track river.txt --evidence two.csv --by site --sd --forecast 1 --format csv"
    right = table(*flags.split())
    found = table(*flags.split(), *CORTICAL, "--duration", 8, "--plot", "t.png")
    np.testing.assert_allclose(found[["level", "sd level"]], right[["level", "sd level"]], atol=20)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("infer cues.txt --tau-membrane 20", "--tau-membrane is for --dynamics cortical"),
        ("infer cues.txt --lesion-cells value", "give --lesion SHARE"),
        ("infer cues.txt --dynamics cortical --noise 0.1", "--cell-noise"),
        ("infer cues.txt --dynamics cortical --log-evidence", "gives none"),
        ("track river.txt --dynamics cortical --forecast 1 --log-evidence", "gives none"),
        ("simulate cues.txt --dynamics cortical --raster r.png", "circuit record"),
        ("sample cues.txt --dynamics cortical", "dynamics 'fast'"),
        ("learn cues.txt far.csv --dynamics cortical", "does not learn"),
        ("joint cues.txt size --dynamics cortical", "for discrete"),
    ],
)
def test_refusals(line, message):
    assert message in cli("circuit", *line.split(), code=2).stderr


def test_a_raster_holds_one_trial_s_spikes_and_tuning_curves_slope_both_ways():
    circuit = sp.compile_circuit(CUES, dynamics="cortical")
    run = sp.record(circuit, pd.DataFrame({"seen": [30, 70]}), duration=0.4, trials=3)
    own = run.spikes.query("case == 1 and trial == 2").join(run.neurons["sign"], "neuron")
    dots = sp.plot.raster(run, case=1, trial=2).collections[:2]
    for drawn, sign in zip(dots, (1, -1), strict=True):
        assert np.array_equal(drawn.get_offsets()[:, 0], own["time"][own["sign"] == sign])
    lines = sp.plot.tuning_curves(circuit, variable="seen").lines
    slopes = {
        c: [np.polyfit(*k.get_data(), 1)[0] for k in lines if k.get_color() == c]
        for c in (BLUE, SKY)
    }
    assert np.mean(slopes[BLUE]) == pytest.approx(18 / (4.5 * 109**0.5), rel=0.1)
    assert max(slopes[SKY]) < 0
    panels = sp.plot.spike_statistics(run).figure.axes
    assert sum(bar.get_height() for bar in panels[0].patches) == 300
    with pytest.raises(sp.InputError, match="trial is 3"):
        sp.plot.raster(run, trial=3)


def test_a_sweep_has_enough_cells_by_default():
    Path("s.toml").write_text(
        'experiment = "circuit"\n[settings]\nmodel = "cues.txt"\nn_cases = 2\n'
        '[grid]\ndynamics = ["cortical"]\n'
    )
    cli("sweep", "s.toml", "-o", "out.csv", "-j", 1)
    found = pd.read_csv("out.csv")
    assert found["settled"].item() == 1 and found["worst_error"].item() < 0.05
