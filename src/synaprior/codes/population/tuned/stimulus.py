"""What the cases' evidence means to each tuned cell."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from synaprior.codes.population.dynamics.propagation import VETO
from synaprior.codes.population.tuned.factors import Factors, Grid
from synaprior.errors import InputError
from synaprior.models.nonlinear.distributions.circular import fused
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.evidence import Evidence
from synaprior.support.checks import Floats, Mask
from synaprior.support.circular import wrapped

_FURTHEST_PEAK = 1e6  # Beyond a pool's edge, in steps from cell to cell.
_CONJUGATE = "normal", "von_mises", "equals"  # These need no pool to take in a noisy reading.


@dataclass(frozen=True, eq=False)
class Stimulus:
    """Arrays have an axis for the case, and then one for each pool of a variable's scope.

    A pool that is observed has only its nearest cell on. The value seldom falls on that cell, so
    the tables that it enters are gated off, and come as input instead, at the value itself.
    """

    factors: Factors
    grids: dict[int, Grid]
    values: Floats
    is_set: Mask
    sensors: dict[int, tuple[int, Equation]]  # Of a variable: its reading's column and equation.

    @classmethod
    def of(cls, factors: Factors, grids: dict[int, Grid], evidence: Evidence) -> "Stimulus":
        model, n, read = factors.model, len(factors.model.names), evidence.model
        sensors = {
            read.parents[k][0]: (k, read.equations[k]) for k in range(n + 1, len(read.names), 2)
        }
        if (blank := np.isnan(evidence.values[:, :n]) & model.is_flat).any():
            row, i = np.argwhere(blank)[0]
            raise InputError(
                f"row {row + 1}: '{model.names[i]}' is flat, and code 'population' has no cells "
                "for it; give its exact value, or give it a prior"
            )
        for i in sensors:
            if i not in grids and model.equations[i].family not in _CONJUGATE:
                raise InputError(
                    f"evidence_sd: '{model.names[i]}' has no pool, and is not normal; add a "
                    f"variable for the reading, as in seen ~ normal({model.names[i]}, sd), or use "
                    "code='sampling'"
                )
        return cls(factors, grids, evidence.values, evidence.intervened, sensors)

    def only(self, rows: Any) -> "Stimulus":
        return replace(self, values=self.values[rows], is_set=self.is_set[rows])

    @np.errstate(all="ignore")
    def inputs(self, probing: bool = False) -> Floats:
        """For a junction tree: each scope's log likelihoods, and then the tables' gates. For
        ``probing``, a peak that falls between two cells is given to one of them.
        """
        model, parts = self.factors.model, []
        gates = np.ones((len(self.values), len(model.names)))
        for i, equation in enumerate(model.equations):
            arguments, x = self.arguments(i), self.column(i, i)
            logs = self.observed(i, arguments, probing)
            if grid := self.grids.get(i):
                is_told = self.is_told(i) | probing
                gates[:, i], hidden = ~is_told & np.isnan(x).ravel(), grid.log_widths
                if is_told.any():
                    table = self.factors.log_table(i, grid, arguments)
                    if probing:
                        table = self._raised(i, table, equation, grid.values, arguments)
                    hidden = hidden + np.where(is_told.reshape(x.shape), table, 0.0)
                logs = np.where(np.isnan(x), hidden, logs + self.clamp(i))
            parts.append(self.flat(i, logs + self.reading(i, arguments, probing)[0]))
        return np.hstack([as_input(np.hstack(parts)), gates])

    def thinned(self, inputs: Floats, stride: int) -> tuple[Floats, Floats]:
        """The same, with one cell in ``stride`` left on in each hidden continuous pool; and by how
        much that should lower the log evidence.
        """
        vetoes, loss = [], np.zeros(len(inputs))
        for i, equation in enumerate(self.factors.model.equations):
            veto: Any = 0.0
            if i in self.grids and not equation.is_discrete:
                is_hidden = np.isnan(self.column(i, i))
                veto = VETO * is_hidden * (np.arange(len(self.grids[i].values)) % stride > 0)
                loss += np.log(stride) * is_hidden.ravel()
            vetoes.append(self.flat(i, veto))
        return inputs + np.hstack([*vetoes, np.zeros((len(inputs), len(vetoes)))]), loss

    def is_told(self, i: int) -> Mask:
        """For each case, whether variable i's equation hears a number that is given."""
        outside = [k for k in self.factors.heard[i] if not self.factors.model.states[k]]
        return np.isfinite(self.values[:, outside]).sum(axis=1) > 0

    def observed(self, i: int, arguments: list[Floats], probing: bool) -> Any:
        """The log density of its value, where that is seen."""
        equation, x = self.factors.model.equations[i], self.column(i, i)
        is_seen = ~np.isnan(x) & ~self.is_set[:, i].reshape(x.shape)
        if equation.family in ("flat", "equals") or not is_seen.any():
            return 0.0
        logs = equation.log_density(x, *arguments)
        logs = self._raised(i, logs, equation, x, arguments) if probing else logs
        logs[~is_seen.ravel()] = 0
        return logs

    def clamp(self, i: int) -> Any:
        """For a pool, the veto on all but the nearest cell, where its value is given."""
        grid, x = self.grids[i], self.column(i, i)
        if np.isnan(x).all():
            return 0.0
        return VETO * (~np.isnan(x) & (np.arange(len(grid.values)) != grid.nearest(x)))

    def reading(self, i: int, arguments: list[Floats], probing: bool = False) -> tuple[Any, ...]:
        """The log likelihood of any noisy reading, and then the variable's mean and variance."""
        if i not in self.sensors:
            return 0.0, None, None
        column, sensor = self.sensors[i]
        log_sd, reading = (self.column(column + k, i) for k in (-1, 0))
        if grid := self.grids.get(i):
            mean, variance = np.where(np.isnan(x := self.column(i, i)), grid.values, x), 0.0
        else:
            mean, variance = self.factors.model.equations[i].distribution.moments(*arguments)
        total, is_blank = variance + np.exp(2 * log_sd), np.isnan(reading)
        own: Any = [mean, 1 / total if sensor.support == "circle" else np.sqrt(total)]
        if not grid and self.factors.model.equations[i].support == "circle":
            kappa = np.where(is_blank, 0.0, np.exp(-2 * log_sd))
            logs, *after = fused(arguments[0], arguments[1], np.nan_to_num(reading), kappa)
        else:
            logs, gain = sensor.log_density(reading, *own), np.where(is_blank, 0, variance / total)
            after = [mean + gain * np.nan_to_num(reading - mean), variance * (1 - gain)]
        logs = self._raised(i, logs, sensor, reading, own) if probing else logs
        return np.where(is_blank, 0.0, logs), *after

    def arguments(self, i: int) -> list[Floats]:
        values = self.factors.laid_out(i, self.grids)
        for k in self.factors.heard[i]:
            if not (is_hidden := np.isnan(x := self.column(k, i))).all():
                values[k] = np.where(is_hidden, values.get(k, np.nan), x) if is_hidden.any() else x
        return self.factors.arguments(i, values)

    def column(self, k: int, i: int) -> Floats:
        """Variable k's values, shaped for variable i's scope."""
        return self.values[:, k].reshape(-1, *[1] * len(self.factors.scopes[i]))

    def flat(self, i: int, values: Any) -> Floats:
        """[case, cell]"""
        shape = len(self.values), *(len(self.grids[k].values) for k in self.factors.scopes[i])
        return np.broadcast_to(values, shape).reshape(len(self.values), -1)

    def _raised(
        self, i: int, logs: Floats, equation: Equation, x: Floats, arguments: Any
    ) -> Floats:
        """Where x passes the mode from one cell to the next, the density's whole mass is between
        them. If it is too narrow for either to see, it is worth one over that step. A cell at an
        edge likewise stands for a peak beyond it.
        """
        if equation.states:
            return logs
        mode, is_angle = equation.mode(*arguments), equation.support == "circle"
        peaks, gaps = equation.log_density(mode, *arguments), x - mode
        gaps = wrapped(gaps) if is_angle else gaps
        for axis, k in enumerate(reversed(self.factors.scopes[i]), 1):
            if (
                self.factors.model.equations[k].is_discrete
                or axis > gaps.ndim
                or gaps.shape[-axis] < 2
            ):
                continue
            own, gap, peak, seen, centre = (
                np.moveaxis(part.reshape(*[1] * (logs.ndim - part.ndim), *part.shape), -axis, -1)
                for part in (logs, gaps, peaks, x, mode)
            )
            step = np.roll(seen, -1, -1) - seen - (np.roll(centre, -1, -1) - centre)
            step = wrapped(step) if is_angle else step
            is_passed = gap * (gap + step) <= 0
            if self.factors.model.names[k] in self.factors.model.angles.seen_wrapped:
                is_passed[..., -1] &= abs(step[..., -1]) <= 2 * abs(step[..., -2])  # Else it jumps.
            if not self.grids[k].is_ring:
                step[..., -1] = step[..., -2]
                ends = gap[..., [0, -1]] / step[..., [0, -1]] * [1, -1]
                is_passed[..., -1] = False
                is_passed[..., [0, -1]] |= (ends > 0) & (ends < _FURTHEST_PEAK)
            worth = -np.log(abs(step))
            np.maximum(own, worth, out=own, where=is_passed & (peak > worth))
        return logs


def as_input(logs: Floats) -> Floats:
    return np.fmin(np.fmax(logs, VETO), -VETO)
