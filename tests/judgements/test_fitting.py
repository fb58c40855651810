import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_shared
from scipy.optimize import least_squares
from scipy.special import expit, logit

import synaprior as sp
from synaprior.examples.judgements import simulated_study
from synaprior.judgements.catalogue import ACCOUNTS

STUDY = simulated_study(12)
TRUTH = STUDY.groupby("participant", sort=False)["retention"].first()
pytestmark = pytest.mark.filterwarnings("ignore::synaprior.SynapriorWarning")


def grether(table, prior_weight, likelihood_weight=1):
    ratio = np.log(table.likelihood_h1 / table.likelihood_h2)
    return expit(prior_weight * logit(table.prior) + likelihood_weight * ratio)


def test_rival_fits_match_scipy_and_numpy():
    own = STUDY[STUDY.participant == "simulated 1"]
    own = own[own.response % 1 > 0]  # An answer at an end is censored.
    best = least_squares(lambda w: grether(own, *w) - own.response, [1, 1]).x
    np.testing.assert_allclose(sp.fit_judgements(own, "grether").values[0, :2], best, atol=1e-3)
    design = np.column_stack([np.ones(len(own)), own.prior, own.likelihood_h1, own.likelihood_h2])
    best = np.linalg.lstsq(design, own.response)[0]
    np.testing.assert_allclose(sp.fit_judgements(own, "additive").values[0, :4], best, atol=1e-4)


def test_the_decay_account_is_an_observer_with_decayed_weights():
    fit = sp.fit_judgements(STUDY.assign(response=grether(STUDY, 0.8**3)), "decay", by="pooled")
    assert fit.parameters["retention"].item() == pytest.approx(0.8**3, abs=1e-4)
    cab = sp.learn_observer({"b": 0.15, "g": 0.85}, {"b": {"seen": 0.8}, "g": {"seen": 0.2}})
    row = pd.DataFrame({"prior": [0.15], "likelihood_h1": 0.8, "likelihood_h2": 0.2})
    assert fit.predict(row)[0] == pytest.approx(
        cab.decayed(0.2, 3).posterior("seen").at[0, "b"], 1e-4
    )


def test_a_delay_column_gives_a_rate():
    delay = np.resize([0, 10, 60, 200], len(STUDY))
    table = STUDY.assign(delay=delay, response=grether(STUDY, 0.98**delay))
    np.testing.assert_allclose(
        sp.fit_judgements(table, "decay").parameters["rate"], 0.02, atol=1e-4
    )


@pytest.mark.slow
def test_intervals_cover_the_truth_for_any_number_of_workers():
    fit = sp.fit_judgements(STUDY, "decay")
    one, two = (fit.bootstrap(10, rng=0, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert ((one.low <= TRUTH.to_numpy()) & (TRUTH.to_numpy() <= one.high)).mean() >= 0.75
    assert 0.02 < (one.high - one.low).mean() < 0.25


def test_the_neural_account_finds_people_who_follow_one_rule():
    follower = STUDY.participant == "simulated 2"
    table = STUDY.assign(response=STUDY.response.mask(follower, STUDY.prior * STUDY.likelihood_h1))
    fit = sp.fit_judgements(table, rng=0)
    new = pd.DataFrame(
        {"participant": "simulated 2", "prior": 0.4, "likelihood_h1": 0.5, "likelihood_h2": 0.25},
        ["new"],
    )
    assert fit.predict(new)["new"] == pytest.approx(0.2, abs=0.005)
    with pytest.raises(sp.InputError, match="'nobody' was not in the fit"):
        fit.predict(new.assign(participant="nobody"))


def test_unidentified_parameters_get_no_number():
    with pytest.warns(sp.SynapriorWarning, match="retention for anyone, as every prior is 0.5"):
        fit = sp.fit_judgements(STUDY[STUDY.prior == 0.5], "decay")
    assert fit.parameters["retention"].isna().all()
    assert fit.bootstrap(5)["low"].isna().all()
    with pytest.warns(sp.SynapriorWarning, match="could not identify"):
        assert fit.predict(STUDY).isna().tolist() == (STUDY.prior != 0.5).tolist()


@pytest.mark.parametrize("account", ACCOUNTS)
def test_awkward_rows_are_fitted_and_counted(account, tmp_path):
    edges = pd.DataFrame(
        [[0, 0.5, 0.5, 0], [1, 0.2, 0.9, 1], [0.3, 0, 0.4, 0], [0.3, 0.4, 0, 1], [0.5, 1, 1, None]],
        columns=["prior", "likelihood_h1", "likelihood_h2", "response"],
    )
    table = pd.concat(
        [STUDY, edges.assign(participant="edge"), edges[2:3].assign(participant="one")]
    )
    with pytest.warns(sp.SynapriorWarning, match="1 blank answers"):
        fit = sp.fit_judgements(table, account)
    assert fit.predict(table).between(0, 1).all()
    assert np.isfinite(fit.bic)
    sp.save(fit, tmp_path / "fit")
    pd.testing.assert_series_equal(sp.load(tmp_path / "fit").predict(table), fit.predict(table))


def test_percentages_and_the_users_own_names():
    theirs = STUDY.assign(prior=100 * STUDY.prior, response=100 * STUDY.response)
    theirs = theirs.rename(columns={"response": "Answer", "participant": "id"})
    names, scales = {"response": "answer", "participant": "id"}, {"prior": 100, "response": 100}
    with pytest.raises(sp.InputError, match="--scale prior=100 --scale response=100"):
        sp.fit_judgements(theirs, "decay", columns=names)
    fit = sp.fit_judgements(theirs, "decay", columns=names, scales=scales)
    np.testing.assert_allclose(
        fit.predict(theirs), sp.fit_judgements(STUDY, "decay").predict(STUDY), 1e-5
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"response": 55}, "row 3: 55 is above 1"),
        ({"prior": -0.1}, "row 3: -0.1 is outside"),
        ({"likelihood_h1": 0, "likelihood_h2": 0}, "impossible under both"),
        ({"prior": np.nan}, "row 3 is blank"),
    ],
)
def test_bad_rows_are_named(cells, message):
    table = STUDY.copy()
    table.loc[2, list(cells)] = list(cells.values())
    with pytest.raises(sp.InputError, match=message):
        sp.fit_judgements(table, "bayes")


def test_comparison_finds_the_true_account_and_its_twin():
    own = sp.Account("mine", lambda trials, w: grether(trials, w), {"w": (1, 0, 1)})
    scores = sp.compare_accounts(STUDY, ["bayes", "decay", own])
    assert scores.loc["bayes", "verdict"] == "worse"
    assert "cannot be told apart" in scores["verdict"].iloc[1]
    assert scores.loc["decay", "rmse"] == pytest.approx(0.08, abs=0.01)


def test_held_out_answers_cannot_leak():
    noise = STUDY.assign(response=np.random.default_rng(0).random(len(STUDY)))
    repeated = pd.concat([noise] * 4)  # Any leak of a repeat would beat the noise.
    assert sp.compare_accounts(repeated, ["neural"], folds=2, n_jobs=1)["rmse"].min() > 0.28


def test_recovery_and_simulation():
    design = STUDY.drop(columns="response")
    found = sp.recover_parameters(design, "decay", noise=0.05)
    assert found["true"].corr(found["recovered"]) > 0.98
    assert np.diag(sp.recover_accounts(STUDY, ["bayes", "additive"], noise=0.03)).min() > 0.9
    fit = sp.fit_judgements(STUDY, "decay")
    assert (fit.simulate(rng=0).response - fit.trials.predicted).std() == pytest.approx(
        0.075, abs=0.01
    )


@needs_shared
@pytest.mark.slow
def test_real_people():
    peers = {"grether": 0.18, "additive": 0.134}  # Each person by least squares.
    table = pd.read_csv(SHARED / "judgements/kong2024.csv")
    rmse = sp.compare_accounts(table, list(peers), n_jobs=1)["rmse"]
    assert rmse.to_dict() == pytest.approx(peers, abs=0.005)


def test_a_misspelt_optional_column_is_not_ignored_in_silence():
    with pytest.warns(sp.SynapriorWarning, match="'dealy' is ignored; if it is the delay"):
        sp.fit_judgements(STUDY.assign(dealy=1), "bayes")
