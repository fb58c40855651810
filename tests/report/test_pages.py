"""Reports, as a browser shows them."""

import hashlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from helpers import FARM_TEXT, cli

import synaprior as sp
from synaprior.examples.judgements import simulated_study

HOSTILE = "<b id=x>$\\frac$&\u6e29"
CAB = (Path(sp.__file__).with_name("examples") / "cab.toml").read_text()
BIF = f"""network cab {{ }}
variable "{HOSTILE}" {{ type discrete [ 2 ] {{ "{HOSTILE}", green }}; }}
variable witness {{ type discrete [ 2 ] {{ blue, green }}; }}
probability ( "{HOSTILE}" ) {{ table 0.15, 0.85; }}
probability ( witness | "{HOSTILE}" ) {{ ("{HOSTILE}") 0.8, 0.2; (green) 0.2, 0.8; }}
"""
PAGES = {
    "circuit": (
        "circuit infer m.txt --given crop=5 --sd",
        FARM_TEXT.replace("rain", f"`{HOSTILE}`"),
        [HOSTILE, "3.14286", "Cases settled: 1 of 1"],
    ),
    "damaged": (
        "circuit infer m.txt --given crop=5 --dynamics spiking --lesion 1 --on-failure flag",
        FARM_TEXT,
        ["Warning: 1 of 1 cases did not settle"],
    ),
    "discrete": (
        "circuit infer m.bif --likelihood witness=blue:3,green:1 --dynamics spiking --log-evidence",
        BIF,
        [HOSTILE, "0.246835", "measured", "log evidence", "Cases settled: 1 of 1"],
    ),
    "dead": (
        "circuit infer m.bif --do witness=blue --lesion 1 --on-failure flag",
        BIF,
        ["Warning: 1 of 1 cases did not settle", "Some variables have no answer"],
    ),
    "decay": (
        "observer decay m.toml --value 'says blue'",
        CAB.replace("hypotheses.green", f"hypotheses.'{HOSTILE}'"),
        [HOSTILE, "0.413793"],
    ),
    "judgements": (
        "observer fit m.csv --account decay --account bayes -j 1",
        simulated_study(4).replace("simulated 1", HOSTILE).to_csv(index=False),
        [HOSTILE, "180 answers from 4 participants"],
    ),
}
# The page allows no script, so it is inspected from a frame around it.
VIEWER = """<iframe src="page.html" width="1000" onload="
  const page = this.contentDocument;
  const drawn = [...page.images].filter(image => image.naturalWidth > 100).length;
  document.title = [drawn, page.body.scrollWidth <= 1000].join()"></iframe>"""


@pytest.fixture(scope="module", params=PAGES)
def page(request, tmp_path_factory):
    command, content, phrases = PAGES[request.param]
    folder, words = tmp_path_factory.mktemp("report"), shlex.split(command)
    (folder / words[2]).write_text(content, encoding="utf-8")
    cli(*words[:2], folder / words[2], *words[3:], "--report", folder / "page.html")
    return folder / "page.html", phrases


def test_it_is_whole_and_keeps_names_as_text(page):
    path, phrases = page
    soup = BeautifulSoup(path.read_bytes(), "html.parser")
    for phrase in [*phrases, "Beside exact inference", sp.__version__]:
        assert phrase in soup.get_text()
    assert not soup.select("#x, script, link, [href]")
    assert len(soup.select("img")) >= 3
    assert all(image["src"].startswith("data:") for image in soup.select("img"))
    assert str(path.parent) not in soup.get_text()


@pytest.mark.slow
def test_its_command_repeats_it(page, monkeypatch):
    path, _ = page
    first = path.read_bytes()
    monkeypatch.chdir(path.parent)
    path.unlink()
    cli(*shlex.split(BeautifulSoup(first, "html.parser").pre.get_text())[1:])
    assert path.read_bytes() == first


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the path")
@pytest.mark.slow
def test_chromium_draws_every_figure(page, tmp_path):
    path, _ = page
    path.with_name("viewer.html").write_text(VIEWER)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={tmp_path}",
        path.with_name("viewer.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    n_figures = path.read_text(encoding="utf-8").count("<img")
    assert BeautifulSoup(shown, "html.parser").title.get_text() == f"{n_figures},true"


def test_inputs_of_one_name_each_keep_their_checksum(tmp_path):
    (tmp_path / "a").mkdir()
    model, cases, report = tmp_path / "m.txt", tmp_path / "a" / "m.txt", tmp_path / "r.html"
    model.write_text("x ~ normal(0, 1); y ~ normal(x, 1)")
    cases.write_text("y\n1\n")
    cli("circuit", "infer", model, "--evidence", cases, "--report", report)
    for path in (model, cases):
        assert hashlib.sha256(path.read_bytes()).hexdigest() in report.read_text()
