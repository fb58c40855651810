"""Psychometric and dose-response experiments, against closed forms and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import synaprior as sp
from synaprior.codes.cortical.viewing_time import reading_windows, settling_step
from synaprior.examples import ernst_banks
from synaprior.verbs.experiments.curves import fit_curve
from synaprior.verbs.experiments.senses import judged_exactly

SENSES = "seen ~ normal(size, 3); felt ~ normal(size, 5)"
CUES = sp.parse_equations(f"size ~ normal(50, 10); {SENSES}")
BARS = dict.fromkeys(("seen", "felt"), np.arange(40, 61, 4))
CONFLICT, BOTH = {"seen": 53, "felt": 47}, {"seen": 62, "felt": 45}
NOISE = pd.DataFrame({"seen": [3, 8, np.nan]}, index=["clear", "blurred", "dark"])
LEVELS = np.linspace(-4, 6, 7)


def assert_within(fits, **truths):
    for name, truth in truths.items():
        assert ((fits[f"{name}_low"] < truth) & (truth < fits[f"{name}_high"])).all(), fits


def test_the_fit_is_statsmodels_probit():
    sm = pytest.importorskip("statsmodels.api")
    n = np.array([20.0, 30, 40, 50, 40, 30, 10])
    yes = np.random.default_rng(0).binomial(n.astype(int), norm.cdf(LEVELS, 1, 2))
    family = sm.families.Binomial(sm.families.links.Probit())
    peer = sm.GLM(np.c_[yes, n - yes], sm.add_constant(LEVELS), family).fit(tol=1e-12)
    curve, (offset, slope) = fit_curve(LEVELS, yes, n, False, 0.95), peer.params
    assert (curve.pse, curve.threshold) == pytest.approx((-offset / slope, 1 / slope), 1e-5)
    assert (curve.threshold_high, curve.threshold_low) == pytest.approx(
        1 / peer.conf_int()[1], 1e-5
    )
    for end in (curve.pse_low, curve.pse_high):
        assert peer.t_test([1, end]).pvalue == pytest.approx(0.05, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("lapse", [0, 0.06])
def test_the_intervals_cover_the_truth(lapse):
    rng, chances = np.random.default_rng(0), lapse / 2 + (1 - lapse) * norm.cdf(LEVELS, 1, 1.6)
    counts, n = rng.binomial(100, chances, (200, 7)), np.full(7, 100)
    fits = pd.DataFrame([fit_curve(LEVELS, yes, n, lapse > 0, 0.9) for yes in counts])
    for name, truth in (("pse", 1), ("threshold", 1.6)):
        covered = (fits[f"{name}_low"] < truth) & (truth < fits[f"{name}_high"])
        assert covered.mean() == pytest.approx(0.9, abs=0.06)
    assert fits["lapse"].mean() == pytest.approx(lapse, abs=0.01)


@pytest.mark.parametrize(
    ("yes", "note"),
    [
        ([0] * 7, "one choice only"),
        ([0, 0, 0, 9, 20, 20, 20], "levels too far apart"),
        ([9, 11, 10, 9, 11, 10, 11], "flat"),
    ],
)
def test_choices_with_no_curve_get_no_numbers(yes, note):
    curve = fit_curve(LEVELS, np.array(yes), np.full(7, 20), False, 0.95)
    assert curve.note == note and np.isnan([curve.pse, curve.threshold]).all()


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.usefixtures("in_kernel")
def test_a_rate_circuit_weighs_cues_by_what_it_is_told(told):
    options = {"noise": NOISE, "told": told, "trials": 500, "coverage": 0.999}
    result = sp.psychometric(sp.compile_circuit(CUES), "size", BARS, CONFLICT, **options)
    weight = np.array([25 / 34, 25 / 89 if told else 25 / 34, 0])
    variance = (weight * [3, 8, 0]) ** 2 + ((1 - weight) * 5) ** 2
    assert_within(result.fits, pse=47 + 6 * weight, threshold=np.sqrt(2 * variance))
    assert (result.trials["choice"] == result.trials["exact choice"]).mean() > 0.999
    assert result.trials["condition"][:20].nunique() == 3
    assert len(sp.plot.psychometric(result).lines) > 9


def test_against_a_criterion_the_prior_shifts_the_curve():
    circuit, bars = sp.compile_circuit(CUES), {"felt": np.arange(48, 68, 3)}
    result = sp.psychometric(circuit, "size", bars, criterion=56, trials=500, coverage=0.999)
    assert_within(result.fits, pse=50 + 6 / 0.8, threshold=5)


def test_a_discrete_circuit_is_a_signal_detector():
    circuit = sp.compile_circuit(sp.parse_equations("a ~ bernoulli(0.2); b ~ bernoulli(a)"))
    tones, options = {"b": np.linspace(-0.5, 2, 6)}, {"noise": {"b": 0.5}, "coverage": 0.999}
    for told, pse in ((True, 0.5 + 0.25 * np.log(4)), (False, 0.5)):
        result = sp.psychometric(circuit, "a", tones, criterion=0.5, told=told, **options)
        assert_within(result.fits, pse=pse, threshold=0.5)


@pytest.mark.slow
def test_a_nonlinear_circuit_judges_by_its_mode():
    circuit = sp.compile_circuit(sp.parse_equations(f"size ~ lognormal(3.9, 0.2); {SENSES}"))
    result = sp.psychometric(circuit, "size", BARS, criterion=50, noise={"seen": 6}, trials=1)
    grid, cues = np.linspace(20, 90, 70_001)[:, None], result.cues["comparison"]
    heights = norm.logpdf(np.log(grid), 3.9, 0.2) - np.log(grid)
    heights = heights + norm.logpdf(cues["seen"], grid, 6) + norm.logpdf(cues["felt"], grid, 5)
    assert np.allclose(result.trials["estimate"], grid[heights.argmax(axis=0), 0], atol=0.01)
    assert np.allclose(result.trials["exact estimate"], grid[heights.argmax(axis=0), 0], atol=0.01)


def test_the_exact_observer_of_a_skewed_posterior_takes_its_mode_too():
    model = sp.parse_equations("size ~ lognormal(0, 1); seen ~ normal(log(size), 0.7); b = 2*size")
    seen, share = np.linspace(-3, 3, 7), 1 / 1.49
    found = judged_exactly(model, {"cases": pd.DataFrame({"seen": seen})}, "b", "mode")
    assert np.allclose(found, 2 * np.exp(share * seen - 0.49 * share), rtol=1e-3)


def test_the_exact_observer_takes_the_state_of_the_joint_peak():
    text = "wide ~ bernoulli(0.8); x ~ normal(0, 0.1 + 2*wide); y ~ normal(x, 1)"
    cases = {"cases": pd.DataFrame({"y": [0, 4]})}  # At 0, wide is the more probable state.
    assert judged_exactly(sp.parse_equations(text), cases, "wide", "mode").tolist() == [0, 1]


def test_one_failed_circuit_in_five_shows_in_the_table():
    n_calls = iter(range(6))  # The first only tries the dose.

    def harm(circuit, dose, _):
        return sp.decay(circuit, dose, 1) if next(n_calls) == 3 else circuit

    options = {"readout": ["size"], "seeds": 5}
    row = sp.dose_response(sp.compile_circuit(CUES), {"felt": 70}, harm, [1], **options).table
    assert np.allclose(row[["bias", "worst_bias", "failed"]], [0.08, 0.4, 0.2], atol=1e-4)


def test_trials_that_fail_are_counted_and_kept():
    circuit, options = sp.compile_circuit(CUES, dynamics="cortical"), {"trials": 5, "duration": 0.2}
    far = sp.psychometric(circuit, "size", {"seen": [50, 500]}, CONFLICT, **options).fits
    assert far[["trials", "saturated", "unsettled"]].to_numpy().tolist() == [[10, 5, 5]]
    dead = sp.psychometric(sp.lesion(circuit, 1.0), "size", BARS, CONFLICT, **options)
    assert dead.fits["guessed"].item() == 30 and dead.exact["guessed"].item() == 0


@pytest.mark.slow
def test_a_cortical_circuit_is_within_a_tenth_of_ernst_and_banks_optimum():
    circuit = sp.compile_circuit(sp.parse_equations(ernst_banks.MODEL), dynamics="cortical")
    for table in ernst_banks.tables(ernst_banks.experiment(circuit, 50)).values():
        assert np.allclose(table["decoded"], table["optimal"], rtol=0.1)
        assert ((table["circuit"] - table["exact"]).abs() < table["±"]).all()


@pytest.mark.usefixtures("in_kernel")
def test_the_bias_from_a_decayed_prior_is_the_closed_form():
    doses = np.array([0, 0.5, 1])
    circuit, options = sp.compile_circuit(CUES), {"readout": ["size"], "seeds": 1}
    result = sp.dose_response(circuit, {"felt": 70}, "prior_decay", doses, **options)
    assert np.allclose(result.table["bias"], (20 * 4 / (5 - doses) - 16) / 10, atol=1e-4)
    assert result.table["settled"].tolist() == [1, 0, 0] and not result.table["variability"].any()


@pytest.mark.usefixtures("in_kernel")
def test_a_tolerant_circuit_slows_before_it_errs():
    result = sp.dose_response(sp.compile_circuit(CUES, noise=0.02), BOTH, "lesion", [0, 0.6, 1])
    intact, harmed, dead = (row for _, row in result.table.iterrows())
    assert harmed["bias"] < 1e-4 and harmed["settling_time"] > 1.5 * intact["settling_time"]
    assert dead["answered"] == 0 and np.isnan(dead["bias"])
    assert len(sp.plot.dose_response(result).figure.axes) == 6


def test_cortical_noise_is_variability_and_a_lost_cue_is_bias():
    circuit = sp.compile_circuit(CUES, dynamics="cortical")
    options = {"duration": 2, "seeds": 1, "trials": 40}
    cut = sp.dose_response(circuit, BOTH, "lesion", [0, 1], connection=("seen", "size"), **options)
    lost = (sp.exact(CUES, BOTH).mean - sp.exact(CUES, {"felt": 45}).mean)["size"].item() / 10
    assert np.allclose(cut.table["bias"], [0, lost], atol=0.02)
    repeats = sp.settle(circuit, pd.DataFrame([BOTH] * 40), duration=2, on_failure="flag").mean
    assert cut.table["variability"][0] == pytest.approx(repeats["size"].std() / 10, rel=0.4)
    inhibited = sp.dose_response(
        circuit, BOTH, lambda own, dose, _: sp.shift_balance(own, dose), [1, 2], **options
    )
    ratio = inhibited.table.loc[2] / inhibited.table.loc[1]
    assert ratio["variability"] > 2 and ratio["settling_time"] > 1.2 and ratio["mean_rate"] < 0.5


def test_the_settling_time_of_a_step_is_when_the_window_has_passed_it():
    ends = np.arange(201) * 10
    course = (ends[1:] > 500)[:, None] * 1.0
    # Half of the window lies before 65% of the viewing time.
    assert settling_step(course, reading_windows(ends), ends, 0.5) == pytest.approx(
        500 / 0.65, 0.02
    )


def test_refusals():
    circuit = sp.compile_circuit(CUES)

    def judge(bars=BARS, standard=CONFLICT, **options):
        return lambda: sp.psychometric(circuit, "size", bars, standard, **options)

    def dose(damage="lesion", doses=(0, 0.5), **options):
        return lambda: sp.dose_response(circuit, BOTH, damage, doses, **options)

    attempts = {
        "either a standard": judge(criterion=50),
        "below the 3": judge(noise={"seen": 1}),
        "at least 0": judge(noise={"seen": -1}, told=False),
        "no stimulus has": judge(noise={"size": 1}),
        "no fixed sensory sd": judge({"size": [1, 2]}),
        "did you mean 'seen'": judge({"sean": [1, 2]}),
        "at least 2; give more": judge({"seen": [1, 2], "felt": [2, 1]}),
        "past the limit": judge(trials=10**9),
        "duration is for": judge(duration=1),
        "choose from": dose("stroke"),
        "at most 1": dose(doses=[0, 2]),
        "different numbers": dose(doses=0.5),
        "aims a lesion": dose("bits", cells="value"),
        "nothing to measure": dose(readout=["seen"]),
        "only a cortical": dose("inhibition"),
    }
    for message, attempt in attempts.items():
        with pytest.raises(sp.InputError, match=message):
            attempt()
