import numpy as np
import observer_search
import pandas as pd
import pytest
from scipy import special, stats

import synaprior as sp
from synaprior.judgements.trials import Trials
from synaprior.studies.observing.solver import Solver

GAUSSIAN = "x ~ normal(1, spread); seen ~ normal(x, eye)"
CAUSAL = """
common ~ bernoulli(p)
light ~ normal(0, spread); other ~ normal(0, spread)
sound = common*light + (1 - common)*other
seen ~ normal(light, eye); heard ~ normal(sound, ear)
"""
PEOPLE = {"p": 0.6, "spread": 12, "eye": 2, "ear": 5, "noise_sd": 1.5}


def at(values, text, query, table, in_neurons=True, **options):
    """The account with these values and no lapses, its trials, and the values as it takes them."""
    fixed = {name: (own,) * 3 for name, own in ({"lapse": 0} | values).items()}
    account = sp.circuit_account("observer", text, query, fixed, **options).suited_to(table)
    trials = Trials.of(table, np.zeros(len(table), int), 1)
    return account if in_neurons else account.control, trials, account.limits()[:1]


def logs(*arguments, **options):
    account, trials, values = at(*arguments, **options)
    return account.checked_log_likelihoods(trials, values)[0]


def table_of(n=40, sd=3.0, **columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.uniform(*ends, n) for name, ends in columns.items()})
    return table.assign(response=table.iloc[:, 0] + rng.normal(0, sd, n))


@pytest.mark.parametrize("in_neurons", [True, False])
@pytest.mark.parametrize("noise", [0.02, 1.0])
@pytest.mark.parametrize(
    ("report", "n"), [("mean", np.inf), ("mode", np.inf), ("sample", 1), ("sample", 4)]
)
def test_a_gaussian_observer_has_its_closed_form(report, n, noise, in_neurons):
    table, weight = table_of(sd=1.5, x=(-8, 12)), 25 / 29
    values = {"spread": 5, "eye": 2, "noise_sd": noise} | ({"n_samples": n} if 1 < n < 9 else {})
    options = {"sensed": ["seen"], "report": report, "world": "seen ~ normal(1.1*x, 3)"}
    sd = np.sqrt(weight**2 * 9 + 4 * weight / n + noise**2)
    right = stats.norm.logpdf(table.response, 1 + weight * (1.1 * table.x - 1), sd)
    np.testing.assert_allclose(
        logs(values, GAUSSIAN, "x", table, in_neurons, **options), right, atol=1e-3
    )


@pytest.mark.parametrize("in_neurons", [True, False])
@pytest.mark.parametrize("report", ["mean", "mode", "sample"])
def test_a_von_mises_observer_has_its_closed_form(report, in_neurons):
    table, m = table_of(sd=0.4, x=(-np.pi, np.pi)), np.linspace(-np.pi, np.pi, 721)[1:]
    pull = 2 * np.exp(3j) + 8 * np.exp(1j * m)
    if report == "sample":
        motor = 100 * np.exp(1j * table.response.to_numpy()[:, None])
        given = special.i0(abs(pull + motor)) / (
            2 * np.pi * special.i0(abs(pull)) * special.i0(100)
        )
    else:
        given = stats.vonmises.pdf(table.response.to_numpy()[:, None] - np.angle(pull), 100)
    right = np.log(
        (stats.vonmises.pdf(m - table[["x"]].to_numpy(), 8) * given).mean(axis=1) * 2 * np.pi
    )
    text, options = (
        "x ~ von_mises(3, 2); seen ~ von_mises(x, kappa)",
        {"sensed": "seen", "report": report},
    )
    found = logs({"kappa": 8, "noise_sd": 0.1}, text, "x", table, in_neurons, **options)
    np.testing.assert_allclose(found, right, atol=1e-3)


def causal_inference(seen, heard, p=0.6, prior=144, eye=4, ear=25):
    """Körding et al. 2007: the chance of one cause, and the sound's mean."""
    pairs = np.stack(np.broadcast_arrays(seen, heard), axis=-1)
    one, two = (
        stats.multivariate_normal.pdf(pairs, cov=[[eye + prior, k], [k, ear + prior]])
        for k in (prior, 0)
    )
    common = p * one / (p * one + (1 - p) * two)
    fused = (seen / eye + heard / ear) / (1 / eye + 1 / ear + 1 / prior)
    return common, common * fused + (1 - common) * heard * prior / (prior + ear)


@pytest.mark.parametrize("in_neurons", [True, False])
def test_one_observer_answers_several_tasks(in_neurons):
    table = table_of(24, sound=(-15, 15), light=(-15, 15)).assign(
        task=["sound", "sound", "common"] * 8
    )
    table.loc[table.task == "common", "response"] = [0, 1] * 4
    table.loc[1::6, "light"] = np.nan
    z = np.linspace(-7, 7, 201)
    masses, right = np.outer(*[stats.norm.pdf(z) * (z[1] - z[0])] * 2), []
    for sound, light, response, task in table.itertuples(index=False):
        common, mean = causal_inference(np.nan_to_num(light) + 2 * z[:, None], sound + 5 * z)
        mean = (sound + 5 * z) * 144 / 169 if np.isnan(light) else mean
        chances = (
            stats.norm.pdf(response, mean, 1.5) if task == "sound" else abs(1 - response - common)
        )
        right.append(np.log((masses * chances).sum()))
    found = logs(PEOPLE, CAUSAL, "task", table, in_neurons, sensed=["seen", "heard"])
    np.testing.assert_allclose(found, right, atol=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "x ~ uniform(0.4, 1); seen ~ lognormal(log(x), 0.12)",
        "x ~ gamma(20, 30); seen ~ normal(x, 0.15*x)",
        "k ~ bernoulli(0.3); x ~ laplace(0.6, table(k, 0.5, 0.1)); seen ~ student_t(3, x, 0.1)",
        "x ~ lognormal(-0.4, 0.3); seen ~ poisson(30*x)",
    ],
)
def test_other_observers_agree_with_exact(text):
    model, table = sp.parse_equations(text), table_of(8, 0.05, x=(0.5, 0.9))
    sensor = model.equations[-1]
    grid = np.arange(70.0) if sensor.is_discrete else 0.7 + 0.2 * np.sinh(np.linspace(-1.9, 4, 150))
    grid = 0.7 + 0.1 * np.sinh(np.linspace(-7, 7, 400)) if "student" in text else grid
    means = sp.exact(model, pd.DataFrame({"seen": grid})).mean["x"].to_numpy()
    arguments = sensor.arguments_at({"x": table[["x"]].to_numpy()})
    masses = np.exp(sensor.log_density(grid, *arguments)) * np.gradient(grid)
    chances = stats.norm.pdf(table[["response"]].to_numpy(), means, 0.05)
    right = np.log((masses * chances).sum(axis=1) / masses.sum(axis=1))
    np.testing.assert_allclose(
        logs({"noise_sd": 0.05}, text, "x", table, sensed=["seen"]), right, atol=1e-3
    )


@pytest.mark.parametrize("seed", range(2))
def test_random_observers_are_right_or_noted(seed):
    verdict = observer_search.judge(seed)
    assert verdict["gap"] < (0.2 if verdict["noted"] else 2e-3), verdict


def test_the_check_refines_a_grid_that_is_at_its_fewest_cells():
    """Far beyond a uniform prior, the mode is its edge, which no cell is quite on."""
    table = pd.DataFrame({"x": [3.2], "response": 1.3})
    given = {"noise_sd": 0.15}, "x ~ uniform(0, 1); seen ~ normal(x, 0.4)", "x", table
    account, trials, values = at(*given, sensed="seen", report="mode")
    found, error = account.checked_log_likelihoods(trials, values)
    assert abs(found - stats.norm.logpdf(1.3, 1, 0.15)) < error < 0.03


def test_retention_raises_the_prior_to_a_power():
    table, options = table_of(x=(-8, 12)), {"sensed": ["seen"]}
    decayed = logs(
        {"spread": 3, "eye": 2, "noise_sd": 1, "retention": 0.25}, GAUSSIAN, "x", table, **options
    )
    np.testing.assert_allclose(
        decayed,
        logs({"spread": 6, "eye": 2, "noise_sd": 1}, GAUSSIAN, "x", table, **options),
        atol=1e-4,
    )


@pytest.mark.parametrize("prior", ["von_mises(0, 0)", "normal(0, 2)"])
def test_a_poisson_number_of_spikes_is_decoded_as_in_a_simulation(prior):
    is_angle, rng, n = "von" in prior, np.random.default_rng(0), 100_000
    text = f"x ~ {prior}; seen ~ {'von_mises(x, 3)' if is_angle else 'normal(x, 0.6)'}"
    text += "; items ~~ flat; n_spikes = gain/items"
    table = pd.DataFrame({"seen": 0.0, "items": 3.0, "response": [0, 0.3, -0.6, 1.2, 2.5]})
    found = logs({"gain": 7.5, "noise_sd": 0.2}, text, "x", table, given=["seen"], report="sample")
    counts = rng.poisson(2.5, n)
    if is_angle:
        sums = (np.exp(1j * rng.vonmises(0, 3, (n, 14))) * (np.arange(14) < counts[:, None])).sum(
            axis=1
        )
        reports = np.angle(sums[counts > 0])
        right = stats.vonmises.pdf(table[["response"]].to_numpy() - reports, 25).sum(axis=1) / n
        right += np.exp(-2.5) / (2 * np.pi)
    else:
        variances = np.where(counts, 1 / (1 / 4 + 1 / 0.36) / counts.clip(1), 4) + 0.04
        right = stats.norm.pdf(table[["response"]].to_numpy(), 0, variances**0.5).mean(axis=1)
    np.testing.assert_allclose(np.exp(found), right, rtol=0.04)


def test_simulated_responses_follow_the_likelihood():
    table = pd.DataFrame(
        {"sound": [8.0] * 4000, "light": 0.0, "response": np.linspace(-25, 35, 4000)}
    )
    account, trials, values = at(PEOPLE, CAUSAL, "sound", table, False, sensed=["seen", "heard"])
    drawn = account.simulated(trials, values, np.random.default_rng(0))
    shares = np.exp(account.answers(trials, values)[:, 0]).cumsum() * 60 / 3999
    assert stats.kstest(drawn, lambda x: np.interp(x, table.response, shares)).pvalue > 0.01
    assert account.predictions(trials, values)[0] == pytest.approx(drawn.mean(), abs=0.3)


def test_dead_cells_hold_no_estimate(monkeypatch):
    table, whole = table_of(x=(5, 12)), Solver.pools
    given = {"spread": 5, "eye": 2, "noise_sd": 1}, GAUSSIAN, "x", table
    monkeypatch.setattr(
        Solver, "pools", lambda *a: (whole(*a)[0]._replace(strength=0.0), whole(*a)[1])
    )
    (dead, trials, values), control = (
        at(*given, sensed=["seen"]),
        at(*given, False, sensed=["seen"])[0],
    )
    assert not dead.predictions(trials, values).any()
    assert control.predictions(trials, values).min() > 4


@pytest.mark.parametrize(
    ("text", "changes", "words"),
    [
        (GAUSSIAN, lambda t: t.assign(response=1000 * t.response), "same units"),
        (GAUSSIAN, lambda t: 1000 * t, "column 'x' holds about .* far outside"),
        (GAUSSIAN, lambda t: t.rename(columns={"x": "place"}), "true x, and the table has no such"),
        ("x ~ von_mises(0, spread); seen ~ von_mises(x, eye)", lambda t: 30 * t, "radians"),
        (GAUSSIAN + "; z ~ normal(seen, 1)", None, "'z' depends on 'seen'"),
        (GAUSSIAN.replace("eye", "eye*free(1)"), None, "a name of its own"),
        (GAUSSIAN.replace("1,", "lag(x),"), None, "without lag"),
        (GAUSSIAN + "; n_spikes = 3; n_samples = 2", None, "one count"),
    ],
)
def test_refusals(text, changes, words):
    table = (changes or pd.DataFrame.copy)(table_of(x=(2, 9)))
    with pytest.raises(sp.InputError, match=words):
        at({"spread": 5, "eye": 2}, text, "x", table, sensed=["seen"])
