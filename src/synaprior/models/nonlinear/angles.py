"""Which variables are angles, and which equations jump as an angle goes round.

A von Mises variable is an angle, and so is ``atan2``. So is a sum with an angle in it, and a whole
multiple of one that is used as an angle. Its sine and cosine are ordinary numbers. Any other use
sees its value in (-pi, pi], and so jumps at pi.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from synaprior.models.nonlinear.equation import Equation
from synaprior.models.nonlinear.expressions import Expression, variable, variables_in

_Sources = frozenset[Expression]  # Variables that are drawn on a circle, and calls of atan2.


class _Kind(NamedTuple):
    turns_with: _Sources = frozenset()  # It changes by whole turns as these go round,
    jumps_with: _Sources = frozenset()  # and by anything else as these do.
    is_whole: bool = False
    is_multiple: bool = False  # Whether an angle in it goes round more than once.


class Angles:
    """Of equations, parents first. The ``given`` ones are angles whatever their equations say."""

    def __init__(self, equations: Mapping[str, Equation], given: Collection[str] = ()) -> None:
        self._kinds: dict[str, _Kind] = {}
        self.jumps: dict[str, _Sources] = {}  # Of each variable's density, or else of its value.
        for name, equation in equations.items():
            kinds = list(map(self._kind, equation.arguments))
            n_free = int(equation.support == "circle" or equation.family == "equals")
            self.jumps[name] = _joined(kinds).jumps_with | _joined(kinds[n_free:]).turns_with
            if equation.support == "circle" or name in given:
                self._kinds[name] = _Kind(frozenset([variable(name)]))
            elif n_free and kinds[0].is_multiple and kinds[0].turns_with:
                own = kinds[0].turns_with | {variable(name)}  # So that its uses can be told.
                self._kinds[name] = kinds[0]._replace(turns_with=own)
            else:
                self._kinds[name] = kinds[0] if n_free else _Kind(is_whole=equation.is_discrete)
        self.names = {k for k, own in self._kinds.items() if own.turns_with and not own.jumps_with}
        self.seen_wrapped = {part.value for own in self.jumps.values() for part in own}
        # 2*t is an angle only if it is used as one. Else it is a number, as 300 + 20*t would be.
        used = variables_in(*(part for own in equations.values() for part in own.arguments))
        for name in (k for k, own in self._kinds.items() if own.is_multiple and own.turns_with):
            if name not in used or name in self.seen_wrapped:
                self.names.discard(name)
                self.seen_wrapped |= {part.value for part in self._kinds[name].turns_with}

    def _kind(self, expression: Expression) -> _Kind:
        op, value = expression.op, expression.value
        if op == "variable":
            return self._kinds[value]
        if op in ("number", "table"):
            return _Kind(is_whole=not (value % 1 if op == "number" else (value % 1).any()))
        kinds = list(map(self._kind, expression.args))
        joined = _joined(kinds)
        if op == "+" or (op == "*" and sum(not own.is_whole for own in kinds) < 2):
            sizes = (
                np.max(np.abs(own.value))
                for own in expression.args
                if own.op in ("number", "table")
            )
            is_scaled = op == "*" and bool(joined.turns_with) and max(sizes, default=1) > 1
            return joined._replace(is_multiple=joined.is_multiple or is_scaled)
        if op in ("sin", "cos"):
            return _Kind(jumps_with=joined.jumps_with)
        own = frozenset([expression] * (op == "atan2"))
        return _Kind(own, joined.jumps_with | joined.turns_with)


def _joined(kinds: list[_Kind]) -> _Kind:
    turns = frozenset(source for own in kinds for source in own.turns_with)
    jumps = frozenset(source for own in kinds for source in own.jumps_with)
    return _Kind(
        turns, jumps, all(own.is_whole for own in kinds), any(own.is_multiple for own in kinds)
    )
