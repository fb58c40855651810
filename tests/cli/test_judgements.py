"""``observer fit`` under a response model: its reader, its figures and its report."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from scipy import stats
from scipy.special import expit, softmax

import synaprior as sp
from synaprior.examples.judgements import simulated_study
from synaprior.io.tables.judgements import read_judgements

pytestmark = pytest.mark.filterwarnings("ignore::synaprior.SynapriorWarning")
QUICK = ("--folds", 2, "-j", 1)


def learners(n_people=4, n_trials=40):
    rng, n = np.random.default_rng(0), n_people * n_trials
    first = rng.uniform(0.1, 0.9, n).round(2)
    return pd.DataFrame(
        {
            "participant": np.repeat([f"p{k}" for k in range(n_people)], n_trials),
            "trial": np.tile(np.arange(n_trials), n_people),
            "likelihood_h1": first,
            "likelihood_h2": (1 - first).round(2),
            "feedback": 1.0 * (rng.random(n) < 0.7),
            "response": 1.0 * (rng.random(n) < expit(4 * (first - 0.4))),
        }
    )


def three_hypotheses(n=90):
    rng = np.random.default_rng(0)
    priors, likelihoods = rng.dirichlet([3, 3, 3], n), rng.uniform(0.1, 0.9, (n, 3))
    posteriors = softmax(np.log(priors * likelihoods), axis=1)
    table = pd.DataFrame(
        np.hstack([priors, likelihoods]),
        columns=[f"{kind}_h{k}" for kind in ("prior", "likelihood") for k in (1, 2, 3)],
    )
    choices = [rng.choice([1, 2, 3], p=chances) for chances in posteriors]
    return table.assign(participant=np.arange(n) % 2, response=choices), posteriors


def scores(path, *options):
    printed = cli("observer", "fit", path, *options, *QUICK, "--format", "csv").stdout
    return pd.read_csv(io.StringIO(printed), index_col="account")


def test_a_learning_study_with_its_own_names_scores_as_in_python(tmp_path):
    table = learners()
    table.loc[3, "feedback"] = np.nan
    own = table.rename(columns={"trial": "Nr", "feedback": "truth"}).assign(comment="a, b")
    text = own.to_csv(index=False, sep=";", decimal=",", na_rep="-99")
    (tmp_path / "t.csv").write_text(text + "p0;;;;;space;thanks\n")
    options = "--column", "trial=Nr", "--column", "feedback=truth", "--missing", -99
    found = scores(tmp_path / "t.csv", "--account", "running_average", *options)
    expected = sp.compare_accounts(table, ["running_average"], folds=2, n_jobs=1)
    np.testing.assert_allclose(found["log_likelihood"], expected["log_likelihood"], rtol=1e-9)


def test_a_scale_is_asked_for_and_then_used(tmp_path):
    table, path = simulated_study(2), tmp_path / "t.csv"
    table.assign(response=1 + 6 * table.response).to_csv(path, index=False)
    assert "--scale response=100" in cli("observer", "fit", path, code=2).stderr
    found = scores(path, "--account", "grether", "--scale", "response=1:7")
    expected = sp.compare_accounts(table, ["grether"], folds=2)
    np.testing.assert_allclose(found["log_likelihood"], expected["log_likelihood"], rtol=1e-6)


def test_a_slip_in_the_feedback_is_placed(tmp_path):
    (tmp_path / "t.csv").write_text("likelihood_h1,likelihood_h2,response,feedback\n.2,.4,1,yes\n")
    with pytest.raises(sp.InputError, match=r"'feedback', row 1 \(line 2\) holds 'yes'"):
        read_judgements(tmp_path / "t.csv", reads=["feedback"])


@pytest.mark.slow
def test_three_hypotheses_get_the_accounts_that_suit_them(tmp_path):
    table, posteriors = three_hypotheses()
    table.assign(likelihood_h4=None).to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    rows = read_judgements(tmp_path / "t.csv", reads=["prior", "likelihood_h1", "likelihood_h2"])
    fit = sp.fit_judgements(rows, "bayes", response="choice")
    np.testing.assert_allclose(fit.trials["bayes"], posteriors[:, 0])
    shares = next(line for line in sp.plot.judgements(fit).lines if line.get_label() == "people")
    expected = (table["response"] == 1).groupby((10 * posteriors[:, 0]).round()).mean()
    np.testing.assert_allclose(shares.get_ydata(), expected)
    assert {"decay", "grether"} <= set(scores(tmp_path / "t.csv", "--response", "choice").index)


@pytest.mark.slow
def test_groups_recovery_and_the_report(tmp_path):
    table = simulated_study(6)
    table["arm"] = np.where(pd.factorize(table["participant"])[0] < 3, "01", "<b>")
    table.to_csv(tmp_path / "t.csv", index=False)
    options = "--account", "grether", "--account", "bayes", "--no-pooling", "--recover"
    outputs = "-o", tmp_path, "--report", tmp_path / "r.html"
    scores(tmp_path / "t.csv", *options, "--groups", "arm", *outputs)
    weights = sp.load(tmp_path / "grether.npz").parameters["prior"]
    contrast = pd.read_csv(tmp_path / "groups.csv", dtype={"first": str}).iloc[0]
    assert (contrast["first"], contrast["parameter"]) == ("01", "prior")
    welch = stats.ttest_ind(weights[:3], weights[3:], equal_var=False)
    assert contrast["p"] == pytest.approx(welch.pvalue, rel=1e-4)
    page = (tmp_path / "r.html").read_text()
    for words in ("Each person", "&lt;b&gt;", "Recovery of parameters", "Recovery of accounts"):
        assert words in page
    assert len(pd.read_csv(tmp_path / "intervals.csv")) == 6 * 2


def test_a_learner_is_drawn_over_their_trials():
    table = learners()
    fit = sp.fit_judgements(table, "running_average")
    ax = sp.plot.judgements(fit, participant="p1")
    answers = table.query("participant == 'p1'")["response"].to_numpy()
    assert ax.get_xlabel() == "trial"
    ax.figure.draw_without_rendering()
    key = ax.get_legend().get_window_extent()
    assert ax.bbox.x1 <= key.x0 < key.x1 <= ax.figure.bbox.x1  # It hides no data, and is not cut.
    np.testing.assert_allclose(ax.lines[0].get_ydata(), answers.reshape(-1, 5).mean(axis=1))
    with pytest.raises(sp.InputError, match="participant 'p9' is not in the fit"):
        sp.plot.judgements(fit, participant="p9")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--scale response=7:1", "give its top"),
        ("--response choice --recover 0.3 -o out", "give --recover alone"),
        ("--account forgetting --groups arm --format csv", "give --output too"),
        ("--account forgetting --groups arm", "column 'arm' is not in the table"),
        ("--account forgeting", "forgetting"),
        ("--account grether --pooling", "column 'prior' is not in the table"),
    ],
)
def test_refusals(tmp_path, options, message):
    learners().to_csv(tmp_path / "t.csv", index=False)
    assert message in cli("observer", "fit", tmp_path / "t.csv", *options.split(), code=2).stderr
