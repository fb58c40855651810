"""An observer as an account: from each person's parameters to the likelihood of their responses."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.account import IMPOSSIBLE, Account
from synaprior.judgements.trials import Trials
from synaprior.studies.observing import units
from synaprior.studies.observing.conditions import Condition, conditions_in
from synaprior.studies.observing.equations import MOTOR, OWN, Beliefs, Limits, without_free
from synaprior.studies.observing.mixtures import Mixture
from synaprior.studies.observing.solver import Solver
from synaprior.support.batches import thread_count
from synaprior.support.checks import Array, Floats, check_choice
from synaprior.support.circular import TURN

_FINENESS, _ENOUGH = (1.0, 1.6, 2.6), 3e-4  # Of the grids, until a trial's mean change is that.
_NUDGE, _MOST_KEPT = 1e-5, 64  # Solvers take megabytes each.


@dataclass(frozen=True, eq=False, kw_only=True)
class ObserverAccount(Account):
    """``circuit_account`` explains its arguments."""

    text: str
    query: str
    given: Mapping[str, str]
    sensed: Sequence[str]
    report: str
    world: str
    in_neurons: bool
    beliefs: Beliefs
    span: tuple[float, float] | None = None  # Of the fitted estimates, over which lapses fall.

    has_own_likelihood = True
    warms_up = True

    def suited_to(self, rows: pd.DataFrame) -> "ObserverAccount":
        """With motor noise and lapses, whose limits are in the responses' own units."""
        if self.span is not None:
            return self
        trials = Trials.of(rows, np.zeros(len(rows), int), 1)
        kinds, stimuli = self.row_kinds(trials), self.stimuli(trials)
        units.check(self.beliefs, self._conditions(trials), trials.response, self.parameters)
        known = np.where(np.isnan(trials.response), stimuli, trials.response)
        numbers = known[(kinds == "number") & ~np.isnan(known)]
        span = (numbers.min(), numbers.max()) if len(numbers) and np.ptp(numbers) else (-1.0, 1.0)
        size = numbers.std() if len(numbers) and np.ptp(numbers) else 1.0
        motor = (
            {"noise_sd": (0.15 * size, 0.01 * size, 3 * size)} if (kinds != "choice").any() else {}
        )
        parameters = {**self.parameters, **motor, "lapse": (0.01, 1e-4, 0.5)} | dict(
            self.parameters
        )
        control = self.control and replace(self.control, parameters=parameters, span=span)  # type: ignore[call-arg]
        return replace(self, parameters=parameters, span=span, control=control)

    def answers(self, trials: Trials, values: Floats) -> Floats:
        return self._over(trials, values, lambda solver: self._logs(solver, trials))[:, None]

    def slopes(self, trials: Trials, values: Floats, answers: Floats) -> Floats:
        _, low, high = self.limits()

        def each(solver: Solver) -> Floats:
            level, found = (
                self._logs(solver, trials),
                np.zeros((len(solver.condition.rows), len(low))),
            )
            for k, (name, value) in enumerate(solver.anchor.items()):
                if low[k] < high[k]:
                    nudge = _NUDGE * (
                        value if low[k] > 0 else max(abs(value), min(high[k] - low[k], 1))
                    )
                    nudge = -nudge if value + nudge > high[k] else nudge
                    changes = self._logs(solver, trials, {name: value + nudge}) - level
                    found[:, k] = np.where(abs(changes) < 1, changes, 0) / nudge
            return found

        return self._over(trials, values, each)[:, None]

    def checked_log_likelihoods(self, trials: Trials, values: Floats) -> tuple[Floats, Floats]:
        """On ever finer grids. The error is the last change, and so is that of the grid before."""

        def each(solver: Solver) -> Floats:
            logs = self._logs(solver, trials)
            for fineness in _FINENESS[1:]:
                before, logs = logs, self._logs(solver.refined(fineness), trials)
                if abs(logs - before).mean() < _ENOUGH:
                    break
            return np.column_stack([logs, abs(logs - before)])

        logs, errors = self._over(trials, values, each).T
        return logs, errors

    def predictions(self, trials: Trials, values: Floats) -> Floats:
        """An estimate's mean leaves the lapses out."""

        def each(solver: Solver) -> Floats:
            found, lapse = solver.answer(), solver.anchor["lapse"]
            return found.mean() if isinstance(found, Mixture) else (1 - lapse) * found + lapse / 2

        return self._over(trials, values, each)

    def simulated(self, trials: Trials, values: Floats, rng: np.random.Generator) -> Floats:
        seed = rng.integers(2**63)

        def each(solver: Solver) -> Floats:
            rows = solver.condition.rows
            found, own = (
                solver.refined(_FINENESS[1]).answer(),
                np.random.default_rng([seed, rows[0]]),
            )
            is_lapse = own.random(len(rows)) < solver.anchor["lapse"]
            low, high = self._lapses(solver.condition.kind)
            if not isinstance(found, Mixture):
                return 1.0 * (own.random(len(rows)) < np.where(is_lapse, 0.5, found))
            return np.where(
                is_lapse,
                own.uniform(low, high, len(rows)),
                found.draw(own),
            )

        return self._over(trials, values, each)

    def row_kinds(self, trials: Trials) -> Array:
        found = np.empty(len(trials.unit), "U6")
        for own in self._conditions(trials):
            found[own.rows] = own.kind
        return found

    def stimuli(self, trials: Trials) -> Floats:
        found = np.empty(len(trials.unit))
        for own in self._conditions(trials):
            found[own.rows] = own.columns.get(own.query, np.nan)
        return found

    def _conditions(self, trials: Trials) -> list[Condition]:
        if (key := (self.beliefs, self.query)) not in trials.kept:
            trials.kept[key] = conditions_in(trials, self.beliefs, self.query)
        return trials.kept[key]

    def _over(self, trials: Trials, values: Floats, each: Callable[[Solver], Floats]) -> Floats:
        """A row for each trial. A fit comes back to the same values often, so each condition keeps
        its last solver.
        """
        conditions, solvers = self._conditions(trials), trials.kept.setdefault(self, {})

        def solved(condition: Condition) -> Floats:
            anchor = dict(zip(self.parameters, values[condition.unit].tolist(), strict=True))
            if condition not in solvers or solvers[condition].anchor != anchor:
                solvers[condition] = Solver(condition, anchor, self.report, self.in_neurons)
            found = each(solvers[condition])
            if len(conditions) > _MOST_KEPT:
                del solvers[condition]
            return found

        with ThreadPoolExecutor(thread_count(None)) as pool:
            parts = list(pool.map(solved, conditions))
        return np.concatenate(parts)[np.argsort(np.concatenate([own.rows for own in conditions]))]

    @np.errstate(all="ignore")
    def _logs(self, solver: Solver, trials: Trials, changes: Mapping[str, float] = {}) -> Floats:
        responses, lapse = (
            trials.response[solver.condition.rows],
            {**solver.anchor, **changes}["lapse"],
        )
        chances, at_random = solver.likelihoods(responses, changes), 0.5
        if solver.condition.kind != "choice":
            at_random = 1 / np.ptp(self._lapses(solver.condition.kind))
        logs = np.log((1 - lapse) * chances.clip(0) + lapse * at_random)
        return np.where(np.isnan(responses), 0.0, np.fmax(logs, IMPOSSIBLE))

    def _lapses(self, kind: str) -> Any:
        return (-TURN / 2, TURN / 2) if kind == "angle" else self.span


def observer_account(
    name: str,
    text: str,
    query: str,
    parameters: Limits,
    given: Mapping[str, str],
    sensed: Sequence[str],
    report: str | None,
    world: str,
    in_neurons: bool = True,
) -> ObserverAccount:
    """``parameters`` come before those that the texts make free, and overrule them."""
    (believed, own), (true, others) = without_free(text), without_free(world)
    parameters = dict(parameters) | {k: v for k, v in (own | others).items() if k not in parameters}
    beliefs = Beliefs.read(believed, true, [k for k in parameters if k not in MOTOR], sensed, given)
    counts = [k for k in ("n_samples", "n_spikes") if k in beliefs.equations]
    report = ("sample" if counts else "mean") if report is None else report
    check_choice("report", report, ("mean", "mode", "sample"))
    if counts and (report != "sample" or len(counts) > 1):
        raise InputError(
            f"{counts[0]} counts the draws of report='sample'; give that, and one count"
        )
    for key in parameters.keys() & {*OWN, *MOTOR}:
        (least, most), (_, low, high) = (OWN | MOTOR)[key], parameters[key]
        if low < least or high > most:
            raise InputError(
                f"parameter '{key}' runs from {low:g} to {high:g}; keep it within {least:g} and "
                f"{most:g}"
            )
    asked = [query] * (query not in beliefs.equations)
    account = ObserverAccount(
        name,
        parameters=parameters or {"lapse": (0.01, 1e-4, 0.5)},
        reads=list(dict.fromkeys([*beliefs.inputs, *beliefs.given.values(), *asked])),
        may_read=beliefs.truths,
        text=text,
        query=query,
        given=dict(given),
        sensed=list(sensed),
        report=report,
        world=world,
        in_neurons=in_neurons,
        beliefs=beliefs,
    )
    control = replace(account, name=f"{name}_formula", in_neurons=False)
    return replace(account, control=control) if in_neurons else account
