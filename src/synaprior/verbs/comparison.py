"""A circuit's answers set beside the exact ones. No circuit uses this to find an answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from synaprior.codes.circuit import Circuit
from synaprior.errors import ComputationError, InputError
from synaprior.models.discrete import evidence as discrete
from synaprior.models.gaussian import evidence as gaussian
from synaprior.models.network import Network
from synaprior.models.nonlinear import evidence as nonlinear
from synaprior.reference.discrete.elimination_order import TooLargeError
from synaprior.reference.discrete.exact import DiscretePosterior
from synaprior.reference.exact import exact
from synaprior.reference.gaussian.exact import ExactPosterior, exact_sd
from synaprior.reference.nonlinear.plan import parts
from synaprior.reference.nonlinear.summation import prepared
from synaprior.support.checks import Array, Floats, Indices, Mask
from synaprior.support.circular import wrapped
from synaprior.verbs.sampling.draw_tables import NO_EXACT
from synaprior.verbs.settled import Settled

Columns = dict[str, Any]  # A table as plain arrays, since a DataFrame costs a millisecond a case.
MODE_NOTE = (
    "A mode is a peak of the posterior, not its mean. For means, sds and probabilities, use "
    "circuit sample."
)
_QUICK_WORK = 2e8  # Arithmetic, which takes a few seconds.
_POINTS, _PLANNING = 600, 2e5  # In a usual integral; and the work of setting one up.
_QUICK_SDS = 20_000  # Cases times variables.


@dataclass(eq=False)
class Query(ABC):
    """Some cases put to a model, and their exact answers, which are found when first read."""

    model: Any
    cases: Any
    conditions: dict[str, Any]  # ``do``, and the uncertain evidence.
    labels: pd.DataFrame  # The columns that identify each case.

    why_none = "The network is too large for exact inference, so there is nothing to compare with."

    @cached_property
    def posterior(self) -> Any:
        """The exact form of what the model's default circuit gives, or None."""
        return None

    def reference(self, result: Any) -> Any:
        """What to set beside this result, or None, and then ``excuse`` says why."""
        return self.posterior

    def excuse(self, result: Any) -> str:
        return MODE_NOTE if is_at_mode(result) else self.why_none

    def moments(self, draws: Any) -> dict[str, pd.DataFrame]:
        """The exact mean, sd and probabilities, as far as the model has them and they are quick.

        ``sample`` has taken these cases, so a refusal here is no fault of the user.
        """
        is_few = len(draws.status) * len(self.model.names) <= _QUICK_SDS
        names = ("mean", "probabilities", *["sd"] * is_few)
        try:
            right = self.reference(draws)
            return {k: table for k in names if (table := getattr(right, k, None)) is not None}
        except (ComputationError, InputError):
            return {}

    @abstractmethod
    def roles(self, row: int) -> Array:
        """For each variable: observed, measured, set or inferred."""

    def tables(self, result: Settled, n_cases: int) -> Iterator[Columns]:
        """For each of the first few cases, a row per answer."""
        if is_at_mode(result):
            for row, modes in enumerate(result.mode.iloc[:n_cases].to_numpy(object).tolist()):
                texts = [
                    m if isinstance(m, str) else "-" if pd.isna(m) else f"{m:.6g}" for m in modes
                ]
                yield self._about(row) | {"mode": texts}
            return
        model, right, owners = self.model, self.reference(result), owners_of_answers(self.model)
        found, due = answers(model, result), right and answers(model, right)
        about: Columns = {"variable": np.array(model.names, object)[owners]}
        if n_states := model.offsets[-1]:
            about["state"] = [""] * (len(owners) - n_states) + [s for _, s in model.state_columns]
        sds = {}
        if result.sd is not None and not all(model.states):
            sds = {"circuit sd": result.sd.reindex(columns=model.columns).to_numpy()}
            sds |= {"exact sd": self._exact_sd(right, n_cases)} if right else {}
        for row in range(n_cases):
            table = about | {"role": self.roles(row)[owners]}
            table |= side_by_side(found, due, row, model.is_angle[owners])
            yield table | {name: sd[row, owners] for name, sd in sds.items()}

    @abstractmethod
    def movement(self, circuit: Circuit, result: Settled) -> pd.Series:
        """How far case 1 moves each variable, under the label of the answer that shows it best."""

    def is_free(self, row: int) -> Mask:
        """Whether each variable is the circuit's to find. A clamped one only equals its input."""
        return np.isin(self.roles(row), ("inferred", "measured"))

    def first_case(self) -> dict[str, Any]:
        """Case 1 as arguments, with its own row of any condition that is a table."""
        return {
            name: value.loc[self.cases.index[:1]] if isinstance(value, pd.DataFrame) else value
            for name, value in ({"cases": self.cases} | self.conditions).items()
        }

    def case_names(self, n_cases: int) -> Iterator[str]:
        names, rows = self.labels.columns.tolist(), self.labels.to_numpy().tolist()
        for row in range(n_cases):
            own = zip(names, rows[row % len(rows)], strict=True)  # A lone case may repeat.
            yield f"Case {row + 1}" + "".join(f", {name} = {value}" for name, value in own)

    def exact_joint(self, variables: Any) -> Floats | None:
        return self.posterior and _if_small(lambda: self.posterior.joint(variables).to_numpy())

    def explanations(self, states: pd.DataFrame) -> tuple[Iterator[Columns], Floats | None]:
        """For each case the circuit's states beside the exact ones, and the exact logs."""
        sides, logs = {"circuit": states.to_numpy()}, None
        if self.posterior:
            best = self.posterior.most_probable
            sides["exact"], logs = best.iloc[:, :-1].to_numpy(), best.iloc[:, -1].to_numpy()
        rows = range(len(states))
        return (self._about(k) | {side: sides[side][k] for side in sides} for k in rows), logs

    def _about(self, row: int) -> Columns:
        return {"variable": self.model.names, "role": self.roles(row)}

    def _exact_sd(self, right: Any, n_cases: int) -> Floats:
        return right.sd.reindex(columns=self.model.columns).to_numpy()


class _Means(Query):
    @cached_property
    def evidence(self) -> gaussian.Evidence:
        return gaussian.prepare_evidence(self.model, self.cases, **self.conditions)

    @cached_property
    def posterior(self) -> Any:
        return ExactPosterior(self.evidence)

    def roles(self, row: int) -> Array:
        evidence, n = self.evidence, len(self.model.names)
        pattern = evidence.pattern_of_case[row]
        clamped, intervened = evidence.clamped[pattern], evidence.intervened[pattern, :n]
        return _roles(clamped[:n], evidence.measured[clamped[n:]], intervened)

    def movement(self, circuit: Circuit, result: Settled) -> pd.Series:
        return ((self.posterior.mean.iloc[0] - circuit.centres) / circuit.ranges).abs()

    def _exact_sd(self, right: Any, n_cases: int) -> Floats:
        return exact_sd(self.evidence, n_cases)


class _Probabilities(Query):
    @cached_property
    def evidence(self) -> discrete.Evidence:
        return discrete.prepare_evidence(self.model, self.cases, **self.conditions)

    @cached_property
    def posterior(self) -> Any:
        return _if_small(lambda: DiscretePosterior(self.evidence))

    def roles(self, row: int) -> Array:
        evidence, starts = self.evidence, self.model.offsets[:-1]
        weighted = np.logical_or.reduceat(evidence.likelihoods[row] != 1, starts)
        seen = evidence.observed[row] >= 0
        return _roles(seen, weighted & ~seen, evidence.intervened[row])

    def movement(self, circuit: Circuit, result: Settled) -> pd.Series:
        """The rise above the prior, in the state that rises most."""
        rise = (self.posterior or result).probabilities.iloc[0].fillna(0)
        if prior := self.posterior and compare(self.model, None, {}).posterior:
            rise = rise - prior.probabilities.iloc[0]
        return rise.loc[rise.groupby(level=0, sort=False).idxmax()]


class _Modes(Query):
    """``exact`` gives means, and setting those beside a mode would show an error that is none."""

    why_none = NO_EXACT

    @cached_property
    def evidence(self) -> nonlinear.Evidence:
        return nonlinear.prepare_evidence(self.model, self.cases, **self.conditions)

    def roles(self, row: int) -> Array:
        evidence, n = self.evidence, len(self.model.names)
        seen = ~np.isnan(evidence.values[row])
        sensed = [i for k in np.flatnonzero(seen[n:]) for i in evidence.model.parents[n + k][:1]]
        return _roles(seen[:n], sensed, evidence.intervened[row, :n])

    def reference(self, result: Any) -> Any:
        return None if is_at_mode(result) else self._if_quick

    def movement(self, circuit: Circuit, result: Settled) -> pd.Series:
        """With no prior sd to measure by, numbers come before states, and causes before effects."""
        ranks, has_states = np.argsort(self.model.order), np.diff(self.model.offsets) > 0
        return pd.Series(-ranks - len(ranks) * has_states, self.model.columns)

    @cached_property
    def _if_quick(self) -> Any:
        evidence, work = self.evidence, 0.0
        masks = np.hstack([~np.isnan(evidence.values), evidence.intervened])
        for pattern, n_cases in zip(*np.unique(masks, axis=0, return_counts=True), strict=True):
            for part in parts(evidence.model, *np.split(pattern, 2)):
                integrand, n_integrals = prepared(part), len(part.having("integrated"))
                points = np.prod(integrand.sizes, dtype=float) * _POINTS**n_integrals
                work += _PLANNING + n_cases * points * integrand.cost
                if work > _QUICK_WORK:
                    return None
        with suppress(ComputationError, InputError):  # The circuit has taken these cases.
            return exact(self.model, self.cases, **self.conditions)


def compare(model: Network, cases: Any, conditions: Mapping[str, Any], labels: Any = None) -> Query:
    kinds: dict[str, Any] = {"mean": _Means, "probabilities": _Probabilities, "mode": _Modes}
    given = {name: value for name, value in conditions.items() if value is not None}
    labels = pd.DataFrame(index=[0]) if labels is None else labels
    return kinds[model.answer](model, cases, given, labels)


def is_at_mode(result: Any) -> bool:
    """Whether a mode is all that it has."""
    return getattr(result, "mode", None) is not None and result.mean is None


def answer_tables(model: Network, result: Any) -> dict[str, pd.DataFrame]:
    """The mode, or else the means of the numbers and the probabilities of the states."""
    if is_at_mode(result):
        return {"mode": result.mode}
    numbers = model.columns[np.diff(model.offsets)[: len(model.names)] == 0]
    tables = {"mean": result.mean[numbers]} if len(numbers) else {}
    return tables | ({"probabilities": result.probabilities} if any(model.states) else {})


def answers(model: Network, result: Any) -> Floats:
    """[case, answer]"""
    return np.hstack([table.to_numpy() for table in answer_tables(model, result).values()])


def owners_of_answers(model: Network) -> Indices:
    sizes = np.diff(model.offsets)
    return np.r_[np.flatnonzero(sizes == 0), np.arange(len(sizes)).repeat(sizes)]


def distances(model: Network, found: Any, right: Any) -> Floats:
    """[case, variable]: between two results' means, or in total variation if there are states."""
    if right is None:
        return np.full((len(found.status), len(model.names)), np.nan)
    owners = owners_of_answers(model)
    apart = abs(wrapped(answers(model, found) - answers(model, right), model.is_angle[owners]))
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    sums = np.add.reduceat(apart, starts, axis=1)[:, np.argsort(owners[starts])]
    return sums / np.where(np.diff(model.offsets), 2, 1)


def course_table(model: Network, course: Any) -> pd.DataFrame:
    """A time course's answers, with any state's number replaced by its name."""
    if course.mode is None:
        return flat(getattr(course, model.answer))
    named = course.mode.copy()
    for name in named.columns:
        if states := model.states[model.index.find(name)]:
            named[name] = named[name].round().map(dict(enumerate(states)))
    return named


def flat(answers: pd.DataFrame) -> pd.DataFrame:
    """With one line of headings, as in ``HR=HIGH``."""
    if answers.columns.nlevels == 1:
        return answers
    return answers.set_axis(["=".join(pair) for pair in answers.columns], axis=1)


def side_by_side(found: Floats, right: Floats | None, row: int, is_angle: Any = False) -> Columns:
    if right is None:
        return {"circuit": found[row]}
    gaps = [float(f"{gap:.1e}") for gap in wrapped(found[row] - right[row], is_angle).tolist()]
    return {"circuit": found[row], "exact": right[row], "difference": np.array(gaps)}


def _roles(observed: Mask, measured: Any, intervened: Mask) -> Array:
    roles = np.where(observed, "observed", "inferred")
    roles[measured], roles[intervened] = "measured", "set"
    return roles


def _if_small(solve: Callable[[], Any]) -> Any:
    try:
        return solve()
    except TooLargeError:
        return None
