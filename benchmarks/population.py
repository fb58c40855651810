"""The population code on streams: its time beside particles and a plain grid filter, its memory,
and the heading of a real mouse.

python benchmarks/population.py [speed|memory|heading]
"""

import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
from common import SHARED
from scipy import special
from search import grids, models

import synaprior as sp

N_ROWS, N_FOR_PARTICLES = 2000, 40
# As someone would write them for speed, with no constants.
LEAN = grids.NAMES | {
    "normal": lambda mean, sd: lambda y: np.exp(-0.5 * ((y - mean) / sd) ** 2) / sd,
    "laplace": lambda mean, b: lambda y: np.exp(-abs(y - mean) / b),
    "student_t": lambda df, m, s: lambda y: (1 + (y - m) ** 2 / (df * s * s)) ** (-(df + 1) / 2),
    "poisson": lambda rate: lambda y: np.exp(y * np.log(rate) - rate),
    "bernoulli": lambda p: lambda y: p if y else 1 - p,
}


def seconds(work):
    times = []
    for _ in range(2):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def plain_filter(lines, stream, x):
    """What runs the rows. The matrix and the tuning curves are made beforehand."""
    model = grids.equations(lines)
    move = np.exp(grids.log_density(model["x"], x[:, None], {"lag_x": x}))
    move[move < 1e-100] = 0  # Subnormal numbers are slow.
    sensors = [eval(model[k].replace("^", "**"), LEAN, {"x": x}) for k in stream]

    def run():
        belief, found = np.full(len(x), 1 / len(x)), []
        for row in stream.to_numpy().tolist():
            belief = move @ belief
            for sensor, y in zip(sensors, row, strict=True):
                belief = belief * sensor(y) if y == y else belief
            belief = belief / belief.sum() + 1e-100
            found.append((mean := belief @ x, np.sqrt(belief @ (x - mean) ** 2)))

    return run


def speed():
    table = []
    for seed in range(0, 60, 2):
        if not models.stream(seed, 2)[0][0].startswith("lag(x)"):
            continue
        lines = models.stream(seed, 2)[0]
        model = sp.parse_equations("\n".join(lines))
        truth = model.sample(N_ROWS, rng=seed)
        stream, ours = truth.drop(columns="x"), sp.compile_circuit(model)
        particles = sp.compile_circuit(model, code="sampling")
        x = np.linspace(truth.x.min() - 5, truth.x.max() + 5, ours.n_neurons)

        def track(circuit, n_rows, stream=stream):
            return lambda: sp.track(circuit, stream[:n_rows], on_failure="flag", n_jobs=1)

        row = {"ours": seconds(track(ours, N_ROWS)) / N_ROWS}
        row["grid"] = seconds(plain_filter(lines, stream, x)) / N_ROWS
        row["particles"] = seconds(track(particles, N_FOR_PARTICLES)) / N_FOR_PARTICLES
        table.append({name: 1e6 * own for name, own in row.items()})
    table = pd.DataFrame(table)
    table["ours / grid"], table["particles / ours"] = table.ours / table.grid, table.particles / table.ours
    print(f"Microseconds a row, on {len(table)} models:")
    print(table.describe().loc[["min", "50%", "max"]].round(2))
    print((table["ours / grid"] <= 2).sum(), "take at most twice the grid's time")
    print((table["particles / ours"] >= 20).sum(), "take at most a twentieth of the particles'")
    return table


def memory():
    model = sp.parse_equations("lag(x) ~ normal(0, 1); x ~ student_t(3, lag(x), 0.3); y ~ student_t(1, x, 0.5)")
    circuit, stream = sp.compile_circuit(model), model.sample(40_000, rng=0)[["y"]]
    sp.track(circuit, stream[:10], on_failure="flag")
    for n_rows in (4000, 40_000):
        tracemalloc.start()
        path = sp.track(circuit, stream[:n_rows], on_failure="flag")
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{n_rows:,} rows: {peak:.1f} MB at most, {(path.status == 'settled').mean():.1%} settled")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "memory", "heading"):
        globals()[part]()
