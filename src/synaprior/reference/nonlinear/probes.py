"""Parts of an expression that give away a narrow feature which the density hides.

A narrow tuning curve on a baseline leaves the density flat a little way off, but its argument
still slopes towards it. A probe is such an argument, written to peak like a log density.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from synaprior.models.nonlinear.expressions import Expression, evaluate, walk
from synaprior.models.nonlinear.functions import FUNCTIONS
from synaprior.support.checks import Array

SATURATED = -30.0  # Below this, a probe's function has stopped changing.
_POWER = 4
_LOG_LARGEST = np.log(np.finfo(float).max)


class Probe(NamedTuple):
    expression: Expression
    is_scale_free: bool  # A divisor or a kink matters at any size. Only these probes pass 0.

    def __call__(self, values: Mapping[str, Array]) -> Array:
        size = np.abs(evaluate(self.expression, values))
        return _POWER * (_LOG_LARGEST - np.log(size)) if self.is_scale_free else -size


def probes_in(*expressions: Expression) -> Iterator[Probe]:
    for part in walk(*expressions):
        feature = FUNCTIONS[part.op].feature if part.op in FUNCTIONS else "none"
        if feature == "levels off":
            yield Probe(part.args[0], False)
        elif feature == "bends" and len(part.args) == 2:
            yield Probe(part.args[0] - part.args[1], True)
        elif feature == "bends" or part.op == "/":
            yield Probe(part.args[-1], True)
        elif part.op == "^":
            base, power = part.args
            if power.op != "number":
                yield Probe(Expression("*", (power, Expression("log", (base,)))), False)
            if power.op != "number" or power.value < 1:
                yield Probe(base, True)
