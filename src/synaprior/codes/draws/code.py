"""The sampling code for a static model: its usual circuit, with the noise that ``sample`` adds."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from synaprior.cells.neuron import STEP_SECONDS
from synaprior.codes.chains import Sampling
from synaprior.codes.circuit import Circuit
from synaprior.codes.code import Code
from synaprior.codes.draws.drawing import FIRST_DRAWS, drawn
from synaprior.codes.draws.tallies import Measures
from synaprior.codes.gaussian.code import GaussianCode
from synaprior.codes.nonlinear.code import NonlinearCode
from synaprior.codes.population.code import DiscreteCode
from synaprior.codes.question import Conditions, Fields, positions_of
from synaprior.codes.recording.activity import Activity, Electrodes
from synaprior.codes.recording.cases import without_evidence
from synaprior.codes.recording.labels import neuron_table
from synaprior.codes.recording.trials import Trials
from synaprior.codes.settling import Settings
from synaprior.errors import InputError
from synaprior.support import circular, limits, promises
from synaprior.support.batches import Watch, in_batches
from synaprior.support.checks import Floats, Indices, check_number

_RECORDED_SECONDS, _TOLERANCE = 1.0, promises.SPIKING_TOLERANCE


class Sampled(Code):
    """Its cells hold one draw in each step of 1 ms."""

    name = "sampling"

    def answer(self, model: Any) -> str:
        return "probabilities" if model.answer == "probabilities" else "mean"

    def simulate(self, *_: Any) -> NoReturn:
        raise InputError(
            "code 'sampling' has draws in place of a time course; use record or sample"
        )

    def exported(self, circuit: Circuit, target: str, options: Any) -> NoReturn:
        raise InputError(
            f"{target} would not get the noise by which code 'sampling' draws, and so would answer "
            "as another circuit; compile the model with its default code, and export that"
        )

    def settle(
        self, circuit: Circuit, conditions: Conditions, sd: Any, settings: Settings
    ) -> Fields:
        if settings.max_steps is not None:
            raise InputError("code 'sampling' takes a duration in place of max_steps")
        if settings.tolerance is not None:
            check_number("tolerance", settings.tolerance, positive=True)
        sampling, is_open = Sampling(FIRST_DRAWS), settings.duration is None
        if (seconds := settings.duration) is not None:
            check_number("duration", seconds, 2 * STEP_SECONDS, limits.STEPS * STEP_SECONDS)
            sampling = Sampling(round(seconds / STEP_SECONDS))
        model, named = circuit.model, positions_of(circuit, [] if isinstance(sd, bool) else sd)
        if not np.isin(named, Measures(model).numeric).all():
            raise InputError("a variable with named states has no sd; read its probabilities")
        question = self.question(circuit, conditions)
        found = drawn(
            circuit, question, self.chains, sampling, settings, circuit.seed, is_open=is_open
        )
        if len(named):
            found["sd"] = found["sd"][model.columns[named]]
        fields = {name: found[name] for name in ("mean", "sd", "probabilities", "status", "error")}
        return fields | {"steps": found["n_draws"], "weigh_evidence": _no_evidence}

    def record(self, circuit: Circuit, conditions: Conditions, trials: Trials) -> Fields:
        """A trial is one chain. Before onset it draws from the prior."""
        if circuit.is_noisy:
            raise InputError("code 'sampling' is recorded without rate noise; leave that out")
        question, measures = self.question(circuit, conditions), Measures(circuit.model)
        own, n_cases, n_trials = question.circuit, len(question.index), trials.n_trials
        index = trials.index(n_cases, len(measures.variables))
        before, after = trials.lasting(_RECORDED_SECONDS)
        stretches = [(after, question)]
        if before:
            stretches.insert(
                0, (before, without_evidence(self.question, question, len(circuit.model.names)))
            )
        electrodes = Electrodes(own.wiring, neuron_table(own, trials.variables), n_cases, n_trials)
        electrodes.check_room(len(index) * after.stop)
        found = np.empty((2, n_cases, n_trials, len(measures.variables)))

        def draw(rows: Indices, watch: Watch) -> None:
            case, rng = int(rows[0]), np.random.default_rng([trials.seed, rows[0]])
            for steps, asked in stretches:
                sampling = Sampling(n_trials * len(steps), n_chains=n_trials)
                chains = self.chains(asked, case, sampling, rng, asked.job(sampling.n_draws, watch))
                draws, coded = chains.watched(len(steps))
                for trial in range(n_trials):
                    electrodes.keep(case, trial, steps, Activity(coded[trial]))
            taken = np.where(
                np.isnan(draws[..., measures.variables]), np.nan, measures.taken(draws)
            )
            found[:, case] = measures.on_circles(taken.mean(axis=1), taken.std(axis=1))

        in_batches(np.arange(n_cases), 1, draw, trials.n_threads, "recording")
        settings = Settings(on_failure="flag", n_threads=trials.n_threads)
        right = self.settle(replace(circuit, damage=None), conditions, True, settings)
        errors, (mean, sd) = (
            _errors(measures, found, right).ravel(),
            found.reshape(2, len(index), -1),
        )
        answers = dict(zip(("mean", "probabilities"), measures.tables(mean), strict=True)) | {
            "sd": measures.tables(sd)[0],
            "status": pd.Series(np.where(errors <= _TOLERANCE, "settled", "unsettled")),
            "error": pd.Series(errors),
        }
        return trials.results(electrodes, after.stop, right["mean"], answers)


class SampledGaussian(Sampled, GaussianCode): ...


class SampledDiscrete(Sampled, DiscreteCode): ...


class SampledNonlinear(Sampled, NonlinearCode): ...


@np.errstate(all="ignore")
def _errors(measures: Measures, found: Floats, right: Fields) -> Floats:
    """[case, trial]: how far its means and sds may be from the posterior's, in posterior sd."""
    none = np.zeros((len(right["status"]), 0))
    mean, sd, shares = (
        none if right[k] is None else right[k].to_numpy() for k in ("mean", "sd", "probabilities")
    )
    mean, sd = (np.hstack([own, own[:, measures.pairs[0]]]) for own in (mean, sd))
    due = np.array([np.hstack([mean, shares]), np.hstack([sd, np.sqrt(shares * (1 - shares))])])
    gaps, unit = circular.gaps(found, due[:, :, None], measures.model.is_angle[measures.variables])
    gaps /= np.maximum(unit, measures.least_sd(*due)[:, None])
    gaps[1, ..., len(measures.numeric) :] = 0  # A state has a probability, and no sd.
    gaps[found == due[:, :, None]] = 0
    own = right["error"].where(right["status"] == "settled", np.inf).to_numpy()
    return np.nan_to_num(gaps.max(axis=(0, 3)) + own[:, None], nan=np.inf, posinf=np.inf)


def _no_evidence() -> NoReturn:
    raise InputError(
        "draws say nothing of the evidence's probability; use the default code, or exact"
    )
