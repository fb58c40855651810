"""Whether an observer's integration error is ever worse than it says, beside plain sums in SciPy.

python benchmarks/observer_search.py [COUNT]
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import synaprior as sp
from synaprior.judgements.trials import Trials

NOTED, N_TRIALS = 1e-3, 6  # A fit notes any larger error.
Z = np.linspace(-5, 5, 401)
MASSES = stats.norm.pdf(Z) / stats.norm.pdf(Z).sum()


def between(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def priors(middle, sd):
    """Each one's text, its distribution, and the edges of the cells on which it is summed."""
    line = middle + 3 * sd * np.sinh(np.linspace(-4, 4, 2002))
    positive = np.geomspace(middle * np.exp(-12 * sd / middle), middle + 40 * sd, 1501)
    low, high, shape = middle - 2 * sd, middle + 2 * sd, (middle / sd) ** 2
    bounded = middle - 2 * sd * np.cos(np.linspace(0, np.pi, 1501))
    return [
        (f"normal({middle}, {sd})", stats.norm(middle, sd), line),
        (f"laplace({middle}, {sd})", stats.laplace(middle, sd), line),
        (f"student_t(3, {middle}, {sd})", stats.t(3, middle, sd), line),
        (f"uniform({low}, {high})", stats.uniform(low, 4 * sd), bounded),
        (
            f"lognormal({np.log(middle)}, {sd / middle})",
            stats.lognorm(sd / middle, 0, middle),
            positive,
        ),
        (f"gamma({shape}, {shape / middle})", stats.gamma(shape, 0, middle / shape), positive),
    ]


def sensors(sd, weber):
    """The last three need a positive stimulus."""
    return [
        (f"normal(x, {sd})", lambda x: stats.norm(x, sd)),
        (f"laplace(x, {sd})", lambda x: stats.laplace(x, sd)),
        (f"student_t(4, x, {sd})", lambda x: stats.t(4, x, sd)),
        (f"normal(x, {weber}*x)", lambda x: stats.norm(x, weber * x)),
        (f"lognormal(log(x), {weber})", lambda x: stats.lognorm(weber, 0, x)),
        (f"normal(log(x), {weber})", lambda x: stats.norm(np.log(x), weber)),
    ]


def trial(rng, stimulus, prior, sensor, edges, report, noise):
    """A response, and its log likelihood."""
    sensed, cells = sensor(stimulus).ppf(stats.norm.cdf(Z))[:, None], (edges[1:] + edges[:-1]) / 2
    logs = sensor(cells).logpdf(sensed) + prior.logpdf(cells)
    posteriors = np.exp(logs - logs.max(axis=1, keepdims=True)) * np.diff(edges)
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    reports, chances = posteriors @ cells, MASSES
    if report == "sample":
        reports, chances = cells, MASSES @ posteriors
    if report == "mode":
        top = logs.argmax(axis=1)
        near = np.linspace(*edges[np.clip([top - 1, top + 2], 0, len(cells))], 301, axis=1)
        reports = near[range(len(Z)), (sensor(near).logpdf(sensed) + prior.logpdf(near)).argmax(1)]
    response = rng.normal(rng.choice(reports, p=chances), noise)
    return stimulus, response, np.log(chances @ stats.norm.pdf(response, reports, noise))


def judge(seed):
    """Two observers in five are shown stimuli from 2 to 4.5 sd out in their prior."""
    rng = np.random.default_rng(seed)
    middle = between(rng, 0.05, 5000)
    sd = middle * between(rng, 0.04, 0.3)
    belief, prior, edges = priors(middle, sd)[rng.integers(6)]
    blur = sd * between(rng, 0.1, 2)
    sensing, sensor = sensors(blur, min(blur / middle, 0.4))[rng.integers(6 if edges[0] > 0 else 3)]
    report, noise = rng.choice(["mean", "mode", "sample"]), min(blur, sd) * between(rng, 0.1, 1)
    far = middle + sd * rng.uniform(2, 4.5, N_TRIALS)
    stimuli = far if rng.random() < 0.4 else prior.rvs(N_TRIALS, random_state=rng)
    rows = [trial(rng, x, prior, sensor, edges, report, noise) for x in stimuli]
    table = pd.DataFrame(rows, columns=["x", "response", "right"])
    text, fixed = f"x ~ {belief}; seen ~ {sensing}", {"noise_sd": (noise,) * 3, "lapse": (0,) * 3}
    account = sp.circuit_account("observer", text, "x", fixed, sensed="seen", report=str(report))
    account, trials = account.suited_to(table), Trials.of(table, np.zeros(N_TRIALS, int), 1)
    logs, errors = account.checked_log_likelihoods(trials, account.limits()[:1])
    gap = abs(logs - table.right).mean()
    return {"text": text, "report": report, "gap": gap, "noted": errors.mean() > NOTED}


if __name__ == "__main__":
    found = pd.DataFrame(map(judge, range(int(sys.argv[1]) if sys.argv[1:] else 300)))
    print(found.groupby(["report", "noted"])["gap"].agg(["size", "median", "max"]))
    print(found[~found.noted & ~(found.gap < 2 * NOTED)].to_string())
    print(found[found.noted].text.str.contains("laplace|student|uniform").mean(), "are not smooth")
