"""Accounts that bring their own likelihood, against closed forms and SciPy's optimiser."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import synaprior as sp

pytestmark = pytest.mark.filterwarnings("ignore:.*(how people differ|at a bound)")
LINE = {"slope": (1, 0, 2), "shift": (0, -np.inf, np.inf), "noise_sd": (20, 1, 1000)}
RACE = {"drift": (0, -3, 3), "speed": (-1, -3, 1), "sd": (1, 0.1, 2), "delay": (0, 0, 0.5)}


def mean(trials, slope, shift, noise_sd):
    return slope * trials["length"] + shift


def line_logs(trials, **values):
    z = (trials.response - mean(trials, **values)) / values["noise_sd"]
    return -(z**2) / 2 - np.log(values["noise_sd"] * np.sqrt(2 * np.pi))


def line_draws(trials, rng, **values):
    return rng.normal(mean(trials, **values), values["noise_sd"])


def line(name="line", **changed):
    hooks = {"log_likelihood": line_logs, "simulate": line_draws}
    return sp.Account(name, mean, LINE | changed, reads="length", **hooks)


def reproductions(n_people=6, n_trials=80, noise=lambda rng, n: rng.normal(size=n), seed=0):
    """In milliseconds, far from the starting values."""
    rng = np.random.default_rng(seed)
    true = pd.DataFrame(rng.normal([0.6, 300, 4.4], [0.1, 60, 0.2], (n_people, 3)), columns=[*LINE])
    true["noise_sd"] = np.exp(true["noise_sd"])
    who = np.arange(n_people).repeat(n_trials)
    slope, shift, sd = true.to_numpy()[who].T
    length = rng.uniform(400, 1200, len(who))
    response = slope * length + shift + sd * noise(rng, len(who))
    return pd.DataFrame({"participant": who, "length": length, "response": response}), true


def peer(logs, table, parameters):
    def cost(values):
        return -logs(table, **dict(zip(parameters, values, strict=True))).sum()

    start, *bounds = np.transpose(list(parameters.values()))
    return optimize.minimize(cost, start, bounds=optimize.Bounds(*bounds))


def race_logs(trials, drift, speed, sd, delay):
    """Two lognormal runners. The winner is chosen, and the loser has not yet finished."""
    lead = drift * trials["contrast"] * (2 * trials.response - 1)
    time = np.log(trials["rt"] - delay)
    return (
        stats.norm.logpdf(time, speed - lead, sd) - time + stats.norm.logsf(time, speed + lead, sd)
    )


def race_draws(trials, rng, drift, speed, sd, delay):
    times = rng.lognormal(speed + np.outer([1, -1], drift * trials["contrast"]), sd)
    return {"response": times.argmin(axis=0), "rt": delay + times.min(axis=0)}


def race():
    hooks = {"log_likelihood": race_logs, "simulate": race_draws}
    return sp.Account("race", parameters=RACE, reads=["contrast", "rt"], **hooks)


@pytest.mark.parametrize(
    "noise",
    [lambda rng, n: rng.standard_t(3, n), lambda rng, n: rng.uniform(-1, 1, n)],
    ids=["heavy tails", "no tails"],
)
def test_a_line_reaches_least_squares_from_afar_in_few_evaluations(noise):
    table, calls = reproductions(noise=noise)[0], []

    def counted(trials, **values):
        calls.append(len(trials.unit))
        return line_logs(trials, **values)

    fit = sp.fit_judgements(table, replace(line(), log_likelihood=counted), pooling=False)
    n_peers = 0
    for who, own in table.groupby("participant"):
        best = stats.linregress(own["length"], own["response"])
        sd = (own["response"] - best.slope * own["length"] - best.intercept).std(ddof=0)
        n_peers += len(own) * peer(line_logs, own, LINE).nfev
        found = fit.parameters.loc[who]
        assert found["log_likelihood"] == pytest.approx(
            len(own) * (-0.5 - np.log(sd * np.sqrt(2 * np.pi))), abs=0.01
        )
        assert found["rmse"] == pytest.approx(sd, rel=1e-3)
    assert sum(calls) < n_peers
    assert fit.predict(table.drop(columns="response")).equals(fit.trials["predicted"])
    assert fit.log_likelihood(table).equals(fit.trials["log_likelihood"])


def test_choices_with_times_reach_the_optimum_past_impossible_values():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"contrast": rng.uniform(-1, 1, 400)})
    table = table.assign(**race_draws(table, rng, 0.6, -0.7, 0.5, 0.25))
    fit = sp.fit_judgements(table, race(), by="pooled")
    best = peer(race_logs, table, RACE | {"delay": (0, 0, table["rt"].min() - 1e-6)})
    assert fit.parameters["log_likelihood"].item() == pytest.approx(-best.fun, abs=0.01)
    again = fit.simulate(rng=0)
    assert not again["rt"].equals(table["rt"])
    assert stats.ks_2samp(again["rt"], table["rt"]).pvalue > 0.01
    assert fit.log_likelihood(table.head(1).assign(rt=0.01)).item() == -np.inf
    with pytest.raises(sp.InputError, match="row 3: account 'race' gives the response"):
        sp.fit_judgements(
            table.assign(rt=table["rt"].mask(table.index == 2, -1)), race(), by="pooled"
        )


@pytest.mark.parametrize("pooling", [True, False])
def test_intervals_cover_the_truth(pooling):
    table, true = reproductions(150)
    found = sp.fit_judgements(table, line(), pooling=pooling).intervals()
    covers = found["low"].le(true.to_numpy().ravel()) & found["high"].ge(true.to_numpy().ravel())
    assert covers.groupby(found["parameter"]).mean().between(0.9, 0.985).all()


def test_a_comparison_holds_out_the_users_folds_and_finds_the_regression_to_the_mean():
    table = reproductions()[0].assign(fold=lambda t: t.index % 2)
    accounts = [line(), line("unbiased", slope=(1, 1, 1))]
    scores = sp.compare_accounts(table, accounts, columns={"problem": "fold"}, pooling=False)
    assert scores["verdict"].to_dict() == {"line": "best", "unbiased": "worse"}
    assert scores["parameters"].to_numpy() == pytest.approx([3, 2], abs=0.01)
    with pytest.warns(UserWarning, match="'problm' is not read"):
        sp.fit_judgements(table.head(160), line(), columns={"problm": "fold"})
    halves = [own for _, own in table.groupby("fold")]
    fits = [sp.fit_judgements(half, line(), pooling=False) for half in halves]
    misses = pd.concat(
        f.predict(h) - h["response"] for f, h in zip(fits, halves[::-1], strict=True)
    )
    rmse = np.sqrt((misses**2).groupby(table["participant"]).mean()).mean()
    assert scores["rmse"]["line"] == pytest.approx(rmse, rel=1e-4)


def test_a_fixed_parameter_is_reported_and_an_idle_one_is_not():
    table = reproductions(3)[0]
    fit = sp.fit_judgements(table, line(slope=(0.6, 0.6, 0.6)))
    assert not any("slope" in note for note in fit.notes)
    assert (fit.parameters["slope"] == 0.6).all()
    with pytest.warns(UserWarning, match="cannot identify slope"):
        fit = sp.fit_judgements(table.assign(length=0.0), line())
    with pytest.warns(UserWarning, match="are blank"):
        found = fit.predict(pd.DataFrame({"participant": 0, "length": [0, 500]}))
    assert found.isna().tolist() == [False, True]


def test_groups_resamples_and_new_noise():
    table = reproductions(12)[0].assign(group=lambda t: t["participant"] % 2)
    table["response"] += 0.5 * table["length"] * table["group"]
    found = sp.compare_groups(table, line(), group="group").set_index("parameter")
    assert found["low"]["slope"] < -0.5 < found["high"]["slope"] < 0 < found["p"]["shift"] - 0.05
    fit = sp.fit_judgements(table.head(240), line())
    assert (fit.bootstrap(3, rng=0)["high"] >= fit.intervals()["high"]).all()
    misses = fit.simulate(noise=5, rng=0)["response"] - fit.trials["predicted"]
    assert misses.std() == pytest.approx(5, rel=0.15)


def test_recovery_on_a_design_with_no_responses():
    design = reproductions(8)[0].drop(columns="response")
    free, fixed = line(shift=(0, -400, 400)), line("unbiased", slope=(1, 1, 1))
    found = sp.recover_parameters(design, free).groupby("parameter")
    assert all(own["true"].corr(own["recovered"]) > 0.9 for _, own in found)
    assert np.diag(sp.recover_accounts(design, [free, fixed])).min() >= 0.75


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: sp.compare_accounts(t, [line(), "bayes"]), "cannot be compared"),
        (lambda t: sp.fit_judgements(t, "bayes", response="estimate"), "gives a probability"),
        (lambda t: sp.fit_judgements(t, line(), response="normal"), "has its own likelihood"),
        (lambda t: sp.fit_judgements(t, line(), scales={"response": 100}), "the table's units"),
        (lambda t: sp.fit_judgements(t.drop(columns="length"), line()), "'length' is not in"),
        (lambda t: sp.fit_judgements(t, replace(line(), simulate=None)).simulate(), "simulate="),
        (lambda t: sp.fit_judgements(t, line()).simulate(noise=0), "noise_sd from 1 to 1000"),
        (
            lambda t: sp.fit_judgements(t, replace(line(), log_likelihood=lambda t, **_: 0.0)),
            "not their sum",
        ),
        (lambda t: sp.Account("empty"), "a formula or log_likelihood="),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sp.InputError, match=message):
        call(reproductions(2, 20)[0])
