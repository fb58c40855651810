"""The distribution of an angle."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from synaprior.models.nonlinear.distributions.distribution import Distribution, stretched
from synaprior.models.nonlinear.functions import as_series
from synaprior.support.circular import TURN, wrapped

_SHIFT = 3.0  # The kappa near which the Bessel function's log turns from a line to a logarithm.
_REACH, _STEPS = 9.0, 512  # Of the table from which a quantile is read: in sd, and its length.


def _log_bessel(kappa: Any) -> Any:
    return np.log(special.i0e(kappa))


class VonMises(Distribution, name="von_mises"):
    """Its ``moments`` are the circular mean, and the square of the circular sd."""

    arguments, support, far = {"mean": "real", "kappa": "rate"}, "circle", (50,)
    other_names, takes = "vm circularnormal", "radians, and a concentration of about 1/sd^2"

    def log_density(self, x: Any, mean: Any, kappa: Any) -> Any:
        return -2 * kappa * np.sin((x - mean) / 2) ** 2 - (math.log(TURN) + _log_bessel(kappa))

    def in_neurons(self, error: Callable[[Any], Any], x: Any, *args: Any) -> Any:
        mean, kappa = args
        if kappa.op == "number":
            level = float(_log_bessel(kappa.value))
        else:
            log = -np.log(1 + kappa / _SHIFT)
            terms = as_series(_log_bessel, _SHIFT)(log, lambda power: np.exp(power * log))
            level = sum(weight * term for weight, term in terms)
        chord = error(2 * np.sqrt(kappa) * np.sin((x - mean) / 2))  # In sd, near the mean.
        return -(chord**2) / 2 - level - math.log(TURN)

    def quantile(self, share: Any, mean: Any, kappa: Any) -> Any:
        """Counted from the side opposite the mean."""
        kappas, which = np.unique(np.fmax(kappa, 0), return_inverse=True)
        ends = 2 * np.arcsin(np.minimum(_REACH / 2 / np.sqrt(kappas[:, None]), 1))
        edges, rows = ends * np.linspace(1, 0, _STEPS + 1), np.arange(len(kappas))[:, None]
        heights = np.exp(-2 * kappas[:, None] * np.sin((edges[:, 1:] + edges[:, :-1]) / 4) ** 2)
        tails = np.pad(heights.cumsum(axis=1), [(0, 0), (1, 0)])
        wanted = which.reshape(np.shape(kappa)) + np.minimum(share, 1 - share)
        offsets = np.interp(wanted, (rows + tails / tails[:, -1:] / 2).ravel(), edges.ravel())
        return wrapped(mean + np.sign(share - 0.5) * offsets + 0 * kappa)

    def mode(self, mean: Any, kappa: Any) -> Any:
        return wrapped(mean)

    @np.errstate(all="ignore")
    def moments(self, mean: Any, kappa: Any) -> tuple[Any, Any]:
        variance = -2 * np.log(special.i1e(kappa) / special.i0e(kappa))
        return wrapped(mean), np.where(kappa > 1e5, np.divide(1, kappa - 0.5), variance)

    def deviation(self, *args: Any) -> Any:
        return np.minimum(super().deviation(*args), math.pi)

    def draw(self, rng: np.random.Generator, *args: Any) -> Any:
        return wrapped(args[0] + rng.vonmises(0, np.maximum(args[1], 0)))

    def placed(self, s: Any, *args: Any) -> tuple[Any, Any]:
        """By the tangent of half the distance from the mean."""
        mean, kappa = args
        tangent, log_slope = stretched(s, 0.0, 0.5 / np.sqrt(1 + kappa))
        offset, log_slope = 2 * np.arctan(tangent), log_slope + np.log(2 / (1 + tangent**2))
        return wrapped(mean + offset), log_slope + self.log_density(offset, 0.0, kappa)


def fused(mean: Any, kappa: Any, reading: Any, reading_kappa: Any) -> tuple[Any, ...]:
    """The log density of a von Mises reading of a von Mises angle, and then that angle's moments.

    The two add as vectors.
    """
    vector, own = kappa * np.exp(1j * mean) + reading_kappa * np.exp(1j * reading), VonMises()
    peak, sharpness = np.angle(vector), abs(vector)
    both = own.log_density(peak, mean, kappa) + own.log_density(reading, peak, reading_kappa)
    return both - own.log_density(peak, peak, sharpness), *own.moments(peak, sharpness)
