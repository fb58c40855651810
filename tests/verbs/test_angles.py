"""Angles in every verb and code, against closed forms and plain grids."""

import json

import numpy as np
import pandas as pd
import pytest
import random_search
from helpers import cli
from scipy import special, stats

import synaprior as sp

HEADING = "t ~ von_mises(0, 0); a ~ von_mises(t, 8); b ~ von_mises(t, 8)"
CUES = {"a": np.radians(170), "b": np.radians(-160)}
RING = np.linspace(-np.pi, np.pi, 721)[1:] - np.pi / 720
PROMISES = {"exact": 1e-4, "population": 1e-3, "sampling": 0.1}


def compiled(text, code=None):
    return sp.compile_circuit(sp.parse_equations(text), code=code)


def answer(how, text, case, **conditions):
    if how == "exact":
        return sp.exact(sp.parse_equations(text), case, **conditions)
    if how == "population":
        return sp.settle(compiled(text, how), case, **conditions)
    return sp.sample(compiled(text), case, rng=0, **conditions)


def density(x, mean, kappa):
    return stats.vonmises.pdf(x, kappa, mean)


def on_ring(weights):
    resultant = np.average(np.exp(1j * RING), weights=weights)
    return np.angle(resultant), np.sqrt(-2 * np.log(abs(resultant)))


def assert_near(found, name, right, tolerance, row=0):
    mean, sd = found.mean[name][row], found.sd[name][row]
    assert -np.pi < mean <= np.pi
    assert random_search.angle_gap(name, mean, sd, *right) < tolerance


FUSED = on_ring(density(CUES["a"], RING, 8) * density(CUES["b"], RING, 8))


@pytest.mark.parametrize("how", PROMISES)
def test_cues_on_either_side_of_pi_fuse_there_whatever_their_turns(how):
    found = answer(how, HEADING, {"a": CUES["a"] + 4 * np.pi, "b": CUES["b"]})
    assert_near(found, "t", FUSED, PROMISES[how])
    assert found.mean["a"][0] == pytest.approx(CUES["a"])


@pytest.mark.parametrize("how", ["exact", "population"])
def test_an_even_angle_has_an_infinite_sd_and_a_set_one_wraps(how):
    assert answer(how, HEADING, {}).sd["t"][0] == np.inf
    found = answer(how, HEADING, {"a": 3.0}, do={"t": 7.0})
    assert_near(found, "b", on_ring(density(RING, 7, 8)), 1e-4)


@pytest.mark.parametrize("how", ["population", "sampling"])
def test_a_noisy_reading_of_an_angle_is_von_mises(how):
    joint = density(3, RING[:, None], 8) * density(RING, RING[:, None], 8) * density(-3, RING, 4)
    found = answer(how, HEADING, {"a": 3.0, "b": -3.0}, evidence_sd={"b": 0.5})
    assert_near(found, "t", on_ring(joint.sum(axis=1)), PROMISES[how])
    assert_near(found, "b", on_ring(joint.sum(axis=0)), PROMISES[how])
    if how == "population":
        assert found.log_evidence[0] == pytest.approx(np.log(joint.mean() * 2 * np.pi))


def test_one_peak_is_one_mode_however_many_turns_the_climbs_take():
    found = sp.settle(compiled(HEADING), CUES)
    assert (found.mode["t"][0], found.n_modes[0]) == (pytest.approx(FUSED[0], abs=1e-4), 1)


@pytest.mark.parametrize("how", PROMISES)
def test_an_orientation_has_two_directions_that_the_prior_weighs(how):
    found = answer(how, "t ~ von_mises(3, 0.7); a ~ von_mises(2*t, 30)", {"a": 0.2})
    right = on_ring(density(RING, 3, 0.7) * density(0.2, 2 * RING, 30))
    assert_near(found, "t", right, PROMISES[how])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["population", "sampling"])
def test_causal_inference_on_a_circle(how):
    text = (
        "s ~ von_mises(0, 0); other ~ von_mises(0, 0); c ~ bernoulli(0.5); a ~ von_mises(s, 20)\n"
        "b ~ von_mises(c*s + (1 - c)*other, 10)"
    )
    common, apart = density(3, RING, 20) * [density(-2.6, RING, 10), 0 * RING + 0.5 / np.pi]
    found, chance = answer(how, text, {"a": 3, "b": -2.6}), common.sum() / (common + apart).sum()
    assert_near(found, "s", on_ring(common + apart), PROMISES[how])
    assert found.mean["c"][0] == pytest.approx(chance, abs=PROMISES[how] / 2)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["population", "sampling"])
def test_atan2_and_a_hidden_kappa_at_the_cut(how):
    text = "y ~ normal(0, 0.3); h = atan2(y, -1); k ~ gamma(4, 0.4); a ~ von_mises(h, k)"
    y, k = np.linspace(-2, 2, 400)[:, None], np.linspace(0.05, 80, 800)
    h = np.arctan2(y, -1)
    joint = stats.norm.pdf(y, 0, 0.3) * stats.gamma.pdf(k, 4, scale=2.5) * density(-2.4, h, k)
    found, resultant = answer(how, text, {"a": -2.4}), (joint * np.exp(1j * h)).sum() / joint.sum()
    right = np.angle(resultant), np.sqrt(-2 * np.log(abs(resultant)))
    assert_near(found, "h", right, PROMISES[how])
    mean = np.average(k, weights=joint.sum(axis=0))
    assert found.mean["k"][0] == pytest.approx(mean, abs=4 * PROMISES[how])


def test_chains_that_cross_a_jump_are_flagged_and_the_reference_is_right():
    text, case = "t ~ von_mises(3, 2); a ~ normal(t, 3)", {"a": 1.0}
    right = on_ring(density(RING, 3, 2) * stats.norm.pdf(1, RING, 3))
    assert_near(answer("exact", text, case), "t", right, 1e-4)
    with pytest.raises(sp.NotSettledError, match="'a' jumps as t passes pi"):
        answer("sampling", text, case)


def test_which_variables_are_angles():
    model = sp.parse_equations(
        "t ~ von_mises(3, 1); x ~ normal(0, 1); k ~ bernoulli(0.5); turned = t + x; twice = -2*t\n"
        "gated = k*t; aim = atan2(x, 1); half = t/2; scaled = x*t; east = cos(t); y ~ normal(t, 1)"
    )
    assert model.angle_names == ("t", "turned", "gated", "aim")
    assert model.sample(100, rng=0)[list(model.angle_names)].abs().max(axis=None) <= np.pi


@pytest.mark.parametrize(
    "walk", ["t ~ von_mises(lag(t) + 1, 20)", "v ~ von_mises(1, 20); t = lag(t) + v"]
)
def test_particles_follow_a_heading_round_the_circle(walk):
    text = f"lag(t) ~ von_mises(0, 0); {walk}; y ~ von_mises(t, 5)"
    rows, belief = pd.DataFrame({"y": [2.0, -3.1, np.nan, -0.9, 7.0]}), np.ones(len(RING))
    path = sp.track(compiled(text, "sampling"), rows, rng=0)
    for row, y in enumerate(rows.y):
        belief = density(RING[:, None], RING + 1, 20) @ belief
        belief *= 1 if np.isnan(y) else density(y, RING, 5)
        assert_near(path, "t", on_ring(belief), 0.1, row)
    assert sp.parse_equations(text).sample(20, rng=0).t.abs().max() <= np.pi


def test_the_exact_filter_mixes_angles_on_the_circle():
    text = "lag(k) ~ bernoulli(0.5); k ~ bernoulli(0.1 + 0.8*lag(k)); t ~ von_mises(3 + k/2, 20)"
    found = sp.exact(sp.parse_equations(f"{text}; y ~ von_mises(t, 5)"), {"y": 3.0})
    right = on_ring((density(RING, 3, 20) + density(RING, 3.5, 20)) * density(3, RING, 5))
    assert_near(found, "t", right, 1e-4)
    assert found.sd["y"][0] == 0


def test_only_an_angle_can_start_as_one():
    with pytest.raises(sp.InputError, match=r"lag\(x\).*an angle, but 'x' is not"):
        sp.parse_equations("lag(x) ~ von_mises(3, 1); x ~ normal(lag(x), 1)")


def test_a_psychometric_curve_passes_through_pi():
    shown, noise = {"a": [2.4, 2.8, 3.1, -2.8, -2.4]}, {"a": 0.5}
    found = sp.psychometric(
        compiled(HEADING, "population"), "t", shown, {"a": 3.1}, noise=noise, control=False
    )
    assert found.fits.pse.item() == pytest.approx(3.1, abs=0.15)
    assert found.fits.threshold.item() == pytest.approx(0.5 * 2**0.5, rel=0.2)


def test_damage_is_measured_the_short_way_round():
    circuit, case = compiled(HEADING, "population"), {"a": 3.0, "b": -3.0}
    found = sp.dose_response(circuit, case, "lesion", [0, 0.2], seeds=4).table
    assert found.bias.iloc[0] < 1e-6 < found.bias.iloc[1] < 0.05


def test_the_command_line_compares_angles_on_the_circle(tmp_path):
    (path := tmp_path / "heading.txt").write_text(HEADING)
    given = [word for name, cue in CUES.items() for word in ("--given", f"{name}={cue}")]
    shown = cli("circuit", "infer", path, *given, "--code", "population", "--format", "json")
    assert json.loads(shown.stdout)[0]["mean"]["t"] == pytest.approx(FUSED[0])


def test_a_very_sharp_angle_keeps_its_digits():
    found = answer("exact", "t ~ von_mises(pi, 1e12); a ~ von_mises(t, 3e12)", {"a": -np.pi})
    assert found.sd["t"][0] == pytest.approx(5e-7, rel=1e-4)
    mild = answer("exact", "t ~ von_mises(1, 2)", {})
    assert mild.sd["t"][0] == pytest.approx(np.sqrt(-2 * np.log(special.i1(2) / special.i0(2))))


@pytest.mark.parametrize("seed", [2, 13, 23])
def test_a_slice_of_the_random_search(seed):
    verdicts = random_search.judge_circles(seed)
    assert [each.settled and each.gap < 0.1 for each in verdicts] == [True, True]


def test_a_multiple_of_an_angle_is_one_only_where_it_is_used_as_one():
    text = "t ~ von_mises(3, 4); twice = 2*t; y ~ von_mises(twice, 1); level = 300 + 20*t"
    model, t = sp.parse_equations(text), np.linspace(-np.pi, np.pi, 200_001)
    assert model.angle_names == ("t", "twice", "y")
    weights = np.exp(4 * np.cos(t - 3) + np.cos(2 * t))
    right = 300 + 20 * np.average(t, weights=weights)
    assert sp.exact(model, {"y": 0}).mean["level"].item() == pytest.approx(right, abs=1e-2)
    drawn = sp.sample(sp.compile_circuit(model), {"y": 0}, rng=0)
    assert drawn.mean["level"].item() == pytest.approx(right, abs=0.1 * drawn.sd["level"].item())
