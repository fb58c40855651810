"""How tables are read: later ones as the fitted one was, and choices that are written as words."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import synaprior as sp
from synaprior.examples.judgements import simulated_study
from synaprior.io.tables.judgements import read_judgements

pytestmark = pytest.mark.filterwarnings("ignore::synaprior.SynapriorWarning")
STIMULUS = ["prior", "likelihood_h1", "likelihood_h2"]
STUDY = simulated_study(3).round({"response": 2})
STUDY.loc[0, [*STIMULUS, "response"]] = 0.01
STUDY.loc[1, "prior"] = 0.005
PERCENT = STUDY.assign(**(100 * STUDY[[*STIMULUS, "response"]]).round(1))
LEARNERS = STUDY.assign(trial=STUDY.index, feedback=np.resize([1, 1, 0], len(STUDY)))
CHOICES = LEARNERS.assign(response=1.0 * (STUDY.response > 0.5))
IN_PERCENT = dict.fromkeys(["prior", "likelihood", "response"], 100)
each_method = pytest.mark.parametrize("response", ["normal", "rounded"])


@each_method
def test_a_lone_row_keeps_the_scale_of_the_study(response, tmp_path):
    fit = sp.fit_judgements(PERCENT, "additive", response=response, scales=IN_PERCENT)
    sp.save(fit, tmp_path / "fit")
    fit = sp.load(tmp_path / "fit")
    wanted = sp.fit_judgements(STUDY, "additive", response=response).trials
    for row in (0, 1):
        lone = PERCENT.loc[[row]]
        assert fit.predict(lone)[row] == pytest.approx(wanted.predicted[row], abs=1e-4)
        assert fit.log_likelihood(lone)[row] == pytest.approx(wanted.log_likelihood[row], abs=1e-2)


def test_responses_of_1_and_2_are_percentages():
    fit = sp.fit_judgements(PERCENT, "bayes", scales=IN_PERCENT)
    sd, row = fit.parameters["noise_sd"].iloc[0], PERCENT.loc[[0]]
    assert fit.log_likelihood(row).item() == pytest.approx(norm.logpdf(0.01, 0.01, sd))
    both = fit.log_likelihood(pd.concat([row, row.assign(response=2)]))
    np.testing.assert_allclose(both, norm.logpdf([0.01, 0.02], 0.01, sd))


@each_method
def test_densities_keep_the_scale_of_the_study(response):
    table = STUDY.assign(**1.5 * STUDY[STIMULUS[1:]])
    fit = sp.fit_judgements(table, "hit_rate", response=response, scales={"likelihood": "density"})
    assert fit.predict(table.loc[[2]]).item() == pytest.approx(0.3 / 0.9)
    with pytest.raises(sp.InputError, match="looks like a probability"):
        fit.predict(fit.trials.loc[[2]])


def test_a_table_on_the_other_scale_must_say_so():
    as_shares = dict.fromkeys(IN_PERCENT, 1)
    for fitted, own, later, other, message in (
        (STUDY, as_shares, PERCENT, IN_PERCENT, "is above 1"),
        (PERCENT, IN_PERCENT, STUDY, as_shares, "looks like a probability"),
    ):
        fit = sp.fit_judgements(fitted, "joint", scales=own)
        with pytest.raises(sp.InputError, match=f"response, row .*{message}"):
            fit.log_likelihood(fitted.assign(response=later.response))
        with pytest.raises(sp.InputError, match=f"prior, row .*{message}"):
            fit.predict(later)
        found = fit.predict(later, scales=other)
        np.testing.assert_allclose(found, STUDY.prior * STUDY.likelihood_h1)


def test_seconds_are_not_read_as_percentages():
    rng = np.random.default_rng(0)
    shown = rng.uniform(1, 1.8, 300)
    table = pd.DataFrame({"participant": 1, "shown": shown})
    table["response"] = rng.normal(0.6 * shown + 0.4 * 1.4, 0.05)

    def shrinking(unit):
        def formula(trials, w, centre):
            return (w * trials["shown"] + (1 - w) * centre) / unit

        limits = {"w": (0.5, 0, 1), "centre": (1.2, 0.2, 3)}
        return sp.Account("shrink", formula, limits, reads="shown")

    with pytest.raises(sp.InputError, match="response, row .* is above 1, and so no probability"):
        sp.fit_judgements(table, shrinking(1))
    with pytest.raises(sp.InputError, match="a prediction is a probability"):
        sp.fit_judgements(table.assign(shown=shown + 1), shrinking(0.1), scales={"response": 100})
    found = sp.fit_judgements(table, shrinking(3), scales={"response": 3}).parameters
    np.testing.assert_allclose(found[["w", "centre"]], [[0.6, 1.4]], atol=0.03)


def test_a_rating_scale_has_two_ends():
    ratings = STUDY.assign(response=1 + 6 * STUDY.response)
    fit = sp.fit_judgements(ratings, "grether", scales={"response": (1, 7)})
    np.testing.assert_allclose(fit.values, sp.fit_judgements(STUDY, "grether").values, atol=1e-6)


def test_rounded_reports_are_scored_as_they_were_fitted():
    fit = sp.fit_judgements(LEARNERS, "running_average", response="rounded")
    with pytest.raises(sp.InputError, match="'prior' is not in the table"):
        fit.log_likelihood(LEARNERS.drop(columns="prior"))
    with pytest.warns(sp.SynapriorWarning, match="nearest whole percentage"):
        fit.log_likelihood(LEARNERS.assign(response=0.123))
    np.testing.assert_allclose(fit.predict(LEARNERS[10:]), fit.predict(LEARNERS)[10:])
    fit = sp.fit_judgements(LEARNERS.drop(columns="prior"), "running_average", response="rounded")
    np.testing.assert_allclose(fit.log_likelihood(LEARNERS), fit.trials.log_likelihood)


def test_a_fit_without_delays_cannot_use_them():
    with pytest.raises(sp.InputError, match="'delay', and the fit had none"):
        sp.fit_judgements(STUDY, "decay").predict(STUDY.assign(delay=100))


def test_the_number_of_hypotheses_is_kept():
    two = CHOICES.drop(columns="prior").rename(columns={"participant": "batch2"})
    three = two.assign(likelihood_h3=0.3, feedback=two.feedback + 1, response=two.response + 2)
    for fitted, later in ((two, three), (three, two)):
        fit = sp.fit_judgements(fitted, "running_average", columns={"participant": "batch2"})
        assert fit.parameters["n_trials"].tolist() == [45] * 3
        with pytest.raises(sp.InputError, match="hypotheses, and the fit was to"):
            fit.predict(later)


def test_a_column_stays_numbers_or_labels():
    account = sp.Account("cued", lambda trials: 1.0 * (trials["cue"] == "left"), reads="cue")
    fit = sp.fit_judgements(STUDY.assign(cue="left"), account)
    with pytest.raises(sp.InputError, match="holds 'Left', and the fitted table had only left"):
        fit.predict(STUDY.assign(cue="Left"))
    declared = pd.concat([STUDY.assign(cue="left"), STUDY[:1].assign(cue="up", response=np.nan)])
    assert sp.fit_judgements(declared, account).predict(STUDY[:1].assign(cue="up")).item() == 0
    with pytest.raises(sp.InputError, match="'cue', row 1 holds 'left'"):
        sp.fit_judgements(STUDY.assign(cue=1), account).predict(STUDY.assign(cue="left"))


@each_method
def test_a_label_may_be_a_number_or_its_text(response):
    numbered = STUDY.assign(participant=STUDY.index // 45)
    mixed = [(int, str, float)[k % 3](each) for k, each in enumerate(numbered.participant)]
    fit = sp.fit_judgements(numbered.assign(participant=mixed), "grether", response=response)
    wanted = sp.fit_judgements(numbered, "grether", response=response)
    pd.testing.assert_frame_equal(fit.parameters, wanted.parameters)
    for kind in (str, float):
        later = numbered.astype({"participant": kind})
        np.testing.assert_allclose(fit.predict(later), wanted.trials.predicted)


def test_someone_with_no_answers_gets_no_values():
    table = STUDY.assign(response=STUDY.response.mask(STUDY.participant == "simulated 2"))
    with pytest.warns(sp.SynapriorWarning, match="no answers to fit for simulated 2"):
        fit = sp.fit_judgements(table, "best_rule", response="normal")
    assert fit.parameters.loc["simulated 2"].isna().all()
    alone = sp.fit_judgements(table, "grether", pooling=False)
    with pytest.warns(sp.SynapriorWarning, match="rows of simulated 2 are blank"):
        assert alone.predict(table).isna().equals(table.response.isna())
    shares = sp.recover_accounts(table, ["bayes", "prior_only"], response="normal")
    np.testing.assert_array_equal(shares, np.eye(2))
    with pytest.warns(sp.SynapriorWarning, match=r"\(1 of 91\).* leave open"):
        sp.compare_accounts(STUDY[:91], ["grether"], pooling=False, folds=2, n_jobs=1)


def test_bic_pays_for_each_weight_and_the_noise():
    fit = sp.fit_judgements(STUDY, "grether", pooling=False)
    paid = (fit.bic + 2 * fit.trials.log_likelihood.sum()) / np.log(45)
    assert round(paid / 3, 1) == 3


@pytest.mark.parametrize("suffix", ["", ".csv", ".xlsx"])
def test_true_and_false_are_choices(suffix, tmp_path):
    table = CHOICES.assign(response=CHOICES.response.mask(CHOICES.index == 3))[:20]
    words = {1: True, 0: False} if suffix == ".xlsx" else {1: "TRUE", 0: "FALSE"}
    rows = table.assign(response=table.response.map(words), feedback=table.feedback.map(words))
    if suffix:
        path = tmp_path / f"t{suffix}"
        (rows.to_csv if suffix == ".csv" else rows.to_excel)(path, index=False, na_rep="NA")
        rows = read_judgements(path, reads=["trial", "feedback"])
    found, wanted = (sp.fit_judgements(each, "running_average") for each in (rows, table))
    assert found.response == "choice"
    pd.testing.assert_frame_equal(found.parameters, wanted.parameters)


@pytest.mark.parametrize("column", ["response", "feedback"])
def test_other_words_must_be_recoded(column, tmp_path):
    rows = CHOICES.assign(**{column: np.resize(["left", "right"], len(CHOICES))})
    rows.to_csv(tmp_path / "t.csv", index=False)
    message = f"'{column}', row 1 .*recode 'left' and 'right' as 1 for h1 and 0 for h2"
    with pytest.raises(sp.InputError, match=message):
        sp.fit_judgements(rows, "running_average")
    with pytest.raises(sp.InputError, match=message):
        read_judgements(tmp_path / "t.csv", reads=["trial", "feedback"])


def test_a_warning_points_at_the_line_that_called_the_library():
    table = simulated_study(3).assign(conditon="a")
    table.loc[table.index[0], "response"] = np.nan
    with pytest.warns(sp.SynapriorWarning) as caught:
        sp.recover_parameters(table, "bayes")
        sp.compare_accounts(table, ["bayes", "joint"], folds=2)
    assert {"ignored", "left out"} == {
        words for each in caught for words in ("ignored", "left out") if words in str(each.message)
    }
    assert {each.filename for each in caught} == {__file__}
