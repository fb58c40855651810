"""Finding a scale, rate or probability that can leave its range.

Interval arithmetic clears most arguments. The rest are tried on draws from the prior and from the
far ends of each support, so every refusal comes with values at which the fault is real.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from synaprior.models.discrete.network import ROUNDING
from synaprior.models.nonlinear import intervals
from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import Expression, apply, evaluate, variables_in, walk
from synaprior.models.nonlinear.functions import FUNCTIONS, Interval
from synaprior.support.checks import Floats
from synaprior.support.names import listing

Equations = Mapping[str, Equation]  # Parents first.
Supports = Mapping[str, Interval]
_N_PRIOR, _N_FAR = 500, 500
_SLACK = 1e-9  # For rounding, as in 1 - p - q.
_ABOVE_0 = "keep it above 0, as with exp(), softplus() or a parent that is positive"


class _Rule(NamedTuple):
    low: float
    high: float
    allows_zero: bool
    remedy: str
    is_whole: bool = False


_RULES = {
    "positive": _Rule(0, math.inf, False, _ABOVE_0),
    "rate": _Rule(0, math.inf, True, _ABOVE_0),
    "probability": _Rule(0, 1, True, "keep it from 0 to 1, as with logistic()"),
    "whole": _Rule(0, math.inf, True, "keep it a whole number of 0 or more", True),
    "total": _Rule(1 - ROUNDING, 1 + ROUNDING, True, f"make it 1, within {ROUNDING:g}"),
    "width": _Rule(0, math.inf, False, "keep high above low"),
    "divisor": _Rule(-math.inf, math.inf, False, "keep it away from 0"),
}


class _Demand(NamedTuple):
    what: str
    expression: Expression
    rule: _Rule
    n_trials: int = _N_PRIOR + _N_FAR


def range_fault(equations: Equations, supports: Supports) -> tuple[str, str] | None:
    """The first variable with an argument that can be out of range, and the message."""
    unproven = []
    for name, demand in ((name, d) for name, e in equations.items() for d in _demands(e)):
        (low, high), rule = intervals.bounds(demand.expression, supports), demand.rule
        if rule.is_whole and (low != high or low % 1):
            unproven.append((name, demand._replace(n_trials=_N_PRIOR)))  # A known input is spared.
        elif low == high and (not rule.low <= low <= rule.high or not (low or rule.allows_zero)):
            if demand.rule is not _RULES["total"] or abs(low - 1) > ROUNDING + _SLACK:
                return name, f"{demand.what} is {low:g}; {rule.remedy}"
        elif low < rule.low or high > rule.high or (low <= 0 <= high and not rule.allows_zero):
            unproven.append((name, demand))
    if not unproven:
        return None
    needed = with_ancestors(equations, variables_in(*(own.expression for _, own in unproven)))
    values = _trials(needed)
    faults = ((name, _fault(demand, needed, supports, values)) for name, demand in unproven)
    return next(((name, fault) for name, fault in faults if fault), None)


def _demands(equation: Equation) -> Iterator[_Demand]:
    # log(x) is usual for an x far above 0, so a function's domain is held only to the prior.
    for part in walk(*equation.arguments):
        if part.op in FUNCTIONS and (rule := _RULES.get(FUNCTIONS[part.op].domain)):
            yield _Demand(f"the argument of {part.op}()", part.args[0], rule, _N_PRIOR)
        elif part.op == "^" and part.args[1].op == "number" and part.args[1].value % 1:
            yield _Demand("the base of a fractional power", part.args[0], _RULES["rate"], _N_PRIOR)
        elif part.op == "/":
            yield _Demand("a divisor", part.args[1], _RULES["divisor"])
    family, args = equation.distribution, equation.arguments
    if family.support == "category":
        for k, arg in enumerate(args):
            yield _Demand(f"the p{k} of categorical", arg, _RULES["probability"])
        yield _Demand("the sum of the probabilities", apply("+", *args), _RULES["total"])
    elif family.support == "interval":
        yield _Demand("high - low of uniform", args[1] - args[0], _RULES["width"])
    else:
        for (name, kind), arg in zip(family.arguments.items(), args, strict=True):
            if kind != "real":
                yield _Demand(f"the {name} of {family.name}", arg, _RULES[kind])


def with_ancestors(equations: Equations, names: Iterable[str]) -> Equations:
    """The equations of these variables and of all above them. Both have parents first."""
    needed = set(names)
    for name in reversed(list(equations)):
        if name in needed:
            needed.update(variables_in(*equations[name].arguments))
    return {name: equation for name, equation in equations.items() if name in needed}


def _trials(needed: Equations) -> dict[str, Floats]:
    """Draws from the prior, and then trials in which about half the variables are extreme."""
    rng, n = np.random.default_rng(0), _N_PRIOR + _N_FAR
    values: dict[str, Floats] = {}
    for name, equation in needed.items():
        args = [np.broadcast_to(arg, n) for arg in equation.arguments_at(values)]
        if equation.family == "equals":
            values[name] = args[0]
            continue
        args = [np.nan_to_num(arg, nan=1.0, posinf=1e100, neginf=-1e100) for arg in args]
        # A flat prior has no usual values, and NaN is never taken as a fault.
        usual = equation.draw(rng, *args) if args else np.full(n, np.nan)
        share, is_far = rng.random(n), (rng.random(n) < 0.5) & (np.arange(n) >= _N_PRIOR)
        share[-2:], is_far[-2:] = (1e-9, 1 - 1e-9), True  # All are lowest, and then highest.
        values[name] = np.where(is_far, _far(equation, args, share), usual)
    return values


@np.errstate(all="ignore")
def _far(equation: Equation, args: list[Floats], share: Floats) -> Floats:
    """Values that rise with ``share`` over the whole support, however unlikely they are."""
    support = equation.support
    if equation.states:
        ends = np.cumsum(equation.chances(*args) > 0, axis=0)
        return np.asarray((share * ends[-1] >= ends[:-1]).sum(axis=0), float)
    if support in ("unit", "interval"):
        low, high = args if support == "interval" else (0, 1)
        return np.asarray(low + (high - low) * np.sin(share * np.pi / 2) ** 2)
    if support == "circle":
        return np.pi * (2 * share - 1)
    if support == "real":
        return np.asarray(np.sinh(20 * (share - 0.5)))
    size = 10 ** (10 * share - 6)
    if support != "count":
        return size
    counts = np.minimum(np.floor(size), equation.distribution.most(*args))
    return counts * (equation.moments(*args)[0] > 0)


@np.errstate(invalid="ignore")
def _fault(
    demand: _Demand, needed: Equations, supports: Supports, values: Mapping[str, Floats]
) -> str | None:
    rule = demand.rule
    found = np.atleast_1d(evaluate(demand.expression, values))[: demand.n_trials]
    is_wrong = (found < rule.low - _SLACK) | (found > rule.high + _SLACK)
    trials = np.flatnonzero(
        is_wrong | rule.is_whole & (abs(found - found.round()) > _SLACK)
    ).tolist()
    if not trials and not rule.allows_zero:
        zeros = np.flatnonzero(found == 0)[:5].tolist()
        trials = [t for t in zeros if _is_held_at_zero(demand, needed, supports, values, t)]
    if not trials:
        return None
    value, given = found[trials[0]], []
    for name in variables_in(demand.expression):
        own, states = values[name][trials[0]], needed[name].states
        given.append(f"{name} = {states[int(own)] if states else format(own, '.3g')}")
    if not given:
        return f"{demand.what} is {value:g}; {rule.remedy}"
    kind = "negative" if value < 0 else "out of range"
    return f"{demand.what} can be {kind}: it is {value:.3g} at {listing(given, 4)}; {rule.remedy}"


def _is_held_at_zero(
    demand: _Demand, needed: Equations, supports: Supports, values: Mapping[str, Floats], trial: int
) -> bool:
    """Whether the trial's discrete values make the 0, and not underflow."""
    known = dict(supports)
    for name, equation in needed.items():
        if equation.family == "equals":
            known[name] = intervals.bounds(equation.arguments[0], known)
        elif equation.is_discrete:
            known[name] = values[name][trial], values[name][trial]
    return intervals.bounds(demand.expression, known) == (0, 0)
