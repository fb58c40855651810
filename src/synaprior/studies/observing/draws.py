"""The average of a few draws from a posterior: of its samples, or of its pool's spikes."""

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.stats import qmc

from synaprior.studies.observing.mixtures import BLUR, Mixture, Weights
from synaprior.support.checks import Floats
from synaprior.support.circular import TURN

_MOST_FREQUENCIES, _RING_CELLS, _RING_DRAWS, _MOST_ON_A_RING = 256, 240, 4096, 32
_ALL_DRAWS = 2**17  # Over all the sensed values.


class Counts(NamedTuple):
    """How many draws there may be, and the chance of each. With none, one comes from the prior."""

    numbers: list[int]
    chances: Floats

    @classmethod
    def about(cls, n: float) -> "Counts":
        """A number between two whole ones is sometimes each."""
        return (
            cls([int(n), int(n) + 1], np.array([1 - n % 1, n % 1]))
            if n % 1
            else cls([int(n)], np.ones(1))
        )

    @classmethod
    def poisson(cls, mean: float) -> "Counts":
        spread = math.sqrt(mean)
        numbers = np.arange(
            max(int(mean - 6 * spread), 0), mean + 6 * spread + 6, max(int(spread / 2), 1)
        )
        chances = special.softmax(special.xlogy(numbers, mean) - special.gammaln(numbers + 1))
        return cls(numbers.astype(int).tolist(), chances)

    def majority(self, chances: Floats, prior: Floats) -> Any:
        """The chance that most draws say yes. A tie is broken at random."""
        halves = ((n + 1) // 2 for n in self.numbers)
        each = (special.betainc(k, k, chances) if k else prior + 0 * chances for k in halves)
        return sum(weight * own for weight, own in zip(self.chances, each, strict=True))


def by_trial(weights: Weights, table: Floats) -> Floats:
    """From [first's value, second's value, number] to its average for each trial."""
    first, second = weights
    if len(table) == 1:
        return second @ table[0]
    mixed = (first @ table.reshape(len(table), -1)).reshape(*second.shape, -1)
    return (second[:, None] @ mixed)[:, 0]


class Posteriors(NamedTuple):
    values: Floats  # Of the query.
    chances: Floats  # [first's value, second's value, query's value]
    prior: Floats

    def drawn_once(self, weights: Weights, noise: float, is_angle: bool, is_whole: bool) -> Mixture:
        mixed = np.ones((len(weights[0]), 1)), by_trial(weights, self.chances)
        return Mixture.of(mixed, self.values[None], noise, is_angle, () if is_whole else (1,))

    def on_a_line(self, weights: Weights, counts: Counts, noise: float, fineness: float) -> Mixture:
        """The characteristic function of a mean of n draws is the posterior's, to the power n."""
        values, ones = self.values, np.ones((len(weights[0]), 1))
        usual = np.einsum("i,j,ijk", *(own.mean(axis=0) for own in weights), self.chances)
        shares = (usual + self.prior * counts.chances[0] * (counts.numbers[0] == 0)).cumsum()
        low, high = values[np.searchsorted(shares, shares[-1] * np.array([1e-7, 1 - 1e-7]))]
        centre, length = (low + high) / 2, 1.2 * (high - low) + 16 * noise
        narrowest = math.hypot(noise, np.diff(values).min() / math.sqrt(counts.numbers[-1]))
        n = int(min(length / narrowest + 8, _MOST_FREQUENCIES * fineness))
        frequencies, total = TURN / length * np.arange(n + 1), np.zeros(1, complex)
        for count, chance in zip(*counts, strict=True):
            waves = np.exp(-1j * np.outer(values - centre, frequencies / max(count, 1))).view(float)
            own = ((self.chances if count else self.prior) @ waves).view(complex)
            total = total + chance * own ** max(count, 1)
        total = np.broadcast_to(total, (*self.chances.shape[:2], n + 1)).copy().view(float)
        # The noise is added here, but for the little that covers the gaps between the cells.
        step, transforms = length / (4 * n), by_trial(weights, total).view(complex)
        transforms *= np.exp(-(noise**2 - (BLUR * step) ** 2) * frequencies**2 / 2)
        chances = np.fft.fftshift(np.fft.irfft(transforms, 4 * n), axes=1)
        means = centre + step * np.arange(-2 * n, 2 * n)[None]
        return Mixture(ones, chances, means, np.full(means.shape, BLUR * step), False)

    def on_a_ring(self, weights: Weights, counts: Counts, noise: float, fineness: float) -> Mixture:
        """The direction of a sum of unit vectors has no such form, so it is simulated."""
        chances, n_cells = self.chances.reshape(-1, len(self.values)), int(_RING_CELLS * fineness)
        wanted = min(_RING_DRAWS * fineness**2 / math.sqrt(len(chances)), _ALL_DRAWS / len(chances))
        n_draws = 2 ** max(4, round(math.log2(wanted)))
        table, angles = np.zeros((len(chances), n_cells)), self.values.tobytes()
        for count, chance in zip(*counts, strict=True):
            own = chances if count else self.prior[None]
            table += chance * _directions(angles, own.tobytes(), max(count, 1), n_draws, n_cells)
        mixed = by_trial(weights, table.reshape(*self.chances.shape[:2], n_cells))
        means = TURN * np.arange(n_cells)[None] / n_cells
        return Mixture.of((np.ones((len(mixed), 1)), mixed), means, noise, True, (1,))


@lru_cache(512)
def _directions(angles: bytes, chances: bytes, count: int, n_draws: int, n_cells: int) -> Floats:
    """[posterior, cell]. Conditions that differ only in their counts share these."""
    sums = _vectors(angles, chances, n_draws)
    if count <= _MOST_ON_A_RING:
        own = sums[..., count - 1]
    else:  # By then the sum is normal, and only its spread still shrinks.
        mean = sums[..., -1].mean(axis=1, keepdims=True)
        own = mean + (sums[..., -1] - mean) * math.sqrt(_MOST_ON_A_RING / count)
    cells, shares = np.divmod(np.angle(own) * (n_cells / TURN), 1)
    rows, size = n_cells * np.arange(len(own))[:, None], n_cells * len(own)
    parts = (
        np.bincount((rows + (cells.astype(int) + k) % n_cells).ravel(), weights.ravel(), size)
        for k, weights in enumerate((1 - shares, shares))
    )
    return np.add(*parts).reshape(len(own), n_cells) / n_draws


@lru_cache(2)
def _vectors(angles: bytes, chances: bytes, n_draws: int) -> Floats:
    """[posterior, draw, count]: the running sums of evenly spread draws."""
    values = np.frombuffer(angles)
    rates = np.frombuffer(chances).reshape(-1, len(values))
    edges = np.r_[values[-1] - TURN, values] + np.pi / len(values)
    found = np.empty((len(rates), n_draws, _MOST_ON_A_RING), complex)
    shifts = np.random.default_rng(0).random((len(rates), _MOST_ON_A_RING))
    for own, row, shift in zip(found, rates, shifts, strict=True):
        shares, ends = (_uniforms(n_draws) + shift) % 1, np.r_[0, row.cumsum()]
        own[:] = np.interp(shares, ends, np.exp(1j * edges))
    return (found / abs(found)).cumsum(axis=2)


@cache
def _uniforms(n: int) -> Floats:
    return qmc.Sobol(_MOST_ON_A_RING, seed=0).random(n)
