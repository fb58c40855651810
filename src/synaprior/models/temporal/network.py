"""The network that repeats at every time step, and hears some of its own last values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.models.discrete.network import DiscreteNetwork
from synaprior.models.network import Network, StaticNetwork
from synaprior.models.nonlinear.angles import Angles
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import Expression, number, variable
from synaprior.models.nonlinear.network import NodeError, NonlinearNetwork
from synaprior.models.temporal.simulation import simulate
from synaprior.support.checks import Mask, Seed, check_count
from synaprior.support.names import listing, suggestion

DEEPER_LAG = "a lag reaches back one step; for two, write x1 = lag(x), and then use lag(x1)"
_OF_THE_STEP = ("states", "parents", "is_flat", "is_exact", "kind", "answer", "uncertainty")


def lag_name(name: str) -> str:
    return f"lag({name})"


@dataclass(frozen=True, eq=False, repr=False)
class TemporalNetwork(Network):
    """``step`` is a network of any kind for one time step, with a variable ``lag(x)`` for each x
    in ``lagged``. Those are moved after the model's own variables, in the order of ``lagged``.

    The equation of ``lag(x)`` gives the value before the first row. After that it is the last x.
    """

    step: Any
    lagged: tuple[str, ...]

    arcs = property(lambda self: self.step.arcs)

    def __post_init__(self) -> None:
        if not isinstance(self.step, StaticNetwork):
            raise InputError(
                f"step is a {type(self.step).__name__}; give a Gaussian, discrete or nonlinear "
                "network, such as read_model returns"
            )
        given = self.lagged if pd.api.types.is_list_like(self.lagged) else [self.lagged]
        lagged = tuple(map(str, given))
        check_lagged(self.step.names, lagged)
        step = _with_lags_last(self.step, lagged)
        if isinstance(step, DiscreteNetwork):
            step = _with_states_aligned(step, lagged)
        self._keep(step=step, lagged=lagged, names=step.names[: -len(lagged)])
        self._keep(**{name: getattr(step, name) for name in _OF_THE_STEP})
        for past, present in zip(self.past.tolist(), self.present.tolist(), strict=True):
            self._check_lag(past, present)
        if isinstance(self.step, NonlinearNetwork):
            _check_second_step(self.step, self.lagged)

    @cached_property
    def is_angle(self) -> Mask:
        """The lag of an angle is one, whatever its start."""
        names = set(self.step.columns[self.step.is_angle])
        while not (lags := {lag_name(name) for name in self.lagged if name in names}) <= names:
            names |= Angles(self.step.parents_first, lags).names
        return self.step.columns.isin(names)

    def sample(self, n_steps: int, *, rng: Seed = None) -> pd.DataFrame:
        """Draw one stream of the model's own variables, a row per time step."""
        check_count("n_steps", n_steps)
        self._check_sample(n_steps)
        return simulate(self, n_steps, np.random.default_rng(rng))

    def __repr__(self) -> str:
        return f"TemporalNetwork({len(self.names)} variables, {len(self.lagged)} lagged)"

    def _check_lag(self, past: int, present: int) -> None:
        name = self.step.names[past]
        if own := [self.names[parent] for parent in self.parents[past] if parent < len(self.names)]:
            raise NodeError.at(
                name,
                f"it is the value before the first row, so it cannot depend on '{own[0]}'; "
                "use only numbers and other lags",
            )
        if self.is_flat[past]:
            raise NodeError.at(
                name, f"a start cannot be flat; give it a wide one, as in {name} ~ normal(0, 1e6)"
            )
        if self.states[past] != self.states[present]:
            raise other_states(self.names[present], self.states[present], self.states[past])
        if self.is_angle[past] and not self.is_angle[present]:
            raise NodeError.at(
                name,
                f"it is an angle, but '{self.names[present]}' is not; give that a von_mises too, "
                "or give this a normal start",
            )


def check_lagged(names: Collection[str], lagged: Sequence[str]) -> None:
    """Each lagged name must be a variable, with a start among ``names``."""
    if not lagged:
        raise InputError("lagged is empty; name each x for which the step has a lag(x)")
    if len(set(lagged)) < len(lagged):
        raise InputError(f"lagged names '{max(lagged, key=lagged.count)}' twice; keep one")
    lags, known = set(map(lag_name, lagged)), set(names)
    for name in lagged:
        lag = lag_name(name)
        if name in lags:
            raise NodeError.at(lag, DEEPER_LAG)
        if name not in known:
            own = [other for other in names if other not in lags]
            remedy = suggestion(name, own) if own else f"add an equation for {name}"
            raise NodeError.at(lag, f"'{name}' is not defined; {remedy}")
        if lag not in known:
            raise NodeError.at(
                lag,
                f"it has no start; give the value before the first row, as in {lag} = 0, "
                f"{lag} ~ normal(0, 10) or {lag} ~ bernoulli(0.5)",
            )


def other_states(name: str, wanted: Sequence[str], found: Sequence[str]) -> NodeError:
    own, lags = (f"the states {listing(s)}" if s else "no states" for s in (wanted, found))
    remedy = "give it a start with the same states"
    if not wanted:
        remedy = (
            f"if '{name}' has a few values, define it as in {name} ~ bernoulli(...) or "
            "categorical(...), and otherwise give it a start that is a number or is continuous"
        )
    return NodeError.at(lag_name(name), f"it has {lags}, but '{name}' has {own}; {remedy}")


def _check_second_step(step: NonlinearNetwork, lagged: Sequence[str]) -> None:
    """The step's ranges were judged with each lag at its start, but it takes any value of x."""
    earlier = {name: f"{name} (a step before)" for name in step.names}

    def renamed(part: Expression) -> Expression:
        if part.op == "variable":
            return variable(earlier[part.value])
        return replace(part, args=tuple(map(renamed, part.args)))

    equations = dict(zip(step.names, step.equations, strict=True))
    both = {
        earlier[name]: replace(equation, arguments=tuple(map(renamed, equation.arguments)))
        for name, equation in equations.items()
    } | equations
    for name in lagged:
        if n := len(states := equations[name].states):
            both[lag_name(name)] = Equation("categorical", (number(1 / n),) * n, states)
        else:
            both[lag_name(name)] = Equation("equals", (variable(earlier[name]),))
    NonlinearNetwork(tuple(both), tuple(both.values()))


def _with_lags_last(step: Any, lagged: Sequence[str]) -> Any:
    lags = dict.fromkeys(map(lag_name, lagged))
    names = (*(name for name in step.names if name not in lags), *lags)
    if names == step.names:
        return step
    if isinstance(step, NonlinearNetwork):
        equations = dict(zip(step.names, step.equations, strict=True))
        return NonlinearNetwork(names, tuple(equations[name] for name in names))
    nodes = step.to_nodes()
    return step.from_nodes({name: nodes[name] for name in names})


def _with_states_aligned(step: DiscreteNetwork, lagged: Sequence[str]) -> DiscreteNetwork:
    """A file may list the states of ``lag(x)`` in another order than those of x."""
    states, tables = list(step.states), list(step.tables)
    for past, name in enumerate(lagged, len(states) - len(lagged)):
        wanted = states[step.names.index(name)]
        if states[past] == wanted or set(states[past]) != set(wanted):
            continue
        order, states[past] = list(map(states[past].index, wanted)), wanted
        for child, parents in enumerate(step.parents):
            if past in (family := (*parents, child)):
                tables[child] = tables[child].take(order, axis=family.index(past))
    is_same = tuple(states) == step.states
    return step if is_same else replace(step, states=tuple(states), tables=tuple(tables))
