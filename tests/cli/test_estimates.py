"""Estimates from files to figures: ``observer fit --model``, and ``plot.estimates``."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from scipy import stats

import synaprior as sp

pytestmark = pytest.mark.filterwarnings("ignore::synaprior.SynapriorWarning")
MODEL = "eye = free(2, 0.5, 10); place ~ normal(0, 4); seen ~ normal(place, eye)"


def pointing(n_people=2, n_trials=150):
    """An observer with ``eye`` 3 gives what it sees a weight of 0.64."""
    rng, who = np.random.default_rng(0), np.arange(n_people).repeat(n_trials)
    place = rng.choice([-6.0, 0.0, 6.0], len(who))
    response = rng.normal(0.64 * rng.normal(place, 3), 1)
    return pd.DataFrame({"participant": who, "place": place, "response": response})


def dots_and_line(ax):
    ((dots, _, (bars,)),) = ax.containers
    (line,) = (own for own in ax.lines if own.get_linestyle() == "-")
    return dots.get_xydata(), np.ptp(bars.get_segments(), axis=1)[:, 1] / 2, line.get_xydata()


def test_the_figure_shows_bias_and_spread_beside_their_closed_forms():
    table = pointing(n_trials=300)
    account = sp.circuit_account("mean", MODEL, "place", {"lapse": (0, 0, 0)}, sensed="seen")
    fit = sp.fit_judgements(table, account.control)
    bias, spread, _ = sp.plot.judgements(fit, participant=1).figure.axes
    errors = table.query("participant == 1").eval("response - place").groupby(table["place"])
    eye, noise = fit.parameters.loc[1, ["eye", "noise_sd"]]
    weight = 16 / (16 + eye**2)
    dots, bars, line = dots_and_line(bias)
    np.testing.assert_allclose([dots[:, 1], bars], [errors.mean(), errors.sem()])
    np.testing.assert_allclose(line[:, 1], (weight - 1) * np.array([-6, 0, 6]), atol=0.12)
    dots, _, line = dots_and_line(spread)
    np.testing.assert_allclose(dots[:, 1], errors.std())
    np.testing.assert_allclose(line[:, 1], np.hypot(weight * eye, noise), rtol=0.05)
    for options in ({"against": "size"}, {"split": "block"}, {"participant": 7}):
        with pytest.raises(sp.InputError, match=f"'{next(iter(options.values()))}'"):
            sp.plot.estimates(fit, **options)


def test_errors_in_angles_are_wrapped():
    text = "k = free(8, 1, 60); hue ~ von_mises(0, 0.01); seen ~ von_mises(hue, k)"
    hue = np.tile([-3.0, 3.0], 100)
    table = pd.DataFrame({"hue": hue, "response": np.random.default_rng(0).vonmises(hue, 10)})
    account = sp.circuit_account("hue", text, "hue", sensed="seen").control
    fit = sp.fit_judgements(table, account, by="pooled")
    assert fit.parameters["rmse"].item() == pytest.approx(10**-0.5, rel=0.15)
    dots, _, line = dots_and_line(sp.plot.estimates(fit))
    assert np.abs([dots[:, 1], line[:, 1]]).max() < 0.1


def test_choices_are_drawn_as_shares_even_with_no_simulator():
    def chance(trials, gain):
        return stats.norm.cdf(gain * trials["place"])

    def logs(trials, gain):
        return stats.bernoulli.logpmf(trials.response, chance(trials, gain))

    table = pointing().assign(response=lambda t: 1.0 * (t["response"] > 0))
    account = sp.Account(
        "probit", chance, {"gain": (0.1, 0, 1)}, reads="place", log_likelihood=logs
    )
    fit = sp.fit_judgements(table, account, by="pooled")
    dots, _, line = dots_and_line(sp.plot.estimates(fit))
    shares = table.groupby(["participant", "place"])["response"].mean().groupby("place").mean()
    np.testing.assert_allclose(dots[:, 1], shares)
    np.testing.assert_allclose(line[:, 1], stats.norm.cdf(fit.values.item() * shares.index))


@pytest.fixture
def command(tmp_path):
    table = pointing().rename(columns={"place": "Target"}).assign(asked="place")
    table.to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "sight.txt").write_text(MODEL)
    return "observer", "fit", tmp_path / "trials.csv", "--model", tmp_path / "sight.txt"


@pytest.mark.slow
def test_one_command_makes_a_report_and_fits_that_load(command, tmp_path):
    options = "--query asked --sensed seen --column place=Target --folds 2 -j 1"
    options += " --estimate mean --estimate sample"
    cli(*command, *options.split(), "--report", tmp_path / "a.html", "-o", tmp_path / "fits")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("sight.txt", "Each person", "sight_sample_formula"))
    fit = sp.load(tmp_path / "fits/sight_mean.npz")
    sums = pointing().eval("xy = place*response \n xx = place**2").groupby("participant").sum()
    weights = 16 / (16 + fit.parameters["eye"] ** 2)
    np.testing.assert_allclose(weights, sums["xy"] / sums["xx"], atol=0.02)
    written = pd.read_csv(tmp_path / "fits/trials.csv").query("account == 'sight_mean'")
    found = fit.log_likelihood(pd.read_csv(tmp_path / "trials.csv"))
    np.testing.assert_allclose(found, written["log_likelihood"], atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sensed seen", "--query NAME"),
        ("--query place --sensed sen", "sight.txt: "),
        ("--query place --sensed seen", "no such column"),
        ("--query place --sensed seen --column place=Tagret", "'Tagret' is not in the table"),
    ],
)
def test_mistakes_are_named(command, options, message):
    assert message in cli(*command, *options.split(), code=2).stderr
