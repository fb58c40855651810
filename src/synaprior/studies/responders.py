"""What a circuit account asks of its circuit, and the way that suits any circuit."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, logit

from synaprior.codes.circuit import Circuit
from synaprior.codes.compiling import compile_circuit
from synaprior.errors import InputError
from synaprior.io.equations.text import parse_equations
from synaprior.models.evidence import read_cases
from synaprior.models.kinds import as_model
from synaprior.reference.exact import exact
from synaprior.support.checks import Floats, Indices, numeric
from synaprior.support.names import listing
from synaprior.verbs.damage import decay
from synaprior.verbs.settling import settle

_WORD = re.compile(r'#.*|"[^"]*"|`[^`]*`|[\w.]+')


def words_in(text: str) -> set[str]:
    return {word.strip("`") for word in _WORD.findall(text)}


def model_with(text: str, /, **values: float) -> Any:
    """Written in as numbers: a variable for each would make a root no longer a root."""
    numbers = {k: f"({float(v)!r})" if v < 0 else repr(float(v)) for k, v in values.items()}
    return parse_equations(_WORD.sub(lambda word: numbers.get(word[0].strip("`"), word[0]), text))


class Situations(NamedTuple):
    """Each array has a row for each time that the circuit is asked."""

    values: Floats  # [situation, variable]: numbers or states' numbers, with NaN for unobserved.
    asked: Indices
    unit: Indices
    parameters: Mapping[str, Floats]

    def taken(self, rows: Indices) -> "Situations":
        parameters = {name: column[rows] for name, column in self.parameters.items()}
        values = self.values.T.take(rows, axis=1).T  # Each variable's numbers stay together.
        return Situations(values, self.asked[rows], self.unit[rows], parameters)


@dataclass(frozen=True, eq=False)
class Responder(ABC):
    model: Any  # With the parameters at their starts, or as variables.
    in_neurons: bool = field(default=True, kw_only=True)  # Or else in formulas, as a control.

    @property
    def inputs(self) -> list[str]:
        """The variables that every trial must give."""
        return []

    @abstractmethod
    def margins(self, situations: Situations) -> Floats:
        """How far the posterior favours a yes, on a scale where the evidence adds up."""

    def log_odds(self, margins: Floats) -> Floats:
        """Where there are no states, a margin is the query's mean in sd."""
        return margins if any(self.model.states) else log_ndtr(margins) - log_ndtr(-margins)

    def values_of(self, names: Sequence[str], situations: Situations) -> list[Floats]:
        if others := [name for name in names if name not in situations.parameters]:
            raise InputError(f"sensory_sd: '{others[0]}' must be a parameter in this model")
        return [situations.parameters[name] for name in names]

    def situations(self, cases: pd.DataFrame, asked: list[str], unit: Indices) -> Situations:
        values, model = read_cases(self.model, cases, None).values, self.model
        numeric(cases[self.inputs], blanks=False)
        if pd.isna(asked).any():
            raise InputError("the query is blank in a trial; name a variable in every row")
        places = {name: model.index.find_each([name], "query")[0] for name in set(asked)}
        if odd := [model.states[i] for i in places.values() if len(model.states[i]) not in (0, 2)]:
            raise InputError(f"the query has the states {listing(odd[0])}; ask of one that has two")
        return Situations(values, np.array([places[name] for name in asked]), unit, {})


@dataclass(frozen=True, eq=False)
class CompiledResponder(Responder):
    """A circuit is compiled for each person's parameters, and settles on their trials."""

    build: Callable[..., Any]  # From the model's own parameters to a model or a circuit.
    free: tuple[str, ...]

    @classmethod
    def of(cls, build: Callable[..., Any], starts: Mapping[str, float]) -> "CompiledResponder":
        model = _model_of(build(**{name: float(value) for name, value in starts.items()}))
        if model.lagged or model.answer == "mode":
            raise InputError(
                "a circuit account needs a model that is linear-Gaussian or discrete, or equation "
                "text whose hidden variables all have states; integrate the others out, or for "
                "estimates give sensed or report"
            )
        return cls(model, build, tuple(starts))

    def margins(self, situations: Situations) -> Floats:
        found = np.empty(len(situations.unit))
        for rows in pd.Series(situations.unit).groupby(situations.unit).indices.values():
            own = situations.taken(rows)
            values = {name: float(column[0]) for name, column in own.parameters.items()}
            built = self.build(**{name: values[name] for name in self.free})
            found[rows] = self._ask(built, values.get("retention", 1.0), own)
        return found

    def _ask(self, built: Any, retention: float, situations: Situations) -> Floats:
        model, asked = self.model, self.model.columns[situations.asked]
        cases = pd.DataFrame(situations.values, columns=model.columns).dropna(axis=1, how="all")
        for name in cases:
            if states := model.states[model.index.find(name)]:
                cases[name] = cases[name].map(dict(enumerate(states)))
        if self.in_neurons:
            circuit = built if isinstance(built, Circuit) else compile_circuit(built)
            circuit = circuit if retention == 1 else decay(circuit, 1 - retention, 1)
            sd: Any = False if any(model.states) else list(set(asked))
            on_failure = "flag" if circuit.damage else "raise"
            result: Any = settle(circuit, cases, sd=sd, on_failure=on_failure, n_jobs=1)
        else:
            result = exact(_model_of(built).with_priors_raised(retention), cases)
        found = np.empty(len(asked))
        for name in set(asked):
            with np.errstate(divide="ignore"):
                if any(model.states):
                    own = logit(result.probabilities[name].iloc[:, 1].clip(0, 1))
                else:
                    own = result.mean[name] / result.sd[name]
            found[asked == name] = own[asked == name]
        return found


def _model_of(built: Any) -> Any:
    return built.model if isinstance(built, Circuit) else as_model(built)
