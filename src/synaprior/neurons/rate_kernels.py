"""Encoding, firing and decoding rate neurons in a kernel.

Inner loops run across populations, so that they vectorise.
"""

from typing import Any, NamedTuple

import numpy as np

from synaprior.neurons.tuning import OVERDRIVE, Tuning
from synaprior.support.checks import Floats, Indices, frozen
from synaprior.support.fast_math import exp_as_ratio
from synaprior.support.jit import kernel_method, kernel_part

TILE = 256  # Populations that are worked on together, to stay in the first-level cache.
_LANES = 16
_LARGEST_EXPONENT = 700.0
_rate_at, _rate_given = kernel_method("at"), kernel_method("given")


class Firing(NamedTuple):
    """What a kernel's ``fire`` works on, for one case."""

    coded: Floats  # [population]: the input, as a share of the range.
    read: Floats  # [population]: the decoded output, in the same units.
    heard: Indices  # The populations whose output reaches anything. Others may be skipped.
    state: Floats  # [state variable, neuron, population]
    output: Floats  # [neuron, population], summed over steps by neurons that have state.
    scratch: Floats  # [4, TILE]


def rate_kernel(curve: Any, cells: Tuning, noise: float) -> Any:
    """The quickest form that suits these cells, or None if their currents would overflow."""
    gains, biases = curve.steepness * cells.gains, curve.steepness * cells.biases
    if OVERDRIVE * np.abs(gains).max() + np.abs(biases).max() > _LARGEST_EXPONENT:
        return None
    if gains.ndim == 1 and noise == 0 and np.ptp(np.abs(gains)) == 0:
        return AlikePopulations(
            curve, gains, biases, np.array(cells.decoders), np.exp(-biases), np.exp(biases)
        )
    own = (frozen(np.atleast_2d(part).T) for part in (gains, cells.decoders))
    return OwnWeights(curve, *own, biases, float(noise))


class AlikePopulations(NamedTuple):
    """Undamaged populations whose gains differ only in sign.

    Since ``exp(gain * x + bias) = exp(gain * x) exp(bias)``, the neurons of a population
    share one exponential.
    """

    curve: Any
    gains: Floats
    biases: Floats
    decoders: Floats
    falling: Floats  # exp(-biases)
    rising: Floats

    def fire(self, firing: Firing) -> None:
        x, read, down, up = (
            firing.scratch[0],
            firing.scratch[1],
            firing.scratch[2],
            firing.scratch[3],
        )
        for first in range(0, len(firing.heard), TILE):
            heard = firing.heard[first : first + TILE]
            width = -(-len(heard) // _LANES) * _LANES
            for i in range(len(heard)):
                x[i] = firing.coded[heard[i]]
            for i in range(width):
                above, below = exp_as_ratio(abs(self.gains[0]) * x[i])
                down[i], up[i], read[i] = below / above, above / below, 0.0
            for k in range(len(self.gains)):
                gain, bias, decoder = self.gains[k], self.biases[k], self.decoders[k]
                falling, rising = self.falling[k], self.rising[k]
                falls, rises = (down, up) if gain > 0 else (up, down)
                for i in range(width):
                    read[i] += decoder * _rate_given(
                        self.curve, gain * x[i] + bias, falling * falls[i], rising * rises[i]
                    )
            for i in range(len(heard)):
                firing.read[heard[i]] = read[i]


class OwnWeights(NamedTuple):
    """Any other populations. Weights are [neuron, population], with one column if all are alike."""

    curve: Any
    gains: Floats
    decoders: Floats
    biases: Floats
    noise: float

    def fire(self, firing: Firing) -> None:
        saturate(firing)
        x, read = firing.coded, firing.read
        for k in range(len(self.biases)):
            gains, bias, decoders = self.gains[k], self.biases[k], self.decoders[k]
            if len(gains) == 1:
                gain, decoder = gains[0], decoders[0]
                for i in range(len(x)):
                    read[i] += decoder * _rate_at(self.curve, gain * x[i] + bias)
            else:
                for i in range(len(x)):
                    read[i] += decoders[i] * _rate_at(self.curve, gains[i] * x[i] + bias)
            add_noise(read, decoders, self.noise)


@kernel_part
def saturate(firing: Firing) -> None:
    """Bring the coded values within their limits, and clear the outputs."""
    for i in range(len(firing.coded)):
        firing.coded[i] = min(max(firing.coded[i], -OVERDRIVE), OVERDRIVE)
        firing.read[i] = 0.0


@kernel_part
def add_noise(read: Floats, decoders: Floats, sd: float) -> None:
    if sd > 0:
        for i in range(len(read)):
            read[i] += decoders[i] * sd * np.random.standard_normal()
