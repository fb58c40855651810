"""One step of the forward algorithm, as static cases in which the lags are set to each state."""

import numpy as np
import pandas as pd

from synaprior.models.cases import distinct
from synaprior.models.discrete import evidence as discrete
from synaprior.models.nonlinear import evidence as nonlinear
from synaprior.models.temporal.network import TemporalNetwork
from synaprior.reference.discrete.elimination import Elimination
from synaprior.reference.nonlinear.exact import solve
from synaprior.reference.temporal.forward import Transitions, joint_states
from synaprior.support.checks import Floats, Indices, Mask
from synaprior.support.circular import of_mixture


def discrete_transitions(
    model: TemporalNetwork, evidence: discrete.Evidence, by_pairs: bool, rows: Indices
) -> Transitions:
    """The answers are the probabilities of the model's own states.

    Later rows weigh the states after, and the answers are then needed ``by_pairs`` of states.
    """
    states, n_own = joint_states(model), len(model.state_columns)
    kinds, firsts = distinct(np.hstack([evidence.likelihoods[rows], evidence.intervened[rows]]))
    shape = len(firsts), len(states), len(states)

    def given(kind: Indices, before: Indices, after: Indices | None = None) -> discrete.Evidence:
        cases, offsets = rows[firsts][kind], model.step.offsets
        observed, intervened = evidence.observed[cases], evidence.intervened[cases]
        observed[:, model.past], intervened[:, model.past] = states[before], True
        chances = evidence.likelihoods[cases]
        if after is not None:
            observed[:, model.present] = states[after]
            for i in model.present:
                own = chances[:, offsets[i] : offsets[i + 1]]
                own *= np.arange(own.shape[1]) == observed[:, [i]]
        return discrete.Evidence(model.step, pd.Index(cases), chances, observed, intervened)

    cells = np.nonzero(np.ones(shape[:2]))
    joint = Elimination(given(*cells), model.present.tolist())
    logs = np.hstack([joint.log_joint(b).reshape(len(states), -1) for b in joint.batches()]).T
    logs = logs.reshape(shape)
    cells = np.nonzero(logs > -np.inf) if by_pairs else cells
    single, chances = Elimination(given(*cells)), np.zeros((*shape[: len(cells)], n_own))
    for batch in single.batches():
        own = tuple(axis[batch] for axis in cells)
        chances[own] = np.nan_to_num(single.marginals(batch)[0][:, :n_own])
    formula = "rba,rbas->rs" if by_pairs else "rba,rbs->rs"
    return Transitions(logs[kinds], lambda shares: np.einsum(formula, shares, chances[kinds]))


def nonlinear_transitions(
    model: TemporalNetwork, evidence: nonlinear.Evidence, rows: Indices
) -> Transitions:
    """The answers are the means of the model's own variables, their sd, and the probabilities."""
    states, n = joint_states(model), len(model.names)
    kinds, firsts = distinct(np.hstack([evidence.values[rows], evidence.intervened[rows]]))
    seen = evidence.values[rows[firsts]][:, None, model.present]
    agrees = (np.isnan(seen) | (seen == states)).all(axis=2)
    shape = len(firsts), len(states), len(states)
    kind, before, after = cells = np.nonzero(np.broadcast_to(agrees[:, None], shape))
    cases = rows[firsts][kind]
    values, intervened = evidence.values[cases], evidence.intervened[cases]
    values[:, model.past], values[:, model.present] = states[before], states[after]
    intervened[:, model.past] = True
    given = nonlinear.Evidence(evidence.model, pd.Index(cases), values, intervened)
    logs, parts = np.full(shape, -np.inf), np.zeros((*shape, 2 * n + len(model.state_columns)))
    parts[cells], logs[cells] = solve(given, n, row_of_case=cases)
    return Transitions(logs[kinds], lambda shares: _mixed(shares, parts[kinds], model.is_angle[:n]))


def _mixed(shares: Floats, parts: Floats, is_angle: Mask) -> Floats:
    n = len(is_angle)

    def average(values: Floats) -> Floats:
        return np.asarray(np.einsum("rba,rbav->rv", shares, values))

    # Measuring from the likeliest part keeps a value that they all share exact.
    likeliest = shares.reshape(len(shares), -1).argmax(axis=1)
    origin = parts.reshape(len(parts), -1, parts.shape[-1])[np.arange(len(parts)), likeliest, :n]
    offsets = parts[..., :n] - origin[:, None, None]
    shift = average(offsets)
    variance = average(parts[..., n : 2 * n] ** 2 + (offsets - shift[:, None, None]) ** 2)
    mixed = np.hstack([origin + shift, np.sqrt(variance), average(parts[..., 2 * n :])])
    for i in np.flatnonzero(is_angle):
        flat = (
            own.reshape(len(mixed), -1) for own in (shares, parts[..., i], parts[..., n + i] ** 2)
        )
        mixed[:, [i, n + i]] = np.where(
            variance[:, i] > 0, of_mixture(*flat), mixed.T[[i, n + i]]
        ).T
    return mixed
