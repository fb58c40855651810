"""Whether an observer's fit recovers simulated people, whose responses come from plain NumPy.

python benchmarks/simulated_observers.py [recovery|causal|reporters]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import synaprior as sp

ONE_CUE = """
centre = free(0, -20, 20); spread = free(8, 1, 100); eye = free(2, 0.2, 30); level ~~ flat
place ~ normal(centre, spread); seen ~ normal(place, eye*level)
"""
TWO_CUES = """
p = free(0.5, 0.01, 0.99); spread = free(10, 1, 100); eye = free(2, 0.2, 30); ear = free(4, 0.5, 40)
common ~ bernoulli(p); light ~ normal(0, spread); other ~ normal(0, spread)
sound = common*light + (1 - common)*other
seen ~ normal(light, eye); heard ~ normal(sound, ear)
"""


def people(rng, n, **ranges):
    return pd.DataFrame({k: np.exp(rng.uniform(*np.log(ends), n)) for k, ends in ranges.items()})


def one_cue(rng, n_people, n_trials, n_draws=np.inf):
    truth = people(rng, n_people, spread=(4, 12), eye=(1, 3), noise_sd=(1, 3))
    truth["centre"] = rng.uniform(-4, 4, n_people)
    own = truth.loc[truth.index.repeat(n_trials)].rename_axis("participant").reset_index()
    place, level = rng.uniform(-15, 15, len(own)), rng.choice([0.5, 1.5, 4], len(own))
    sd = own.eye * level
    weight = own.spread**2 / (own.spread**2 + sd**2)
    mean = own.centre + weight * (rng.normal(place, sd) - own.centre)
    response = rng.normal(mean, np.sqrt(own.noise_sd**2 + weight * sd**2 / n_draws))
    return truth, own[["participant"]].assign(place=place, level=level, response=response)


def two_cues(rng, n_people, n_trials):
    truth = people(
        rng, n_people, p=(0.25, 0.85), spread=(6, 16), eye=(1, 4), ear=(3, 8), noise_sd=(1, 2.5)
    )
    own = truth.loc[truth.index.repeat(n_trials)].rename_axis("participant").reset_index()
    light, sound = rng.uniform(-18, 18, (2, len(own)))
    task = rng.choice(["light", "sound", "common"], len(own), p=[0.35, 0.35, 0.3])
    seen, heard = rng.normal(light, own.eye), rng.normal(sound, own.ear)
    a, b, prior = own.eye**2, own.ear**2, own.spread**2
    alone = seen * prior / (prior + a), heard * prior / (prior + b)
    first = stats.norm.pdf(heard, alone[0], np.sqrt(b + a * prior / (prior + a))) * own.p
    common = first / (first + stats.norm.pdf(heard, 0, np.sqrt(b + prior)) * (1 - own.p))
    fused = (seen / a + heard / b) / (1 / a + 1 / b + 1 / prior)
    mean = common * fused + (1 - common) * np.where(task == "light", *alone)
    response = np.where(
        task == "common", rng.random(len(own)) < common, rng.normal(mean, own.noise_sd)
    )
    return truth, own[["participant"]].assign(
        light=light, sound=sound, task=task, response=response
    )


def report(truths, fits):
    truth = pd.concat(truths, ignore_index=True)
    ends = pd.concat(
        [own.intervals().pivot(index="participant", columns="parameter") for own in fits],
        ignore_index=True,
    )
    covered = (ends["low"][truth.columns] <= truth) & (truth <= ends["high"][truth.columns])
    found = {
        "r": truth.corrwith(ends["estimate"][truth.columns].astype(float)),
        "covered": covered.mean(),
    }
    print(
        pd.DataFrame(found).round(3),
        f"\nAll {covered.size} intervals: {covered.mean(axis=None):.3f}",
    )


def recovery():
    account = sp.circuit_account("mean", ONE_CUE, "place", sensed=["seen"]).control
    truths, tables = zip(
        *(one_cue(np.random.default_rng(k), 20, 400) for k in range(3)), strict=True
    )
    report(truths, [sp.fit_judgements(table, account) for table in tables])


def causal():
    account = sp.circuit_account("averaging", TWO_CUES, "task", sensed=["seen", "heard"]).control
    truth, table = two_cues(np.random.default_rng(0), 16, 600)
    report([truth], [sp.fit_judgements(table, account)])


def reporters():
    """Ten studies of each kind, with three people in each, judged by BIC."""
    kinds = {"mean": np.inf, "sample": 1}
    accounts = [
        sp.circuit_account(k, ONE_CUE, "place", sensed=["seen"], report=k).control for k in kinds
    ]
    for kind, n_draws in kinds.items():
        tables = (one_cue(np.random.default_rng(100 + k), 3, 400, n_draws)[1] for k in range(10))
        best = [
            np.argmin([sp.fit_judgements(t, a, pooling=False).bic for a in accounts])
            for t in tables
        ]
        print(f"{kind}: told in {best.count(list(kinds).index(kind))} of {len(best)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sp.SynapriorWarning)
    for part in sys.argv[1:] or ("recovery", "causal", "reporters"):
        globals()[part]()
