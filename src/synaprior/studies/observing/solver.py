"""From one condition's parameters to the distribution of each of its trials' reports."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from synaprior.codes.population.tuned.factors import Grid
from synaprior.codes.population.tuned.streams.tables import log_chances
from synaprior.errors import InputError
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.numbered_states import state_numbers
from synaprior.studies.observing import placing
from synaprior.studies.observing.conditions import Condition
from synaprior.studies.observing.draws import Counts, Posteriors, by_trial
from synaprior.studies.observing.equations import OWN, Values
from synaprior.studies.observing.mixtures import BLUR, Mixture
from synaprior.studies.observing.pools import Pools
from synaprior.support.checks import Floats, Indices
from synaprior.support.circular import wrapped

Numbers = Mapping[str, float]
_MOST_SENSED = {1: 1500, 2: 400}  # Values of each sensor, by their number.
_VETO = -1e4


class _Side(NamedTuple):
    """A pool, with a cell for each group of the hidden variables' joint values."""

    sensor: str | None
    cell_of: Indices  # For each joint value.
    members: Indices  # One joint value of each cell.


class Solver:
    """Its cells are placed for the ``anchor``'s parameters, and serve any that are near. Whatever a
    change of parameters does not reach is then not worked out again.
    """

    def __init__(
        self,
        condition: Condition,
        anchor: Numbers,
        report: str,
        in_neurons: bool,
        fineness: float = 1.0,
    ) -> None:
        self.condition, self.anchor, self.report = condition, anchor, report
        self.in_neurons, self.fineness, self._kept = in_neurons, fineness, dict[str, Any]()
        self.beliefs = beliefs = condition.beliefs
        self.is_angle, self.evidence = (
            condition.query in beliefs.angles,
            condition.sensed + condition.given,
        )
        self.needed = beliefs.above([condition.query, *self.evidence])
        self.hidden = [k for k in self.needed if beliefs.is_drawn(k) and k not in self.evidence]
        self._place()
        self.sides = self._sides()

    def refined(self, fineness: float) -> "Solver":
        return Solver(self.condition, self.anchor, self.report, self.in_neurons, fineness)

    def likelihoods(self, responses: Floats, changes: Numbers) -> Floats:
        """Of the condition's own responses, before any lapse, with these changes of parameters."""

        def found(parameters: Numbers) -> Floats:
            if isinstance(own := self.answer(parameters), Mixture):
                return own.densities(responses)
            return np.where(responses == 1, own, 1 - own)

        asked = [*self.needed, *OWN]
        names = [
            *self.beliefs.above(asked),
            *self.beliefs.above(self.condition.sensed, True),
            "noise_sd",
        ]
        return self._once("likelihoods", names, {**self.anchor, **changes}, found)

    def answer(self, parameters: Numbers | None = None) -> Mixture | Floats:
        """Before any lapse: each trial's estimate, or its chance of a yes."""
        parameters = parameters or self.anchor
        condition, values = self.condition, self._values(parameters)
        own = {k: float(values[k]) for k in OWN if k in values.equations or k in values}
        for name, value in own.items():
            if not OWN[name][0] <= value <= OWN[name][1]:
                raise InputError(
                    f"{name} comes to {value:g}; keep it from {OWN[name][0]:g} to {OWN[name][1]:g}"
                )
        heard = self.beliefs.above(condition.sensed, in_world=True)
        weights = self._once("weights", heard, parameters, self._trial_weights)
        believed = self.beliefs.above([*self.needed, "retention"])
        found = self._once("beliefs", believed, parameters, self._posteriors)
        counts = (
            Counts.poisson(own["n_spikes"])
            if "n_spikes" in own
            else Counts.about(own.get("n_samples", 1))
        )
        axes = tuple(
            k
            for k, side in enumerate(self.sides)
            if side.sensor and not self.beliefs.equations[side.sensor].is_discrete
        )
        if condition.kind == "choice":
            chances = self._choosing(*found, counts, own.get("choice_noise"), axes)
            return by_trial(*weights, chances[..., None])[:, 0]
        noise = parameters["noise_sd"]
        if self.report != "sample":
            return Mixture.of(*weights, found, noise, self.is_angle, axes)
        if counts.numbers == [1]:
            chances, is_whole = (
                by_trial(*weights, found.chances),
                self.beliefs.equations[condition.query].is_discrete,
            )
            return Mixture.of(
                chances[:, :1] ** 0,
                chances,
                found.values[None],
                noise,
                self.is_angle,
                (1,) * (not is_whole),
            )
        averaged = found.on_a_ring if self.is_angle else found.on_a_line
        return averaged(weights, counts, noise, self.fineness)

    def _choosing(
        self,
        chances: Floats,
        prior: float,
        counts: Counts,
        noise: float | None,
        axes: tuple[int, ...],
    ) -> Floats:
        """A rule that is steeper than the sensed values' spacing is softened to that."""
        if self.report == "sample" and noise is None:
            return counts.majority(chances, prior)
        odds = special.logit(chances.clip(1e-15, 1 - 1e-15))
        softness = noise or (1e-6 if self.report == "mode" else 1.0)
        softened = Mixture.of(odds, odds, odds, softness / BLUR, False, axes).sds * BLUR
        chances = special.expit(odds / softened)
        return counts.majority(chances, prior) if self.report == "sample" else chances

    def _once(
        self, stage: str, names: Iterable[str], parameters: Numbers, make: Callable[[Numbers], Any]
    ) -> Any:
        if any(parameters[k] != self.anchor[k] for k in names if k in parameters):
            return make(parameters)
        if stage not in self._kept:
            self._kept[stage] = make(parameters)
        return self._kept[stage]

    def _values(self, parameters: Numbers, hidden: Mapping[str, Floats] = {}) -> Values:
        return Values(self.beliefs.equations, {**parameters, **self.condition.known, **hidden})

    def _true_arguments(self, name: str, parameters: Numbers) -> list[Floats]:
        values = Values(self.beliefs.world, {**self.condition.columns, **parameters})
        return [
            own + np.zeros(len(self.condition.rows))
            for own in self.beliefs.world[name].arguments_at(values)
        ]

    def _place(self) -> None:
        """Parts that are wider apart than the motor noise would need that raised to cover them."""
        condition, beliefs, fineness = self.condition, self.beliefs, self.fineness
        n_smooth = sum(not beliefs.equations[k].is_discrete for k in self.hidden)
        noise = 0.0 if condition.kind == "choice" else self.anchor["noise_sd"]
        hidden = (
            (0.9, 0.9)
            if self.report == "mean" or condition.kind == "choice"
            else (0.1 if n_smooth < 2 else 0.35, 0.7)
        )
        sensed = (
            (1 / 16, 1 / 16)
            if len(condition.sensed) < 2
            else (1 / 4 if condition.kind == "choice" else 1 / 7, 1 / 2)
        )
        if self.report == "sample" and condition.kind != "choice":
            sensed = (0.6, 0.6) if len(condition.sensed) > 1 else (0.3, 0.3)

        def spacing(shares: tuple[float, float], scale: float, equation: Equation) -> float:
            is_alike = equation.support in ("real", "interval", "circle")  # In its units.
            return float(np.clip(noise * is_alike, *np.multiply(shares, scale))) / fineness

        most = int(_MOST_SENSED.get(len(condition.sensed), 0) * fineness)
        self.measured = {
            k: placing.for_sensed(
                beliefs.world[k],
                self._true_arguments(k, self.anchor),
                partial(spacing, sensed),
                most,
            )
            for k in condition.sensed
        }
        shown = {
            k: own
            for k, own in condition.columns.items()
            if k in self.needed and k in beliefs.truths
        }
        known = {**self.anchor, **condition.known}
        step = partial(spacing, hidden)
        self.placed = placing.for_hidden(
            beliefs, self.hidden, self.evidence, known, shown, step, fineness
        )

    def _grids(self, parameters: Numbers) -> dict[str, Grid]:
        """A uniform variable's cells follow its limits."""
        found: dict[str, Grid] = {}
        for name, own in self.placed.items():
            if isinstance(own, int):
                pools = {k: grid.values for k, grid in found.items()}
                own = placing.between(
                    *self.beliefs.equations[name].arguments_at(self._values(parameters, pools)), own
                )
            found[name] = own
        return found

    def _joint(self, parameters: Numbers) -> tuple[dict[str, Grid], Values]:
        """With each hidden variable's values along an axis of its own."""
        grids = self._grids(parameters)
        laid_out = zip(grids, np.ix_(*(own.values for own in grids.values())), strict=True)
        return grids, self._values(parameters, dict(laid_out))

    @np.errstate(all="ignore")
    def _sides(self) -> list[_Side]:
        """Joint values share a cell if a sensor's arguments are the same at both. The parameters
        are moved a little, so that none happens to make two alike.
        """
        moved = {
            k: v * (1 + 1e-4 * (2 + i) ** 0.5) + 1e-7
            for i, (k, v) in enumerate(self.anchor.items())
        }
        grids, values = self._joint(moved)
        self.shape = tuple(len(own.values) for own in grids.values())

        def grouped(*parts: Floats) -> Indices:
            codes = [
                pd.factorize(own.ravel(), use_na_sentinel=False)[0].reshape(own.shape)
                for own in parts
            ]
            keys = reduce(lambda a, b: a * (b.max() + 1) + b, codes, np.zeros((), np.int64))
            return pd.factorize(keys.ravel())[0].reshape(keys.shape)

        sensors = [None, None, *self.condition.sensed][-2:]
        causes = [
            grouped(*(self.beliefs.equations[k].arguments_at(values) if k else ())) for k in sensors
        ]
        asked = [grouped(own, np.asarray(values[self.condition.query])) for own in causes]
        order = (
            (0, 1)
            if (causes[0].max() + 1) * (asked[1].max() + 1)
            <= (causes[1].max() + 1) * (asked[0].max() + 1)
            else (1, 0)
        )
        found = []
        for k, codes in zip(order, (causes, asked), strict=True):
            cell_of = np.broadcast_to(codes[k], self.shape).ravel()
            members = np.empty(cell_of.max() + 1, np.int64)
            members[cell_of] = np.arange(len(cell_of))
            found.append(_Side(sensors[k], cell_of, members))
        return found

    def _trial_weights(self, parameters: Numbers) -> list[Floats]:
        """For each side, [trial, sensed value]."""
        found = []
        for name, _, _ in self.sides:
            if name is None:
                found.append(np.ones((len(self.condition.rows), 1)))
                continue
            grid, arguments = self.measured[name], self._true_arguments(name, parameters)
            logs = self.beliefs.world[name].log_density(
                grid.values, *(own[:, None] for own in arguments)
            )
            chances = np.exp(logs + grid.log_widths)
            found.append(chances / chances.sum(axis=1, keepdims=True))
        return found

    @np.errstate(all="ignore")
    def _weights(self, parameters: Numbers, with_given: bool = True) -> Floats:
        """Decay raises each root's prior to a power."""
        (grids, values), equations = self._joint(parameters), self.beliefs.equations
        retention = values["retention"] if "retention" in equations or "retention" in values else 1
        logs = [
            equations[k].log_density(values[k], *equations[k].arguments_at(values))
            for k in self.condition.given * with_given
        ]
        for axis, (name, grid) in enumerate(grids.items()):
            arguments = [
                np.reshape(own, (1,) * (len(grids) - own.ndim) + own.shape).swapaxes(axis, -1)
                for own in equations[name].arguments_at(values)
            ]
            own = log_chances(equations[name], grid, arguments)
            if retention != 1 and sum(map(self.beliefs.is_drawn, self.beliefs.above([name]))) == 1:
                own = np.where(
                    own > -np.inf, retention * (own - grid.log_widths) + grid.log_widths, own
                )
            logs.append(
                np.reshape(own, (1,) * (len(grids) - own.ndim) + own.shape).swapaxes(axis, -1)
            )
        total, (first, second) = np.asarray(sum(sorted(logs, key=np.size))), self.sides
        chances = np.broadcast_to(np.exp(total - total.max()), self.shape).ravel()
        shape = len(second.members), len(first.members)
        return np.bincount(
            second.cell_of * shape[1] + first.cell_of, chances, shape[0] * shape[1]
        ).reshape(shape)

    def pools(self, parameters: Numbers) -> tuple[Pools, Floats]:
        """With the value of the query that each of the second pool's cells stands for."""
        grids, equations, logs = self._grids(parameters), self.beliefs.equations, []
        for name, _, members in self.sides:
            places = np.unravel_index(members, self.shape) if self.shape else ()
            values = self._values(
                parameters, {k: grids[k].values[at] for k, at in zip(grids, places, strict=True)}
            )
            own: Any = np.zeros((1, 1))
            if name:
                own = equations[name].log_density(
                    self.measured[name].values[:, None], *equations[name].arguments_at(values)
                )
                own = np.maximum(own - own.max(axis=1, keepdims=True).clip(-1e300), _VETO)
            logs.append(own + np.zeros(len(members)))
        priors = self.beliefs.above([*self.hidden, *self.condition.given, "retention"])
        asked = values[self.condition.query] + np.zeros(len(members))
        if len(states := equations[self.condition.query].states) > 2:
            asked = state_numbers(states)[asked.astype(int)]
        return Pools(*logs, self._once("prior", priors, parameters, self._weights)), wrapped(
            asked, self.is_angle
        )

    @np.errstate(all="ignore")
    def _posteriors(self, parameters: Numbers) -> Any:
        """What the report needs of the posterior, at each pair of sensed values."""
        pools, asked = self.pools(parameters)
        read, prior = pools.in_neurons if self.in_neurons else pools.in_formulas, pools.weights
        if self.condition.given and "n_spikes" in self.beliefs.equations:
            prior = self._weights(parameters, with_given=False)
        prior = prior.sum(axis=1)
        if self.condition.kind == "choice":
            return read(asked[:, None])[..., 0], prior @ asked / prior.sum()
        if self.report == "mean" and not self.is_angle:
            return read(np.nan_to_num(asked)[:, None])[..., 0]
        if self.report == "mean":
            return np.arctan2(
                *np.moveaxis(read(np.column_stack([np.sin(asked), np.cos(asked)])), 2, 0)
            )
        values, cells = np.unique(asked, return_inverse=True)
        sums = sparse.csr_array((np.ones(len(cells)), (np.arange(len(cells)), cells)))
        chances = read(sums)
        if self.report == "sample":
            return Posteriors(values, chances, prior @ sums / prior.sum())
        is_smooth = not self.beliefs.equations[self.condition.query].is_discrete
        own = self._grids(parameters).get(self.condition.query)
        grid = (
            own
            if own and is_smooth
            else Grid(values, np.log(np.gradient(values)) * is_smooth, self.is_angle)
        )
        return grid.peaks(chances.reshape(-1, len(values)), is_smooth).reshape(chances.shape[:2])
