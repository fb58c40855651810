"""Every account on three real studies, parameter recovery, and scaling in people."""

import time
import warnings

import pandas as pd
from common import peak_megabytes, shared

import synaprior as sp
from synaprior.judgements.neural import pooled_formulas


def timed_comparison(table, n_jobs):
    started = time.perf_counter()
    return sp.compare_accounts(table, n_jobs=n_jobs), time.perf_counter() - started


if __name__ == "__main__":
    warnings.simplefilter("ignore", sp.SynapriorWarning)
    names = ("kong2024", "holtsmith2016", "beads2025")
    studies = {name: pd.read_csv(shared(f"judgements/{name}.csv")) for name in names}
    for name, table in studies.items():
        scores, seconds = timed_comparison(table, 2)
        print(f"{name}, {seconds:.0f} s on two cores\n{scores.round(4).to_string()}\n")
        control = sp.compare_accounts(table, ["neural", pooled_formulas()], n_jobs=2)
        print(f"{control.round(4).to_string()}\n")

    kong = studies["kong2024"]
    recovered = sp.recover_parameters(kong, "decay", noise=0.15)
    print(f"retention is recovered with r = {recovered['true'].corr(recovered['recovered']):.3f}")
    for copies in (1, 4):
        people = pd.concat(
            kong.assign(participant=kong.participant + 1000 * k) for k in range(copies)
        )
        seconds = timed_comparison(people, 1)[1]
        print(f"{289 * copies} people on one core: {seconds:.0f} s, peak {peak_megabytes():.0f} MB")
