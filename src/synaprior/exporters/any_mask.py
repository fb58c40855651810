"""One set of step parameters that serves every mask, for targets whose weights cannot change."""

import numpy as np

from synaprior.compilers.circuit import Circuit
from synaprior.dynamics.gaussian.step_parameters import StepParameters
from synaprior.errors import InputError
from synaprior.inference.gaussian.fixed_weights import refuse_rate_noise
from synaprior.inference.question import Conditions
from synaprior.inference.questions import ask_one
from synaprior.models.gaussian.evidence import Cases
from synaprior.support import limits


def parameters_for_any_mask(circuit: Circuit, case: Cases) -> StepParameters:
    """Those with as few variables clamped as possible, and no population gated off.

    Clamping more only narrows the loop's spectrum, so these stay stable for every mask.
    """
    n = len(circuit.ranges)
    if n * max(2 * n, circuit.n_neurons * circuit.integrating) > limits.DENSE_EXPORT:
        raise InputError(
            f"this format stores dense matrices, and with {n:,} variables one would pass the limit "
            f"of {limits.DENSE_EXPORT:,} weights; use to_nengo or synapses, which are sparse"
        )
    refuse_rate_noise(circuit.wiring)
    has_flat = np.isinf(circuit.model.variances).any()
    if has_flat and case is None:
        raise InputError(
            "with flat priors, not every mask has an answer; give a case (case= or --given) "
            "whose variables will always be observed"
        )
    question = ask_one("this export", circuit, Conditions(case if has_flat else None))
    everyone = ~question.evidence.clamped
    parameters = question.step_parameters(np.arange(1), question.job(1), everyone, any_mask=True)
    if np.isinf(circuit.rule.steps_needed(circuit.design, parameters)[0]):
        raise InputError("the network is too stiff for one set of weights; use to_nengo instead")
    return parameters
