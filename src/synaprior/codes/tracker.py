"""What ``track`` needs from a circuit, whatever the kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synaprior.codes.circuit import Circuit
from synaprior.codes.question import Conditions, rows_for
from synaprior.codes.recording.activity import Activity
from synaprior.errors import InputError
from synaprior.models.streams.steps import inputs_of
from synaprior.program.wiring import Wiring
from synaprior.support.checks import Floats, Indices


class Options(NamedTuple):
    """The arguments of ``track`` that only some circuits take."""

    n_particles: int | None = None
    duration: float | None = None
    smooth: bool | None = None

    def allow_only(self, *allowed: str) -> None:
        owners = {"n_particles": "code 'sampling'", "duration": "spiking circuits"}
        owners["smooth"] = "codes 'mean' and 'population', in rate cells"
        given = [name for name, value in self._asdict().items() if value is not None]
        if unsuited := [name for name in given if name not in allowed]:
            raise InputError(f"{unsuited[0]} is for {owners[unsuited[0]]}; drop it")


class Stretch(NamedTuple):
    """Some rows of one stream, in time order."""

    rows: Indices
    n_before: int  # The rows of this stream that the circuit has already had.
    seed: int


class Readings(NamedTuple):
    """Each array has a row per time step. An infinite error marks a collapse or dead neurons."""

    answers: Floats
    log_evidence: Floats
    error: Floats


class Tracker(ABC):
    """Checked evidence, and the circuit to run on it."""

    index: pd.Index
    n_answers: int
    belief_size: int  # The numbers that the circuit carries from one row to the next.
    rows_at_once: int  # Between these, progress shows and Ctrl-C is heard.
    tolerance: float
    error_unit = "sd"
    lost = "unsettled"  # The status of a row whose error is infinite.
    # The wiring by whose answers a damaged or spiking circuit is judged.
    reference: Wiring | None = None
    watch: Callable[[], object] = int  # To call within a row that is long, so that Ctrl-C is heard.

    @abstractmethod
    def __init__(self, circuit: Circuit, conditions: Conditions, options: Options) -> None: ...

    @abstractmethod
    def follow(self, wiring: Wiring, belief: Floats, stretch: Stretch) -> Readings:
        """Run these rows, changing ``belief`` as they go. It is all zeros before the first."""

    def revise(self, wiring: Wiring, belief: Floats, later: Floats, stretch: Stretch) -> Readings:
        """Answer these rows given the later ones too, from the ``belief`` that came before them.

        ``later`` is one longer than a belief, and all zeros at the end of a stream. It is changed
        to what these rows say of those before.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a revise method")

    def activity(self, wiring: Wiring, belief: Floats, stretch: Stretch, n_steps: int) -> Activity:
        """What the cells do while ``follow`` runs one row, which lasts so many steps of 1 ms."""
        raise NotImplementedError(f"{type(self).__name__} needs an activity method")

    def judged(self, wiring: Wiring, belief: Floats, reference: Any, stretch: Stretch) -> Readings:
        """As ``follow``, beside any reference, whose own belief is ``reference``."""
        found = self.follow(wiring, belief, stretch)
        expected = self.follow(self.reference, reference, stretch) if self.reference else None
        return self.beside(found, expected)

    def beside(self, found: Readings, expected: Readings | None) -> Readings:
        error = found.error
        if expected is not None:
            error = expected.error + self.distance(found.answers, expected.answers)
        return found._replace(error=np.where(np.isnan(error), np.inf, error))

    def grades(self, errors: Floats, tolerance: float) -> Any:
        worse = (errors > tolerance).astype(int) + np.isinf(errors)
        return np.array(["settled", "unsettled", self.lost], object)[worse]

    def with_densities(self) -> "Tracker | None":
        """One whose ``tables`` also have the ``densities``, if its cells hold any."""
        return None

    def resumed(self, beliefs: Floats) -> Floats:
        """Stored beliefs [stream, number], laid out as ``follow`` needs them."""
        return beliefs

    @abstractmethod
    def distance(self, answers: Floats, expected: Floats) -> Floats:
        """For each row, in the unit of the error."""

    @abstractmethod
    def tables(self, answers: Floats) -> dict[str, Any]:
        """The result's ``mean``, ``sd`` and ``probabilities``."""

    @abstractmethod
    def remedy(self, error: float) -> str:
        """For an undamaged circuit whose error passed the tolerance."""


def only_inputs(model: Any, conditions: Conditions, index: pd.Index) -> Conditions:
    """With no evidence but the known inputs, and any ``do``."""
    table = rows_for(conditions.cases, index)
    table = table.set_axis([model.names[model.index.find(name)] for name in table], axis=1)
    return Conditions(table[table.columns.intersection(inputs_of(model))], conditions.do)
