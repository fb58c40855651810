"""Recording a circuit's time course."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from synaprior import _limits
from synaprior._checks import check_count
from synaprior._progress import progress
from synaprior.circuit import engine
from synaprior.circuit.compiler import Circuit
from synaprior.circuit.settling import MAX_STEPS, settle
from synaprior.errors import InputError
from synaprior.gaussian.evidence import Cases, gather_evidence


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """Decoded means and the error estimate, a row per recorded step."""

    mean: pd.DataFrame
    error: pd.Series


def simulate(
    circuit: Circuit,
    cases: Cases = None,
    *,
    steps: int | None = None,
    every: int = 1,
    record: Sequence[str] | None = None,
) -> TimeCourse:
    """Run one case for ``steps`` steps, by default until it settles."""
    model = circuit.model
    evidence = gather_evidence(model, cases)
    if steps is None:
        steps = int(settle(circuit, cases).steps.max())
    check_count("steps", steps, 1)
    check_count("every", every, 1)
    watched = model.index.find_each(record or model.names, "variable")
    times = np.unique(np.r_[np.arange(0, steps, every), steps])
    if len(times) * len(watched) > _limits.RESULT_VALUES:
        raise InputError("too many values to record")
    gains, run = engine.start(circuit, evidence, np.arange(1), MAX_STEPS)
    run.step_limit[:] = steps
    means, errors = [], []
    for time in progress("simulating", times):
        engine.advance(circuit, gains, run, int(time - run.steps[0]), -1)
        means.append(circuit.centres[watched] + run.decoded[0, watched])
        errors.append(run.error[0])
    index = pd.Index(times, name="step")
    return TimeCourse(pd.DataFrame(means, index, model.columns[watched]), pd.Series(errors, index))
