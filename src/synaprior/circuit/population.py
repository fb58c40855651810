"""How a population of neurons encodes one number, and how it is read back."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from synaprior._checks import Array, frozen

# Chebyshev points, so that least squares keeps the error even up to the ends of the range.
_FIT_POINTS = np.cos(np.linspace(0, np.pi, 201))


def logistic(current: Array) -> Array:
    """Eq. 4, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * current)


@dataclass(frozen=True, eq=False)
class Population:
    """Tuning curves over the coding range [-1, 1], and their linear readout.

    ``rates = logistic(gains * x + biases)`` is Eq. 3, with gains A and biases B.
    ``x = rates @ decoders`` is Eq. 7.
    """

    gains: Array
    biases: Array
    decoders: Array

    def rates(self, x: ArrayLike) -> Array:
        """The firing rates for each value, neurons last."""
        return logistic(np.multiply.outer(x, self.gains) + self.biases)

    @property
    def decoding_error(self) -> float:
        """The worst error of a round trip through the rates, as a share of the range."""
        x = np.linspace(-1, 1, 257)
        return float(np.abs(self.rates(x) @ self.decoders - x).max())

    def density(self, rates: Array, x: ArrayLike, width: float) -> Array:
        """Eq. 6: the density at ``x`` that the rates stand for.

        The decoding functions are fitted so that rates encoding m give a normal density
        about m with sd ``width``. Their first moments (Eq. 8) read out the mean as
        ``decoders`` does.
        """
        distance = np.subtract.outer(_FIT_POINTS, x) / width
        assumed = np.exp(-0.5 * distance**2) / (width * np.sqrt(2 * np.pi))
        decoding_functions = np.linalg.lstsq(self.rates(_FIT_POINTS), assumed, rcond=1e-13)[0]
        return rates @ decoding_functions


@cache
def precise_population(n_neurons: int) -> Population:
    """The most accurate of a few families of evenly spaced tuning curves.

    Thresholds that reach well beyond the coding range leave no edge inside it. Twenty such
    neurons decode to rounding error with small decoders, and stiff networks need that,
    since the loop amplifies whatever error there is.
    """
    shapes = [(1.5, 3), (1, 4), (0.5, 4), (0.25, 4), (0.1, 4)]
    populations = [_evenly_spaced(n_neurons, gain, reach) for gain, reach in shapes]
    return min(populations, key=lambda population: max(population.decoding_error, 1e-13))


def _evenly_spaced(n_neurons: int, gain: float, reach: float) -> Population:
    gains = gain * (-1.0) ** np.arange(n_neurons)
    biases = -gains * np.linspace(-reach, reach, n_neurons)
    rates = logistic(np.multiply.outer(_FIT_POINTS, gains) + biases)
    decoders = np.linalg.lstsq(rates, _FIT_POINTS, rcond=1e-15)[0]
    return Population(frozen(gains), frozen(biases), frozen(decoders))
