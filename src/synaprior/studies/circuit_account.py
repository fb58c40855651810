"""A circuit as an account of judgement, whose parameters are fitted by running it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.trials import Trials
from synaprior.studies import responders
from synaprior.studies.observing.account import observer_account
from synaprior.studies.observing.equations import without_free
from synaprior.studies.responders import CompiledResponder, Responder, Situations
from synaprior.studies.sensing import Margins, mean_chances
from synaprior.studies.side_by_side import SharedResponder, with_inputs
from synaprior.support.checks import Floats, Indices
from synaprior.support.names import NameIndex, listing

# Parameters of the circuit, not of its model, with the least and most that each can be.
_OWN = {"retention": (0, 1), "choice_noise": (1e-6, 1e6), "n_samples": (1, 10_000)}


class _Control(Account):
    formula: "_Task"

    def nudges(self, values: Floats) -> Floats | float:
        """Well above the neurons' own error, and that of any average over sensory noise."""
        if not self.formula.sensory_sd:
            return 1e-4
        _, low, high = self.limits()
        sizes = np.maximum(np.abs(values), np.where(low > 0, 0, np.minimum(high - low, 1)))
        return (0.01 * np.minimum(sizes, high - low)).clip(1e-9)

    def slopes(self, trials: Trials, values: Floats, answers: Floats) -> Floats:
        if not self.formula.sensory_sd:
            return super().slopes(trials, values, answers)
        rough = replace(self, formula=replace(self.formula, is_rough=True))
        return Account.slopes(rough, trials, values, rough.answers(trials, values))


class _CircuitAccount(_Control):
    warms_up = True


def circuit_account(
    name: str,
    model: str | Callable[..., Any],
    query: str,
    parameters: Mapping[str, tuple[float, float, float]] | None = None,
    *,
    given: Sequence[str] | Mapping[str, str] = (),
    sensory_sd: Mapping[str, str] | None = None,
    sensed: Sequence[str] = (),
    report: str | None = None,
    world: str | None = None,
) -> Account:
    """An account whose answer is a circuit's posterior, for ``fit_judgements`` and the rest.

    ``model`` is equation text that uses the names in ``parameters``, each with its
    ``(start, low, high)``; or a function from those parameters to a model or a circuit. ``given``
    names the variables whose evidence is in columns, or maps each to its column. Unless the model
    is linear-Gaussian, a flat root is an input, from the column of its name. The answer is the
    probability that ``query`` is 1, or is in its second state, or if it is continuous, is above 0.
    ``query`` may instead be a column that names a variable in each row.

    ``sensory_sd`` maps a given variable to the parameter or variable that is the sd of the noise
    with which the person senses it. The answer is then averaged over that noise, to within
    0.002.

    Three parameters, if they are listed, belong to the circuit. ``retention`` is the strength of
    the synapses that carry its priors. ``choice_noise`` is the scale of logistic noise on the log
    odds that it decides by. ``n_samples`` makes it a sampler, which starts from the states that
    its evidence has, and stops after so many updates.

    With ``sensed``, ``report`` or ``world``, it is an account of estimates. ``sensed`` names one or
    two variables that the person senses and the experimenter never sees. They arise by their own
    equations, or those in ``world``, from the table's true values. ``report`` is the query's
    "mean", its "mode", or a "sample": the mean of ``n_samples`` draws, or of a Poisson number that
    is ``n_spikes`` on average. A query with two states is a choice. Motor noise (``noise_sd``) and
    ``lapse`` are fitted too.

    A line such as ``gain = free(1, 0.5, 2)`` makes a parameter, in place of ``parameters``.
    """
    given = [given] if isinstance(given, str) else given
    evidence = dict(given) if isinstance(given, Mapping) else {each: each for each in given}
    parameters = dict(parameters or {})
    is_of_estimates = isinstance(model, str) and bool(
        {"n_spikes", "noise_sd"} & {*parameters} or "n_spikes" in responders.words_in(model)
    )
    if len(sensed) or report is not None or world is not None or is_of_estimates:
        if sensory_sd or not isinstance(model, str):
            raise InputError(
                "an account of estimates takes equation text, and sensed in place of sensory_sd; "
                "write the noise as an equation, as in seen ~ normal(place, sd)"
            )
        sensed = [sensed] if isinstance(sensed, str) else sensed
        return observer_account(
            name, model, query, parameters, evidence, sensed, report, world or ""
        )
    if isinstance(model, str):
        model, written = without_free(model)
        parameters = written | parameters
    free = {key: limits for key, limits in parameters.items() if key not in _OWN}
    Account(name, np.ones, parameters)  # Checks the limits.
    _check_own(parameters)
    responder = _responder_for(model, free, list(evidence), parameters)
    names, sensory_sd = responder.model.names, dict(sensory_sd or {})
    own = NameIndex([each for each in names if each not in free], "the model")
    own.find_each(evidence, "variable")
    evidence = {variable: variable for variable in responder.inputs} | evidence
    if unknown := [each for each in chain(*sensory_sd.items()) if each not in (*names, *free)]:
        raise InputError(f"sensory_sd: '{unknown[0]}' is not a variable or a parameter; define it")
    if unseen := set(sensory_sd) - set(evidence):
        raise InputError(f"sensory_sd: '{min(unseen)}' has no column; name it in given")
    if stated := [each for each in sensory_sd if responder.model.states[names.index(each)]]:
        raise InputError(f"sensory_sd: '{stated[0]}' has states; name a continuous variable")
    reads = list(dict.fromkeys([*evidence.values(), *[query] * (query not in names)]))
    task = _Task(responder, query, evidence, sensory_sd, reads)
    formula = replace(task, responder=replace(responder, in_neurons=False))
    control = _Control(f"{name}_formula", formula, parameters, reads=reads)
    return _CircuitAccount(name, task, parameters, reads=reads, control=control)


def _check_own(parameters: Mapping[str, tuple[float, float, float]]) -> None:
    for name in _OWN.keys() & parameters.keys():
        (least, most), (_, low, high) = _OWN[name], parameters[name]
        if low < least or high > most:
            raise InputError(
                f"parameter '{name}' runs from {low:g} to {high:g}; keep it within {least:g} "
                f"and {most:g}"
            )


def _responder_for(
    model: Any, free: Mapping[str, Any], given: list[str], parameters: Any
) -> Responder:
    starts = {name: limits[0] for name, limits in free.items()}
    if isinstance(model, str):
        if unused := [name for name in free if name not in responders.words_in(model)]:
            raise InputError(f"parameter '{unused[0]}' is not in the equations; use it or drop it")
        text, model = model, partial(responders.model_with, model)
        if model(**starts).answer != "mean":
            network = with_inputs(text, free)
            if SharedResponder.suits(network, list(free), given):
                return SharedResponder(network, tuple(free))
    elif not callable(model):
        raise InputError(
            f"model is a {type(model).__name__}; give equation text, or a function from the "
            "parameters to a model or circuit"
        )
    else:
        try:
            inspect.signature(model).bind(**starts)
        except TypeError as error:
            raise InputError(
                f"the function cannot be called with {listing(list(free)) or 'nothing'} ({error}); "
                "give it an argument for each parameter of the model"
            ) from None
    if "n_samples" in parameters:
        raise InputError("n_samples needs equation text whose hidden variables all have states")
    return CompiledResponder.of(model, starts)


@dataclass(frozen=True, eq=False)
class _Task:
    """The account's formula. Trials that are alike are run once."""

    responder: Responder
    query: str
    evidence: Mapping[str, str]
    sensory_sd: Mapping[str, str]
    reads: list[str]
    is_rough: bool = False

    def __call__(self, trials: Trials, **parameters: Floats) -> Floats:
        if self.responder not in trials.kept:
            trials.kept[self.responder] = self._distinct(trials)
        alike, firsts, situations = trials.kept[self.responder]
        situations = situations._replace(parameters={k: v[firsts] for k, v in parameters.items()})
        softness = situations.parameters.get("choice_noise", np.ones(len(firsts)))

        def rule(rows: Indices, margins: Floats) -> Floats:
            return self.responder.log_odds(margins) / softness[rows, None]

        if self.sensory_sd:
            sensed = self._as_sensed(situations)
            return mean_chances(sensed, rule, softness, len(self.sensory_sd), self.is_rough)[alike]
        margins = self.responder.margins(situations)[:, None]
        return expit(rule(np.arange(len(firsts)), margins))[alike, 0]

    def _distinct(self, trials: Trials) -> tuple[Floats, Floats, Situations]:
        table = pd.DataFrame({name: trials[name] for name in self.reads}, range(len(trials.unit)))
        alike = table.groupby([trials.unit, *self.reads], dropna=False).ngroup().to_numpy()
        firsts = np.unique(alike, return_index=True)[1]
        rows = table.iloc[firsts]
        cases = pd.DataFrame({k: rows[column] for k, column in self.evidence.items()}, rows.index)
        is_variable = self.query in self.responder.model.names
        asked = [self.query] * len(rows) if is_variable else rows[self.query]
        return alike, firsts, self.responder.situations(cases, list(asked), trials.unit[firsts])

    def _as_sensed(self, situations: Situations) -> Margins:
        spreads = self.responder.values_of(list(self.sensory_sd.values()), situations)
        places = [self.responder.model.names.index(name) for name in self.sensory_sd]
        for name, sd, place in zip(self.sensory_sd, spreads, places, strict=True):
            if (np.isnan(sd) & ~np.isnan(situations.values[:, place])).any():
                raise InputError(
                    f"sensory_sd: the sd of '{name}' depends on something hidden or blank; "
                    "make it depend on parameters and filled columns alone"
                )

        def margins(rows: Indices, noise: Floats) -> Floats:
            sensed = situations.taken(rows.repeat(noise.shape[1]))
            for k, (sd, place) in enumerate(zip(spreads, places, strict=True)):
                sensed.values[:, place] += (sd[rows, None] * noise[:, :, k]).ravel()
            return self.responder.margins(sensed).reshape(len(rows), -1)

        return margins
