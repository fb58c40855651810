"""One set of gains that serves every mask, for targets whose weights cannot change."""

import numpy as np

from synaprior import _limits
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.gains import SINGULAR, Gains, set_gains
from synaprior.circuit.questions import pose_one
from synaprior.errors import InputError
from synaprior.gaussian.evidence import Cases


def gains_for_any_mask(circuit: Circuit, case: Cases) -> Gains:
    """The gains with as few variables clamped as possible, and no population gated off.

    Clamping more only narrows the loop's spectrum, so these stay stable for every mask.
    """
    n = len(circuit.ranges)
    if n * max(circuit.n_states, circuit.n_neurons * circuit.integrating) > _limits.DENSE_EXPORT:
        raise InputError(
            f"this format stores dense matrices, and with {n:,} variables one would pass the limit "
            f"of {_limits.DENSE_EXPORT:,} weights; use to_nengo or synapses, which are sparse"
        )
    if circuit.tissue.rate_noise > 0:
        raise InputError("rate noise is no part of the weights; add it in the target instead")
    has_flat = np.isinf(circuit.model.variances).any()
    if has_flat and case is None:
        raise InputError(
            "with flat priors, not every mask has an answer; give a case (case= or --given) "
            "whose variables will always be observed"
        )
    evidence = pose_one(circuit, case if has_flat else None)[1]
    gains = set_gains(circuit, evidence.clamped, evidence.in_force, ~evidence.clamped).of(0)
    if min(gains.slowest, gains.slowest_constraint) <= SINGULAR:
        raise InputError("the network is too stiff for one set of weights; use to_nengo instead")
    return gains
