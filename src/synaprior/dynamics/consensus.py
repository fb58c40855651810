"""Belief propagation in spikes.

A message is a slow current. Each spike of the sending clique raises it, and each spike of the
separator lowers it, so it comes to rest where the two fire alike. That needs no logarithm of a
spike count, and it spends the spikes on the states that are likely.
"""

from typing import Any

import numpy as np

from synaprior.dynamics.dynamics import Signals, States
from synaprior.dynamics.propagation import Propagation
from synaprior.dynamics import reference
from synaprior.dynamics.run import Run, State
from synaprior.dynamics.waves import Waves
from synaprior.support.checks import Floats
from synaprior.wiring.wiring import Wiring

_STEPS_PER_TURN = 100


class Consensus(Propagation):
    integrating, neuron, n_neurons = True, "exponential_integrate_and_fire", 20
    loop_gain = 0.3

    def in_rates(self) -> Waves:
        return Waves()

    def drive(self, wiring: Wiring, parameters: Any, signals: Signals) -> States:
        sent = wiring.connections["sums"].carry(signals.decoded["clique"])
        disagreement = sent - np.tile(signals.decoded["separator"], 2)
        # With fewer cells, each spike stands for more.
        gain = self.loop_gain * min(1, len(wiring.population.gains) / self.n_neurons) ** 0.5
        messages = signals.currents["message"] + gain * disagreement
        up, down = np.hsplit(messages, 2)
        return self.fired(wiring, signals, messages, up + down)

    def advance(self, run: Run, n_steps: int, tolerance: float) -> None:
        reference.advance(run, n_steps, tolerance)

    def error(self, run: Run, state: State) -> Floats:
        return self.error_of_average(run, state)

    def steps_needed(self, design: Wiring, parameters: Any) -> Floats:
        return np.full(len(parameters.clamped), _STEPS_PER_TURN * (design.depth + 1.0))
