"""The posterior for every pair of sensed values, from two pools of tuned cells.

Each pool has a cell for every cause that its sensor can tell apart, and the second for every value
of the query too. The prior, with all else summed out, is the weights from the first to the second.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from synaprior.program.assignment import assign
from synaprior.program.operations import Normalise, Program
from synaprior.program.signals import constant, parameter, signal
from synaprior.run.machine import Machine
from synaprior.support.checks import Floats

_LEAST, _RATES_AT_ONCE = 1e-300, 500_000


class Pools(NamedTuple):
    first: Floats  # [sensed value, cell]: log likelihoods.
    second: Floats
    weights: Floats  # [second's cell, first's cell]
    strength: float = 1.0  # Of every cell's output. Dead cells have none.

    def in_neurons(self, decoders: Floats | sparse.csr_array) -> Floats:
        """[first's value, second's value, output], by these weights from the second pool."""
        shape, found = self.second.shape, []
        program = _program(*shape, self.first.shape[1], self.strength)
        program = program.with_parameters({"weights": self.weights, "second": self.second})
        size = 1 + _RATES_AT_ONCE // self.second.size
        for heard in np.split(self.first, range(size, len(self.first), size)):
            machine = Machine(program, len(heard), {"first": heard.copy()})
            machine.run("answer")
            found.append(machine["rates"].reshape(-1, shape[1]) @ decoders)
        return np.vstack(found).reshape(len(self.first), shape[0], -1)

    @np.errstate(all="ignore")
    def in_formulas(self, decoders: Floats | sparse.csr_array) -> Floats:
        """The same sums, as products of matrices."""
        first, second = (np.exp(own - own.max(axis=1, keepdims=True)) for own in self[:2])
        priors = first @ self.weights.T + _LEAST
        if sparse.issparse(decoders):
            sums = (priors[:, None] * second).reshape(-1, second.shape[1]) @ decoders
        else:
            sums = np.dstack([(priors * own) @ second.T for own in decoders.T])
        return sums.reshape(len(first), len(second), -1) / (priors @ second.T)[..., None]


@lru_cache(64)
def _program(n_values: int, n_second: int, n_first: int, strength: float) -> Program:
    """A case is one value of the first sensor. The second pool answers for each of its own."""
    heard, early, message = signal("first", n_first), signal("", n_first), signal("", n_second)
    weights = parameter("weights", n_second, n_first, is_shared=True)
    drive = parameter("second", n_values, n_second, is_shared=True)
    currents, rates = signal("", n_values * n_second), signal("rates", n_values * n_second)
    starts, strengths = n_second * np.arange(n_values + 1), constant(strength)
    stage = [
        Normalise(early, heard, signal(""), heard, strengths, np.array([0, n_first])),
        *assign({message: np.log((weights * early.reshaped(1, n_first)).sum("copies") + _LEAST)}),
        *assign({currents.reshaped(n_values, n_second): drive + message.reshaped(1, n_second)}),
        Normalise(rates, currents, signal("", n_values), currents, strengths, starts),
    ]
    return Program({"answer": stage})
