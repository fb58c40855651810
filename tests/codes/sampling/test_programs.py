"""The sampler's and the particles' programs, each against a closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import synaprior as sp
from synaprior.codes.chains import Sampling
from synaprior.codes.code import ask
from synaprior.codes.question import Conditions
from synaprior.codes.sampling.langevin.chains import chains_for
from synaprior.codes.sampling.langevin.step import DIVERGED, Langevin
from synaprior.run.dynamics import Job


def compiled(text, code=None):
    return sp.compile_circuit(sp.parse_equations(text), code=code)


def chains(text, case, start, landmarks=(), n_chains=64):
    clamping = ask(compiled(text), Conditions(case)).clamping(0)
    currents, n = clamping.typical_start(np.array(start, float), n_chains), len(clamping.moving)
    landmarks = np.reshape(landmarks, (len(landmarks), n)) * 1.0
    return Langevin(clamping, currents, np.eye(n), landmarks, 1.0, np.random.default_rng(0))


def test_leaps_between_landmarks_give_each_mode_its_share():
    text = "x ~ normal(-1, 2); y ~ normal(x^2, 0.3)"
    for landmarks, share in (((), 0), ((2, -2), special.expit(1))):
        trace = chains(text, {"y": 4}, [2, 4], landmarks).advance(100, 20, 0.02)
        assert (trace[20:, 0] < 0).mean() == pytest.approx(share, abs=0.025)


def test_offers_give_a_count_and_a_state_their_posterior():
    text = "n ~ poisson(2); k ~ categorical(0.2, 0.5, 0.3); y ~ normal(n - k, 1)"
    trace = chains(text, {"y": -1}, [5, 0, -1]).advance(120, 20, 0.1)[20:]
    n, k = np.ogrid[:30, :3]
    joint = stats.poisson.pmf(n, 2) * [0.2, 0.5, 0.3] * stats.norm.pdf(-1, n - k)
    seen = np.histogram(trace[:, 0], np.arange(31))[0] / trace[:, 0].size
    np.testing.assert_allclose(seen, joint.sum(axis=1) / joint.sum(), atol=0.025)
    np.testing.assert_allclose(trace[:, 1:4].mean((0, 2)), joint.sum(0) / joint.sum(), atol=0.025)


def test_only_the_chain_whose_step_diverged_is_taken_back():
    pair = chains("x ~ gamma(2, 1); y ~ poisson(x)", {"y": 3}, [1, 3], n_chains=2)
    x, *_, strain = pair.advance(1, 1, np.array([0.1, 50]))[0]
    assert x[0] != 0 and strain[0] < 1
    assert x[1] == 0 and strain[1] == DIVERGED


def test_noise_in_the_rates_is_fixed_by_the_seed():
    circuit = sp.add_rate_noise(compiled("x ~ normal(3, 1); y ~ normal(x^2, 1)"), 1e-6, rng=0)
    first, again = (
        sp.settle(circuit, {"y": 2}, duration=0.2, on_failure="flag").mode.x[0] for _ in range(2)
    )
    assert first == again and 1e-5 < abs(first - 1.5674696) < 0.2


def test_rounding_in_the_furthest_particles_does_not_win():
    circuit = compiled("lag(x) = 0.3; x ~ normal(lag(x), 0.01); y ~ beta(exp(x), 2)", "sampling")
    found = [sp.track(circuit, {"y": 0.6}, rng=rng).log_evidence.item() for rng in range(20)]
    assert found == pytest.approx([stats.beta.logpdf(0.6, np.exp(0.3), 2)] * 20, abs=1e-3)


@pytest.mark.parametrize("evidence_sd", [None, {"y": 0.5}])
@pytest.mark.parametrize(
    "text",
    [
        "lag(x) ~ normal(0, 1); x ~ normal(tanh(lag(x)), 1); y ~ normal(x, 0.5)",
        "lag(x) ~ bernoulli(0.5); x ~ bernoulli(0.2 + 0.6*lag(x)); y ~ normal(x, 0.5)",
    ],
    ids=["particles", "enumeration"],
)
def test_a_tracker_s_recorded_cells_hold_draws_of_its_belief(text, evidence_sd):
    circuit, stream = compiled(text, "sampling"), pd.DataFrame({"y": [1.0, -0.5, 0.6]})
    run = sp.record(circuit, stream, duration=2, evidence_sd=evidence_sd, rng=0)
    cells = run.neurons.query("variable == 'x' and role == 'value'").index[-20:]
    wiring, population = circuit.wiring, cells[0] // 20
    rates = run.rates(bin=0.001)[cells].to_numpy().reshape(3, -1, 20)
    draws = rates @ wiring.decoders[population] * wiring.ranges[population]
    belief = sp.track(circuit, stream, evidence_sd=evidence_sd, rng=1)
    np.testing.assert_allclose(draws.mean(axis=1), belief.mean.x, atol=0.05)
    np.testing.assert_allclose(draws.std(axis=1), belief.sd.x, atol=0.05)


def test_a_chain_s_watched_cells_code_its_own_draws():
    circuit = compiled("x ~ normal(0, 1); y ~ normal(exp(x), 0.5); z ~ normal(x, 1)")
    clamping = ask(circuit, Conditions({"y": 2})).clamping(0)
    sampler = chains_for(clamping, Sampling(8, n_chains=2), np.random.default_rng(0), Job())
    draws, coded = sampler.watched(4)
    np.testing.assert_allclose(coded[..., 0] * circuit.wiring.ranges[0], draws[..., 0], atol=1e-9)


def test_chains_with_no_noise_rest_at_the_mode():
    circuit = compiled("x ~ normal(3, 1); y ~ normal(x^2, 1)")
    draws = sp.sample(circuit, {"y": 2}, n_draws=400, noise=0, on_failure="flag", rng=0)
    np.testing.assert_allclose(draws.table().x, np.roots([2, 0, -3, -3]).real.max(), atol=1e-5)
