"""What all dynamics share that descend a Gaussian model's prediction errors."""

from typing import Any

import numpy as np

from synaprior.dynamics import residuals
from synaprior.dynamics.dynamics import Clamps, Dynamics, Job, Signals
from synaprior.dynamics.step_parameters import StepParameters, choose_step_parameters
from synaprior.support.checks import Floats, Mask
from synaprior.wiring.wiring import Wiring

_TIME_CONSTANTS = 15


class Descent(Dynamics):
    """The base for a dynamics of linear-Gaussian circuits. A subclass need only write ``drive``.

    The step sizes put the loop's largest eigenvalue at ``loop_gain``. ``docs/extending.md``
    says what ``drive`` is given.
    """

    # The share of the way that a variable with no evidence below it moves to its parents'
    # prediction. At 0, such variables stay in the loop.
    follow = 0.0
    local_steps = True  # Whether each variable has a step size of its own.

    @property
    def takes_constraints(self) -> bool:
        """Whether it can enforce an equation that has no variance."""
        return "multiplier" in self.synaptic

    def damping(self, slowest: Floats) -> tuple[Floats, Floats]:
        """From the loop's smallest eigenvalue: a friction, and the log error's fall in a step."""
        return np.zeros_like(slowest), np.minimum(slowest, 0.2)

    def step_parameters(
        self, design: Wiring, clamps: Clamps, seed: int, job: Job
    ) -> StepParameters:
        return choose_step_parameters(self, design, clamps, seed, job)

    def error(self, design: Wiring, parameters: Any, signals: Signals, ranges: Floats) -> Floats:
        return residuals.error_bound(design, parameters, signals, ranges)

    def error_of_average(
        self, design: Wiring, parameters: Any, signals: Signals, ranges: Floats
    ) -> Floats:
        return residuals.error_of_average(design, parameters, signals)

    def steps_needed(self, design: Wiring, parameters: Any) -> Floats:
        following = (design.depth + _TIME_CONSTANTS) / (self.follow or 1)
        with np.errstate(divide="ignore"):
            return _TIME_CONSTANTS / parameters.decay[:, 0] + following

    def needed_states(self, design: Wiring, parameters: Any) -> Mask:
        own = {"error": parameters.weight > 0, "multiplier": parameters.constraint}
        return np.hstack([own.get(layer.role, ~parameters.clamped) for layer in design.layers])
