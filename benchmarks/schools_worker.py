"""One side of the eight schools race, in a process of its own. ``sampling.py`` runs it.

Each side imports only what it needs, and returns tau as [chain, draw].
"""

import json
import os
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

FIRST_DRAWS, WARM_DRAWS, PEER_WARM_UP = 4_000, 40_000, 200
SIGMA = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def ours(folder, effects):
    import synaprior as sp

    circuit = sp.compile_circuit(sp.read_model(folder / "model.txt"))
    case = {f"y{k}": effect for k, effect in enumerate(effects)}

    def draw(n_draws, seed):
        table = sp.sample(circuit, case, n_draws=n_draws, n_jobs=1, rng=seed).table()
        return table["tau"].to_numpy().reshape(table.index.levshape)

    return draw


def peer(effects, n_chains):
    """NUTS in single precision, with warm-up and all chains in one compiled call."""
    import jax
    import numpyro
    from numpyro import distributions as dist

    def model():
        mu = numpyro.sample("mu", dist.Normal(0, 5))
        tau = numpyro.sample("tau", dist.HalfCauchy(5))
        z = numpyro.sample("z", dist.Normal(0, 1).expand([8]))
        numpyro.sample("y", dist.Normal(mu + tau * z, SIGMA), obs=effects)

    @cache
    def compiled(n_draws):
        def chain(key):
            nuts = numpyro.infer.NUTS(model)

            def step(state, _):
                state = nuts.sample(state, (), {})
                return state, state.z["tau"]  # This is its logarithm.

            start = nuts.init(key, PEER_WARM_UP, None, (), {})
            return jax.lax.scan(step, start, length=PEER_WARM_UP + n_draws // n_chains)[1]

        def chains(key):
            if n_chains == 1:
                return chain(key)[None]
            return jax.vmap(chain)(jax.random.split(key, n_chains))

        return jax.jit(chains)

    def draw(n_draws, seed):
        return np.exp(np.asarray(compiled(n_draws)(jax.random.PRNGKey(seed)))[:, PEER_WARM_UP:])

    return draw


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    folder, setup = Path(sys.argv[1]) / "eight_schools", sys.argv[2]
    effects = np.loadtxt(folder / "evidence.csv", delimiter=",", skiprows=1)
    draw = ours(folder, effects) if setup == "ours" else peer(effects, int(setup.split()[1]))
    draw(FIRST_DRAWS, 0)
    answered = time.time()

    import arviz

    draw(WARM_DRAWS, 0)
    runs = []
    for seed in range(1, 6):
        started = time.perf_counter()
        tau = draw(WARM_DRAWS, seed)
        seconds, ess = time.perf_counter() - started, arviz.ess(tau.astype(float))
        runs.append([seconds, ess, ess / seconds, tau.mean()])
    names = ["warm run, s", "effective tau", "effective tau a second", "mean tau"]
    medians = dict(zip(names, np.median(runs, axis=0).tolist(), strict=True))
    print(json.dumps({"answered at": answered, **medians}))
