"""Each trial's estimate, as a mixture of narrow parts: one for each pair of sensed values."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from synaprior.support.checks import Floats
from synaprior.support.circular import TURN, wrapped
from synaprior.support.jit import kernel

BLUR = 0.7  # Of the gap between parts. With less noise than this, their sum would ripple.
Weights = tuple[Floats, Floats]  # For each sensor, [trial, sensed value].


class Mixture(NamedTuple):
    """Part (i, j) has the weight ``first[trial, i] * second[trial, j]``. It is normal, or on the
    circle von Mises with a concentration of 1/sd^2.
    """

    first: Floats
    second: Floats
    means: Floats
    sds: Floats
    is_angle: bool

    @classmethod
    def of(
        cls, weights: Weights, means: Floats, noise: float, is_angle: bool, axes: tuple[int, ...]
    ) -> "Mixture":
        return cls(*weights, means, covering(means, noise, is_angle, axes), is_angle)

    def densities(self, responses: Floats, negligible: float) -> Floats:
        """Parts whose weight or relative height is ``negligible`` are skipped."""
        precisions = self.sds**-2.0
        heights = (
            1 / (TURN * special.i0e(precisions)) if self.is_angle else np.sqrt(precisions / TURN)
        )
        parts = (np.ascontiguousarray(own) for own in (*self[:3], precisions, heights, responses))
        return _summed(*parts, self.is_angle, negligible)

    def mean(self) -> Floats:
        values = np.exp(1j * self.means) if self.is_angle else self.means
        found = ((self.first @ values) * self.second).sum(axis=1)
        return np.angle(found) if self.is_angle else found

    def draw(self, rng: np.random.Generator) -> Floats:
        ends = (own.clip(0).cumsum(axis=1) for own in self[:2])
        part = tuple(
            (own[:, :-1] < rng.random((len(own), 1)) * own[:, -1:]).sum(axis=1) for own in ends
        )
        if self.is_angle:
            return wrapped(self.means[part] + rng.vonmises(0, self.sds[part] ** -2.0))
        return rng.normal(self.means[part], self.sds[part])


def covering(means: Floats, noise: float, is_angle: bool, axes: tuple[int, ...]) -> Floats:
    """Along ``axes`` the parts stand for a continuum, so the noise is raised, smoothly, to cover
    the gaps between them. A jump is no gap.
    """
    gaps = np.zeros(means.shape)
    for axis in axes:
        steps = (abs(wrapped(np.roll(means, k, axis) - means, is_angle)) for k in (-1, 1))
        gaps = np.fmax(gaps, np.minimum(*steps))
    return noise * (1 + (BLUR * gaps / noise) ** 16) ** (1 / 16)


@kernel
def _summed(
    first: Floats,
    second: Floats,
    means: Floats,
    precisions: Floats,
    heights: Floats,
    responses: Floats,
    is_angle: bool,
    negligible: float,
) -> Floats:
    found, furthest = np.zeros(len(responses)), -math.log(negligible)
    for trial, response in enumerate(responses):
        others = np.flatnonzero(np.abs(second[trial]) > negligible)
        for i in np.flatnonzero(first[trial] > negligible):
            total, least = 0.0, negligible / first[trial, i]
            for j in others:
                gap = response - means[i, j]
                gap = 2 * math.sin(gap / 2) if is_angle else gap
                exponent = gap * gap * precisions[i, j] / 2
                if not exponent > furthest and abs(second[trial, j]) > least:
                    total += second[trial, j] * heights[i, j] * math.exp(-exponent)
            found[trial] += first[trial, i] * total
    return found
