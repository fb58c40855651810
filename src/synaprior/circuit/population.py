"""How a population of neurons encodes one number, and how it is read back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from synaprior._checks import Array, check_choice, frozen
from synaprior.errors import InputError

Activation = str | Callable[[Array], Array]
STEP_SECONDS = 0.001  # One step of a spiking circuit.
_RESTING_HZ = (60, 100)
# Chebyshev points, so that least squares keeps the error even up to the ends of the range.
_FIT_POINTS = np.cos(np.linspace(0, np.pi, 201))

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "logistic": lambda current: 0.5 + 0.5 * np.tanh(0.5 * current),  # Eq. 4, safe from overflow.
    "tanh": np.tanh,
    "relu": lambda current: np.maximum(current, 0),
    "softplus": lambda current: np.logaddexp(current, 0),
}


@dataclass(frozen=True, eq=False)
class Population:
    """Tuning curves over the coding range [-1, 1], and their linear readout.

    ``rates = activation(gains * x + biases)`` is Eq. 3, with gains A and biases B.
    ``x = rates @ decoders`` is Eq. 7.
    """

    gains: Array
    biases: Array
    decoders: Array
    activation: Activation = "logistic"

    def __post_init__(self) -> None:
        for name in ("gains", "biases", "decoders"):
            values = frozen(getattr(self, name))
            if values.shape != (len(self.gains),) or not np.isfinite(values).all():
                raise InputError(f"{name} must be one finite number for each neuron")
            object.__setattr__(self, name, values)
        if not callable(self.activation):
            check_choice("activation", self.activation, ACTIVATIONS)

    def activate(self, currents: Array) -> Array:
        function = self.activation if callable(self.activation) else ACTIVATIONS[self.activation]
        return function(currents)

    def rates(self, x: ArrayLike) -> Array:
        """The firing rates for each value, neurons last."""
        return self.activate(np.multiply.outer(x, self.gains) + self.biases)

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
def precise_population(n_neurons: int, activation: Activation) -> Population:
    """The most accurate of a few families of evenly spaced tuning curves.

    Thresholds that reach well beyond the coding range leave no edge inside it. Twenty such
    neurons decode to rounding error with small decoders, and stiff networks need that,
    since the loop amplifies whatever error there is.
    """
    shapes = [(1.5, 3), (1, 4), (0.5, 4), (0.25, 4), (0.1, 4)]
    options = [_decoded(*_evenly_spaced(n_neurons, *shape), activation, 0) for shape in shapes]
    return min(options, key=lambda population: max(population.decoding_error, 1e-13))


def tolerant_population(n_neurons: int, activation: Activation, noise: float) -> Population:
    """Steep curves inside the range, so that every neuron carries signal and none is vital."""
    return _decoded(*_evenly_spaced(n_neurons, 4, 1.2), activation, noise)


def tuned_population(tuning: Any, activation: Activation, noise: float) -> Population:
    """The user's ``(gains, biases)``, or their function from values to rates, neurons last."""
    if not callable(tuning):
        try:
            gains, biases = np.array(tuning, float)
            return _decoded(gains.ravel(), biases.ravel(), activation, noise)
        except (TypeError, ValueError) as error:
            raise InputError(f"tuning must be a function or (gains, biases): {error}") from None
    sample = np.asarray(tuning(_FIT_POINTS))
    if sample.ndim != 2 or len(sample) != len(_FIT_POINTS):
        raise InputError(
            f"tuning gave shape {sample.shape}; return a row per value, a column per neuron"
        )

    def curves(currents: Array) -> Array:
        return np.reshape(tuning(currents[..., 0].ravel()), currents.shape)

    return _decoded(np.ones(sample.shape[1]), np.zeros(sample.shape[1]), curves, noise)


def spiking_population(n_neurons: int) -> Population:
    """On and off cells that fire tonically. Their rates are in spikes per step.

    Each rate runs from zero to twice its resting value across the range, so the spike count is
    linear in the value, and the mean rate is the same whatever is coded.
    """
    signs = (-1.0) ** np.arange(n_neurons)
    resting = np.linspace(*_RESTING_HZ, n_neurons) * STEP_SECONDS
    group_totals = np.where(signs > 0, resting[::2].sum(), resting[1::2].sum())
    return Population(signs * resting, resting, signs / (2 * group_totals), "relu")


def _evenly_spaced(n_neurons: int, gain: float, reach: float) -> tuple[Array, Array]:
    gains = gain * (-1.0) ** np.arange(n_neurons)
    return gains, -gains * np.linspace(-reach, reach, n_neurons)


def _decoded(gains: Array, biases: Array, activation: Activation, noise: float) -> Population:
    """Least-squares decoders for rates that carry noise of this sd."""
    rates = Population(gains, biases, 0 * gains, activation).rates(_FIT_POINTS)
    if not np.isfinite(rates).all():
        raise InputError("the tuning curves are not finite everywhere from -1 to 1")
    ridge = noise * np.sqrt(len(rates)) * np.eye(len(gains))
    targets = np.r_[_FIT_POINTS, 0 * gains]
    decoders = np.linalg.lstsq(np.vstack([rates, ridge]), targets, rcond=1e-15)[0]
    return Population(gains, biases, decoders, activation)
