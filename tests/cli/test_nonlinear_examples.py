"""What the nonlinear examples print, against answers found without the library."""

import re

import numpy as np
import pytest
from helpers import cli, shows
from scipy import optimize, stats

from synaprior.examples import rao_ballard, ventriloquist


def printed(pattern, text):
    return np.array(re.findall(pattern, text, re.M), float)


def test_food_size(tmp_path, drawn):
    text, size = cli("example", "food", "-o", tmp_path).stdout, np.linspace(-5, 8, 130_001)
    density = np.exp(-((size - 3) ** 2 + (2 - size**2) ** 2) / 2)
    mean = np.average(size, weights=density)
    sd = np.average((size - mean) ** 2, weights=density) ** 0.5
    assert printed(r"mode, (\S+)\. ", text) == pytest.approx(size[density.argmax()], abs=1e-4)
    table = printed(r"^(?:mean|sd) +(\S+) +(\S+)$", text)
    np.testing.assert_allclose(table, [[mean] * 2, [sd] * 2], atol=0.05 * sd)
    assert shows(drawn[0], [3, size[density.argmax()]], 1e-3)


@pytest.mark.slow
def test_the_ventriloquist_curve_has_its_closed_form():
    rows = printed(r"^(\d\S*)" + r" +(\S+)" * 4 + "$", cli("example", "ventriloquist").stdout)
    seen, bias, common, exact_bias, _ = rows.T
    assert seen.tolist() == ventriloquist.DISPARITIES
    prior, sight, sound = 12.3**2, 2.14**2, 9.2**2
    one, two = (
        stats.multivariate_normal.pdf(
            np.c_[seen, 0 * seen], cov=[[prior + sight, shared], [shared, prior + sound]]
        )
        for shared in (prior, 0)
    )
    chance = 0.28 * one / (0.28 * one + 0.72 * two)
    right = 100 * chance / sight / (1 / prior + 1 / sight + 1 / sound)
    np.testing.assert_allclose(exact_bias, right, atol=1e-3)
    np.testing.assert_allclose(common, chance, atol=0.02)
    np.testing.assert_allclose(bias * seen / 100, right * seen / 100, atol=0.3)  # 0.05 sd.


@pytest.mark.slow
def test_the_layer_finds_the_causes_that_an_optimiser_does():
    text, weights = cli("example", "rao-ballard").stdout, rao_ballard.gabor_weights()
    image = rao_ballard.noisy_image(weights)
    assert weights.shape == (256, 32)

    def errors(causes):
        return image - np.tanh(weights @ causes)

    def cost(causes):
        return ((errors(causes) / 0.1) ** 2).sum() / 2 + 2 * np.log1p(causes**2 / 0.27).sum()

    best = optimize.minimize(cost, np.zeros(32)).x
    which, found = printed(r"^cause(\d+) +(\S+)$", text).T
    np.testing.assert_allclose(found, best[which.astype(int)], atol=2e-4)
    rms = [np.mean(errors(causes) ** 2) ** 0.5 for causes in (0 * best, best)]
    np.testing.assert_allclose(printed(r"from (\S+) to (\S+) rms", text)[0], rms, atol=1e-4)
