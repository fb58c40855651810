"""The dynamics that have names."""

from synaprior.dynamics.dynamics import Dynamics
from synaprior.dynamics.gradient import GradientDescent
from synaprior.dynamics.predictive import PredictiveCoding
from synaprior.errors import InputError
from synaprior.support.checks import check_choice

DYNAMICS: dict[str, Dynamics] = {
    "fast": PredictiveCoding(),
    "paper": GradientDescent(),
    # Slower than the neurons fire, and heavily damped.
    "spiking": PredictiveCoding(0.04, 2.0, 0.08, integrating=True, neuron="integrate_and_fire"),
}


def as_dynamics(dynamics: str | Dynamics) -> Dynamics:
    if isinstance(dynamics, Dynamics):
        return dynamics
    if isinstance(dynamics, type) and issubclass(dynamics, Dynamics):
        raise InputError(f"dynamics is a class; give an instance, {dynamics.__name__}()")
    check_choice("dynamics", dynamics, DYNAMICS)
    return DYNAMICS[dynamics]
