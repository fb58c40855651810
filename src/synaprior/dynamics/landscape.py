"""The log density and its gradient, as a nonlinear circuit's populations report them."""

from typing import NamedTuple

import numpy as np

from synaprior.dynamics import cascade
from synaprior.dynamics.cascade import Activity
from synaprior.support.checks import Floats, Indices
from synaprior.wiring.wiring import Wiring

_NUDGE = 1e-4  # In local sd.
_FLATTEST = 1e-10
_MOST_COUPLED = 400  # With more moving currents than this, each gets only a scale of its own.


class Felt(NamedTuple):
    activity: Activity
    force: Floats  # [moving current, lane]
    log_density: Floats  # [lane]


class Curvature(NamedTuple):
    """``root @ root.T`` is the inverse of the curvature's size in each direction."""

    root: Floats
    sd: Floats  # Of each current, if the others held still.
    downhill: Floats | None  # A direction in which this is a minimum, if there is one.


class Landscape(NamedTuple):
    """One case's. ``gates`` has a weight for each term, and ``moving`` lists slow currents."""

    wiring: Wiring
    gates: Floats
    moving: Indices

    def feel(self, currents: Floats, squeeze: float = 1.0) -> Felt:
        """``squeeze`` moves the inputs along the tuning curves, which should change nothing."""
        wiring, links = self.wiring, self.wiring.connections
        activity = cascade.at_rest(wiring, currents)
        if squeeze != 1:
            cascade.fire(cascade.cascade_of(wiring), wiring.order, activity)
            cascade.widen(wiring, activity, squeeze)
        cascade.fire(cascade.cascade_of(wiring), wiring.order, activity)
        outputs, terms = activity.outputs.T, links["gates"].carry(self.gates[None])
        forces = _gated(links["force_gates"].carry(terms), links["forces"].carry(outputs))
        log_density = _gated(terms, links["densities"].carry(outputs)).sum(axis=1)
        return Felt(activity, links["pushes"].carry(forces).T[self.moving], log_density)

    def curvature(self, currents: Floats, sd: Floats) -> Curvature:
        """At one point, by nudging each current and feeling how the force answers."""
        n = len(self.moving)
        bend = np.empty((n, n))
        for chosen in np.array_split(np.arange(n), 1 + n // 64):
            nudged = np.repeat(currents[:, None], 1 + len(chosen), axis=1)
            nudged[self.moving[chosen], 1 + np.arange(len(chosen))] += _NUDGE * sd[chosen]
            force = self.feel(nudged).force
            bend[:, chosen] = (force[:, :1] - force[:, 1:]) / (_NUDGE * sd[chosen])
        bend = np.nan_to_num(bend + bend.T, nan=0, posinf=0, neginf=0) / 2
        own = np.maximum(np.abs(bend.diagonal()), 1e-4 / sd**2) ** -0.5
        if n > _MOST_COUPLED:
            return Curvature(np.diag(own), own, None)
        sizes, directions = np.linalg.eigh(bend * own * own[:, None])
        root = own[:, None] * directions / np.sqrt(np.maximum(np.abs(sizes), _FLATTEST))
        return Curvature(root, own, root[:, 0] if n and sizes[0] < -1e-3 else None)


def _gated(gates: Floats, signals: Floats) -> Floats:
    """A shut gate passes nothing, not even a NaN."""
    return np.where(gates != 0, gates * signals, 0)
