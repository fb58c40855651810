"""The true account is kept, and intervals hold the true values: a slice of the benchmark."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import synaprior as sp

pytestmark = pytest.mark.filterwarnings("ignore::synaprior.SynapriorWarning")
BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/simulated_people.py"))
simulate, covered, weighed = (BENCHMARK[name] for name in ("simulate", "covered", "weighed"))


def six_problems(seed, n_people=60, prior=0.5):
    """People who follow Grether's rule, all with a noise sd of 0.15."""
    rng, person = np.random.default_rng(seed), np.arange(n_people).repeat(6)
    shown = [[9, 6, 1], [3, 6, 1], [3, 6, 4], [1, 6, 1], [7, 6, 4], [1, 9, 4]] * n_people
    table = pd.DataFrame(shown, columns=["prior", "likelihood_h1", "likelihood_h2"]) / 10
    meant = weighed(table, *rng.normal([prior, 0.7], 0.1, (n_people, 2))[person].T)
    return table.assign(participant=person, response=rng.normal(meant, 0.15).clip(0, 1))


@pytest.mark.slow
def test_the_neural_account_gets_no_freedom_that_the_true_one_lacks():
    scores = sp.compare_accounts(six_problems(0), ["neural", "grether"], folds=3, n_jobs=1)
    assert scores.at["grether", "verdict"] != "worse"
    assert scores.at["neural", "control"] == "pooled_formulas"
    assert scores["bic"].idxmin() == "grether"


@pytest.mark.parametrize("seed", range(2))
def test_six_trials_do_not_collapse_the_noise(seed):
    table = six_problems(seed)
    assert sp.fit_judgements(table, "grether").parameters["noise_sd"].between(0.1, 0.22).all()
    scores = sp.compare_accounts(table, ["grether", "bayes"], n_jobs=1)
    assert scores["verdict"].to_dict() == {"grether": "best", "bayes": "worse"}
    truth, said = norm(weighed(table, 0.5, 0.7), 0.15), table["response"]
    logs = np.select([said == 0, said == 1], [truth.logcdf(0), truth.logsf(1)], truth.logpdf(said))
    # The cost of not knowing the truth is small. A collapsed noise cost 5 nats an answer.
    assert 0 < logs.mean() - scores.at["grether", "log_likelihood"] < 0.1


def test_an_error_that_everyone_shares_is_no_evidence_against_an_account():
    """One held-out problem lies far from the rest, and the population's centre misses it."""
    table = simulate("additive", 6, 1045)[0]
    true = sp.compare_accounts(table, ["additive", "additive_normalised"]).loc["additive"]
    assert true["behind_best"] > 0.15
    assert true["verdict"] == "cannot be told apart from additive_normalised"


def test_a_guess_is_no_evidence_against_an_account():
    table = simulate("additive", 3, 0, n_people=30)[0]
    scores = sp.compare_accounts(table, ["additive", "prior_only"], pooling=False)
    assert scores.at["additive", "behind_best"] > scores.at["additive", "margin"]
    assert scores.at["additive", "verdict"] == "cannot be told apart from prior_only"


@pytest.mark.parametrize("n_trials", [6, 60])
def test_intervals_hold_the_true_values(n_trials):
    studies = (simulate("grether", n_trials, seed, n_people=20) for seed in range(10))
    shares = pd.DataFrame(covered(table, "grether", truth) for table, truth in studies).mean()
    assert shares.between(0.9, 0.995).all()


def test_pooling_does_not_shrink_a_difference_between_groups():
    first, second = (six_problems(k, 150, prior) for k, prior in enumerate([0.7, 0.4]))
    table = pd.concat(
        [first.assign(arm="a"), second.assign(arm="b", participant=lambda t: ~t.participant)]
    )
    found = sp.compare_groups(table, "grether", group="arm").set_index("parameter")
    assert found.at["prior", "low"] < 0.3 < found.at["prior", "high"]
    assert (found["high"] - found["low"] < 0.2).all()
    assert found.at["likelihood", "low"] < 0 < found.at["likelihood", "high"]


def test_a_fit_that_is_cut_short_says_so(monkeypatch):
    table = six_problems(0, 10)
    assert "still moving" not in str(sp.fit_judgements(table, "grether").notes)
    monkeypatch.setattr("synaprior.judgements.hierarchy._MOST_STEPS", 5)
    assert "grether: the fit was still moving" in str(sp.fit_judgements(table, "grether").notes)
