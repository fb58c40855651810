"""The population code for a continuous or mixed model, with or without lag()."""

from typing import Any, NoReturn

import numpy as np

from synaprior.codes.circuit import Circuit
from synaprior.codes.code import Code
from synaprior.codes.population.diagram import diagram
from synaprior.codes.population.dynamics.consensus import Consensus
from synaprior.codes.population.dynamics.propagation import Propagation
from synaprior.codes.population.dynamics.waves import Waves
from synaprior.codes.population.tuned import compiler
from synaprior.codes.population.tuned.export import programs
from synaprior.codes.population.tuned.question import TunedQuestion
from synaprior.codes.population.tuned.streams import compiler as streams
from synaprior.codes.population.tuned.streams.tracker import RecordedTracker, TunedTracker
from synaprior.codes.question import Conditions, Fields, Question
from synaprior.codes.recording.streams import recorded_stream
from synaprior.codes.recording.trials import Trials
from synaprior.codes.tracker import Tracker
from synaprior.errors import InputError
from synaprior.program.wiring import Wiring
from synaprior.run.run import Run, State
from synaprior.support.checks import Floats


class _InSd(Propagation):
    """Its error is set by the question, which knows the cells' preferred values."""

    error_unit = "sd"

    def error_of_average(self, run: Run, state: State) -> Floats:
        return np.zeros(len(state.error))

    def diagnosis(self, wiring: Wiring) -> str:
        return (
            "The belief reaches the edge of a pool, or is too narrow for its cells, or has no "
            "finite sd; or the evidence is impossible. Check its units, or use code='sampling'"
        )


class TunedWaves(_InSd, Waves): ...


class TunedConsensus(_InSd, Consensus): ...


class TunedCode(Code):
    name, kind, runs = "population", "population-coded", _InSd
    presets = {"fast": TunedWaves(), "spiking": TunedConsensus()}
    plan, wire = staticmethod(compiler.plan), staticmethod(compiler.wire)
    diagram = staticmethod(diagram)
    exports = programs.STATIC

    def answer(self, model: Any) -> str:
        return "mean"

    def question(self, circuit: Circuit, conditions: Conditions) -> Question:
        return TunedQuestion(circuit, conditions)

    def refusal(self, verb: str, suited: str) -> InputError:
        return InputError(
            f"{verb} is not for code 'population' on a continuous model; use its default code"
        )

    def learner(self, circuit: Circuit) -> NoReturn:
        raise self.refusal("learn", "")

    def simulate(self, *_: Any) -> NoReturn:
        raise InputError("pools of tuned cells have no time course of means; use record")


class TemporalTunedCode(Code):
    name, kind, runs, presets = "population", "temporal population-coded", _InSd, TunedCode.presets
    plan, wire = staticmethod(streams.plan), staticmethod(streams.wire)
    diagram = staticmethod(diagram)
    exports = programs.TEMPORAL

    def tracker(self, circuit: Circuit) -> type[Tracker]:
        return TunedTracker

    def record(self, circuit: Circuit, conditions: Conditions, trials: Trials) -> Fields:
        return recorded_stream(RecordedTracker, circuit, conditions, trials)
