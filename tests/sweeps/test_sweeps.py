import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from helpers import FARM, FARM_TEXT, cli

import synaprior as sp
from synaprior.examples.judgements import simulated_study
from synaprior.sweeps import workers
from synaprior.sweeps.journal import finished_cells

SPEC = """
experiment = "circuit"
seeds = 3
[settings]
model = "farm.txt"
noise = 0.1
[grid]
lesion = [0, 0.2]
n_neurons = [30, 60]
"""


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "farm.txt").write_text(FARM_TEXT)
    (tmp_path / "spec.toml").write_text(SPEC)
    return tmp_path / "spec.toml"


def logging_experiment(folder):
    """Leaves a file for each call. x = 13 raises, 66 always kills its worker and 7 does once."""

    def experiment(seed, x):
        first_time = not list(folder.glob(f"call {x} {seed} *"))
        (folder / f"call {x} {seed} {time.time_ns()}").touch()
        if x == 66 or (x == 7 and first_time):
            os._exit(1)
        if x == 99 and first_time:
            raise KeyboardInterrupt
        return {"y": x + seed + 0 / (x - 13)}

    return experiment


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
def test_the_table_is_the_same_for_any_number_of_workers(spec):
    one = cli("sweep", spec, "-j", 1).stdout
    cli("sweep", spec, "-j", 2, "-o", spec.with_name("two.csv"))
    assert one == spec.with_name("two.csv").read_text()
    table = pd.read_csv(io.StringIO(one))
    assert list(table.columns[:4]) == ["lesion", "n_neurons", "seed", "status"]
    assert len(table) == table["worst_error"].nunique() == 12
    assert (table["worst_error"] < 1e-4).all()


def test_a_failed_cell_is_recorded_and_only_it_is_rerun(tmp_path):
    for _ in range(2):
        table = sp.sweep(
            logging_experiment(tmp_path), {"x": [1, 13, 2]}, output=tmp_path / "o.csv", n_jobs=1
        )
    assert table["status"].tolist() == ["ok", "failed", "ok"]
    assert "ZeroDivisionError" in table.at[1, "message"]
    assert len(list(tmp_path.glob("call *"))) == 4


def test_an_interrupted_sweep_resumes_even_from_a_torn_line(tmp_path):
    def run():
        return sp.sweep(
            logging_experiment(tmp_path), {"x": [1, 2, 99]}, output=tmp_path / "o.csv", n_jobs=1
        )

    with pytest.raises(KeyboardInterrupt):
        run()
    kept = tmp_path / "o.csv.cells"
    kept.write_bytes(kept.read_bytes()[:-5])
    assert run()["y"].tolist() == run()["y"].tolist() == [1, 2, 99]
    assert [len(list(tmp_path.glob(f"call {x} *"))) for x in (1, 2, 99)] == [1, 2, 2]


@pytest.mark.parametrize(("n_deaths", "status"), [(2, "ok"), (3, "failed")])
def test_a_cell_fails_only_when_it_dies_alone_twice(n_deaths, status, monkeypatch):
    deaths, running = iter(range(n_deaths)), workers.running

    def dying(tasks, *_, **options):
        if next(deaths, None) is not None:
            raise workers.TerminatedWorkerError
        return running(tasks, 1, **options)

    monkeypatch.setattr(workers, "running", dying)
    table = sp.sweep(lambda seed, x: {"y": x}, {"x": [1, 2]})
    assert table["status"].tolist() == [status, "ok"]


@pytest.mark.slow
def test_killed_workers_cost_only_the_cell_that_kills_them(tmp_path):
    table = sp.sweep(logging_experiment(tmp_path), {"x": [1, 7, 66, 3]}, n_jobs=2)
    assert table["status"].tolist() == ["ok", "ok", "failed", "ok"]
    assert table["y"].dropna().tolist() == [1, 7, 3]


@pytest.mark.slow
def test_a_killed_command_loses_no_finished_cell(spec):
    spec.write_text(SPEC.replace("seeds = 3", "seeds = 12"))
    kept = Path(f"{spec}.cells")
    with subprocess.Popen([sys.executable, "-m", "synaprior", "sweep", spec, "-j", "1"]) as command:
        wait_for(lambda: kept.exists() and kept.read_text().count("\n") > 5)
        command.kill()
    before = kept.read_text()
    assert len(sp.sweep(spec, n_jobs=1)) == 48
    assert kept.read_text().startswith(before)
    assert kept.read_text().count("\n") == 48


def test_a_changed_input_file_is_not_resumed(spec):
    before = sp.sweep(spec, n_jobs=1)
    spec.with_name("farm.txt").write_text(FARM_TEXT.replace("9*crop", "1*crop"))
    assert (sp.sweep(spec, n_jobs=1)["worst_error"] != before["worst_error"]).all()


def test_cells_kept_by_format_version_1_are_read():
    kept = (Path(__file__).parents[1] / "archives/1/sweep.cells").read_bytes()
    assert [outcome["y"] for outcome in finished_cells(kept, "file").values()] == [1, 4]
    with pytest.raises(sp.InputError, match="later release"):
        finished_cells(kept.replace(b'"version": 1', b'"version": 2'), "file")


def test_every_named_experiment_runs(tmp_path):
    FARM.sample(200, rng=0).to_csv(tmp_path / "farm.csv", index=False)
    simulated_study(8).to_csv(tmp_path / "study.csv", index=False)
    cab = Path(sp.__file__).with_name("examples") / "cab.toml"

    def run(name, grid, **settings):
        table = sp.sweep(name, grid, settings=settings, n_jobs=1)
        assert (table["status"] == "ok").all(), table["message"].tolist()
        return table

    for table in (tmp_path / "farm.csv", pd.read_csv(tmp_path / "farm.csv")):
        assert run("cascade", {}, table=table, target="soil").at[0, "test_score"] > 0.7
    faded = run("observer", {"steps": [0, 60]}, description=cab, observation="says blue")
    assert faded["total_variation"].tolist() == pytest.approx([0, 0.8 - 12 / 29], abs=1e-4)
    scores = run("judgements", {"account": ["decay", "bayes"]}, table=tmp_path / "study.csv")
    assert scores.at[0, "rmse"] < 0.09 < scores.at[1, "rmse"]
    assert run("recovery", {}, table=tmp_path / "study.csv").at[0, "r retention"] > 0.9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lesion", "lesoin", "did you mean 'lesion'"),
        ('"circuit"', '"circiut"', "did you mean 'circuit'"),
        ("[0, 0.2]", "0.2", "give a list"),
        ("[0, 0.2]", "[]", "no values"),
        ("noise", "lesion", "both grid and settings"),
        ('model = "farm.txt"', "", "model"),
        ("farm.txt", "absent.txt", "cannot be read"),
        ("seeds = 3", "seeds = 999999", "pass the limit"),
        ("seeds", "seed", "seed: extra"),
    ],
)
def test_a_faulty_spec_is_refused_before_any_cell_runs(spec, old, new, message):
    spec.write_text(SPEC.replace(old, new))
    assert message in cli("sweep", spec, "-j", 1, code=2).stderr
    assert not Path(f"{spec}.cells").exists()


def test_the_command_fails_after_writing_the_table(spec):
    spec.write_text(SPEC.replace("[0, 0.2]", "[0, 2]"))
    result = cli("sweep", spec, "-j", 1, code=1)
    assert result.stdout.count(",ok,") == result.stdout.count(",failed,") == 6
    assert "fraction is 2" in result.stderr


@pytest.mark.slow
def test_a_real_cluster_gives_the_same_table_and_outlives_a_worker(spec, tmp_path):
    spec.write_text(SPEC.replace("seeds = 3", "seeds = 15"))
    contact, output = tmp_path / "scheduler.json", tmp_path / "cluster.csv"
    shared = [
        "--scheduler-file",
        contact,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    cluster = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *shared], stderr=subprocess.DEVNULL)
        for role in roles
    ]
    try:
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        arguments = ["-m", "synaprior", "sweep", spec, "--scheduler", address, "-o", output]
        cluster.append(subprocess.Popen([sys.executable, *arguments]))
        kept = Path(f"{output}.cells")
        wait_for(lambda: kept.exists() and kept.read_text().count("\n") > 5)
        cluster[1].send_signal(signal.SIGKILL)
        assert cluster[-1].wait(120) == 0
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert output.read_text() == cli("sweep", spec, "-j", 1).stdout
