"""What a compiler for one kind of model must say."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from synaprior.cells.neuron import Neuron
from synaprior.cells.population import Activation, Population
from synaprior.errors import InputError
from synaprior.program.wiring import Wiring
from synaprior.run.dynamics import Rule
from synaprior.support.checks import Floats, check_choice


class UnfitError(InputError):
    """This code cannot take the model or the request, though another might."""


class Request(NamedTuple):
    """The arguments of ``compile_circuit`` that choose the neurons."""

    n_neurons: int | None = None
    noise: float = 0.0
    activation: Activation = "logistic"
    tuning: Any = None
    neuron: Neuron | None = None
    delay: float | None = None
    rate: float | None = None
    has_fallback: bool = False  # Whether another code takes a model that this one declines.

    @property
    def has_default_cells(self) -> bool:
        is_plain = (self.noise, self.activation) == (0, "logistic")
        return is_plain and self.tuning is self.neuron is None


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """What a compiler chooses. The wiring follows from this and the model.

    Where each variable has a population, that codes its distance from ``centres``, at first out
    to ``ranges``. An ``integrating`` circuit runs the tolerant form of its dynamics. ``layout`` is
    whatever else the code needs, such as a junction tree.
    """

    population: Population
    centres: Floats = field(default_factory=lambda: np.zeros(0))
    ranges: Floats = field(default_factory=lambda: np.zeros(0))
    integrating: bool = False
    layout: Any = None


class Compiler(ABC):
    """The part of a ``Code`` that builds a circuit, and so all that a circuit knows of it."""

    name: str  # How the cells hold a belief: a value of ``code=``.
    kind: str  # What messages call its circuits. A tracking state stores it too.
    presets: Mapping[str, Rule]
    runs: type[Rule]  # The base of the dynamics that can run its wiring.

    @staticmethod
    @abstractmethod
    def plan(model: Any, rule: Any, request: Request, rng: np.random.Generator) -> Plan:
        """Check the request and the limits before any long work."""

    @staticmethod
    @abstractmethod
    def wire(model: Any, rule: Any, plan: Plan) -> Wiring: ...

    def rule_named(self, dynamics: str | Rule) -> Any:
        if isinstance(dynamics, self.runs):
            return dynamics
        if isinstance(dynamics, type):
            raise InputError(f"dynamics is a class; give an instance, {dynamics.__name__}()")
        check_choice(f"for a {self.kind} network, dynamics", dynamics, self.presets)
        return self.presets[str(dynamics)]
