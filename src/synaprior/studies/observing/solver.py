"""From one condition's parameters to the distribution of each of its trials' reports."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse, special

from synaprior.codes.population.tuned.factors import Grid
from synaprior.errors import InputError
from synaprior.studies.observing.conditions import Condition
from synaprior.studies.observing.draws import Counts, Posteriors, by_trial
from synaprior.studies.observing.equations import OWN
from synaprior.studies.observing.layout import Layout, Numbers
from synaprior.studies.observing.mixtures import Mixture, covering
from synaprior.studies.observing.pools import Pools
from synaprior.support.checks import Floats


class Solver:
    """For parameters at or near the ``anchor``. What a change does not reach is worked out once."""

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
        self.layout, self.beliefs = Layout(condition, anchor, report, fineness), condition.beliefs
        self.is_angle, self.query = (
            condition.kind == "angle",
            self.beliefs.equations[condition.query],
        )
        sensors = (
            side.sensor and self.beliefs.equations[side.sensor] for side in self.layout.sides
        )
        self.smooth_axes = tuple(k for k, own in enumerate(sensors) if own and not own.is_discrete)
        self._in_world = self.beliefs.above(condition.sensed, in_world=True)

    def refined(self, fineness: float) -> "Solver":
        return Solver(self.condition, self.anchor, self.report, self.in_neurons, fineness)

    def likelihoods(self, responses: Floats, changes: Numbers) -> Floats:
        """Of the condition's own responses, before any lapse, with these changes of parameters."""

        def found(parameters: Numbers) -> Floats:
            if isinstance(own := self.answer(parameters), Mixture):
                return own.densities(responses, 1e-20 + 1e-6 * self.anchor["lapse"])
            return np.where(responses == 1, own, 1 - own)

        names = [*self.beliefs.above([*self.layout.needed, *OWN]), *self._in_world, "noise_sd"]
        return self._once("likelihoods", names, {**self.anchor, **changes}, found)

    def answer(self, parameters: Numbers | None = None) -> Mixture | Floats:
        """Before any lapse: each trial's estimate, or its chance of a yes."""
        parameters, layout = parameters or self.anchor, self.layout
        own = self._own_numbers(parameters)
        counts = Counts.about(own.get("n_samples", 1))
        counts = Counts.poisson(own["n_spikes"]) if "n_spikes" in own else counts
        weights = self._once("weights", self._in_world, parameters, layout.trial_weights)
        believed = self.beliefs.above([*layout.needed, "retention"])
        found = self._once("posteriors", believed, parameters, self._posteriors)
        if self.condition.kind == "choice":
            return by_trial(weights, self._choosing(found, counts, own.get("choice_noise")))[:, 0]
        noise = parameters["noise_sd"]
        if self.report != "sample":
            return Mixture.of(weights, found, noise, self.is_angle, self.smooth_axes)
        if counts.numbers == [1]:
            return found.drawn_once(weights, noise, self.is_angle, self.query.is_discrete)
        averaged = found.on_a_ring if self.is_angle else found.on_a_line
        return averaged(weights, counts, noise, self.fineness)

    def pools(self, parameters: Numbers) -> tuple[Pools, Floats]:
        """With the value of the query that each of the second pool's cells stands for."""
        first, second, asked = self.layout.inputs(parameters)
        names = self.beliefs.above([*self.layout.hidden, *self.condition.given, "retention"])
        weights = self._once("prior", names, parameters, self.layout.weights)
        return Pools(first, second, weights), asked

    def _once(
        self, stage: str, names: Iterable[str], parameters: Numbers, make: Callable[[Numbers], Any]
    ) -> Any:
        if any(parameters[k] != self.anchor[k] for k in names if k in parameters):
            return make(parameters)
        if stage not in self._kept:
            self._kept[stage] = make(parameters)
        return self._kept[stage]

    def _own_numbers(self, parameters: Numbers) -> dict[str, float]:
        values = self.layout.values(parameters)
        own = {name: float(values[name]) for name in OWN if name in self.beliefs.equations}
        for name, (least, most) in OWN.items():
            if not least <= own.get(name, least) <= most:
                raise InputError(
                    f"{name} comes to {own[name]:g}; keep it from {least:g} to {most:g}"
                )
        return own

    @np.errstate(all="ignore")
    def _posteriors(self, parameters: Numbers) -> Any:
        """What the report needs of the posterior, at each pair of sensed values."""
        pools, asked = self.pools(parameters)
        read, weights = pools.in_neurons if self.in_neurons else pools.in_formulas, pools.weights
        if self.condition.given and "n_spikes" in self.beliefs.equations:
            weights = self.layout.weights(parameters, with_given=False)
        prior = weights.sum(axis=1) / weights.sum()
        if self.condition.kind == "choice":
            return Posteriors(np.ones(1), read(asked[:, None]), prior @ asked[:, None])
        if self.report == "mean" and self.is_angle:
            sine, cosine = np.moveaxis(read(np.column_stack([np.sin(asked), np.cos(asked)])), 2, 0)
            return np.arctan2(sine, cosine)
        if self.report == "mean":
            return read(np.nan_to_num(asked)[:, None])[..., 0]
        values, cells = np.unique(asked, return_inverse=True)
        chances = read(sums := sparse.csr_array((np.ones(len(cells)), (range(len(cells)), cells))))
        if self.report == "sample":
            return Posteriors(values, chances, prior @ sums)
        is_smooth = not self.query.is_discrete
        grid = Grid(values, np.log(np.gradient(values)) * is_smooth, self.is_angle)
        grid = self.layout.grids(parameters).get(self.condition.query, grid) if is_smooth else grid
        return grid.peaks(chances.reshape(-1, len(values)), is_smooth).reshape(chances.shape[:2])

    def _choosing(self, found: Posteriors, counts: Counts, noise: float | None) -> Floats:
        """A rule that is steeper than the sensed values' spacing is softened to that."""
        chances = found.chances.clip(1e-15, 1 - 1e-15)
        if noise or self.report == "mode":
            odds = special.logit(chances)
            chances = special.expit(odds / covering(odds, noise or 1e-6, False, self.smooth_axes))
        return counts.majority(chances, found.prior) if self.report == "sample" else chances
