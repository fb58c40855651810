"""A table's trials, in groups that share their posteriors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.trials import Trials
from synaprior.models.graph import are_numbered
from synaprior.models.nonlinear.expressions import variables_in
from synaprior.studies.observing.equations import OWN, Beliefs
from synaprior.support.checks import Floats, Indices, numeric
from synaprior.support.names import NameIndex


@dataclass(frozen=True, eq=False)
class Condition:
    """One person's trials that have the same query, inputs and cues."""

    beliefs: Beliefs
    unit: int
    rows: Indices
    query: str
    sensed: list[str]  # Those that are there on these trials.
    given: list[str]
    known: Mapping[str, float]  # The inputs that the observer is told, and what is given.
    columns: Mapping[str, Floats]  # The true values and the inputs, on each trial.

    @property
    def kind(self) -> str:
        if len(self.beliefs.equations[self.query].states) == 2:
            return "choice"
        return "angle" if self.query in self.beliefs.angles else "number"


def conditions_in(trials: Trials, beliefs: Beliefs, query: str) -> list[Condition]:
    names = {k: k for k in (*beliefs.inputs, *(k for k in beliefs.truths if k in trials.extra))}
    columns = {
        name: numeric(pd.DataFrame({column: trials[column]}), blanks=True)[:, 0]
        for name, column in (names | dict(beliefs.given)).items()
    }
    if named := [k for k in columns if not are_numbered(beliefs.world[k].states)]:
        raise InputError(f"'{named[0]}' has a column, so leave its states unnamed, as 0, 1, ...")
    causes = {name: _causes(beliefs, name, name, columns) for name in beliefs.sensed}
    is_there: list[Any] = [
        np.isfinite(
            [np.zeros(len(trials.unit)), *(columns[k] for k in own if k not in beliefs.inputs)]
        ).all(axis=0)
        for own in causes.values()
    ]
    told = [
        k for k in columns if k in beliefs.given or (k in beliefs.inputs and k in beliefs.equations)
    ]
    asked = _queries(trials, beliefs, query)
    keys = [trials.unit, asked, *is_there, *(columns[k] for k in told)]
    groups, found = pd.Series(trials.unit).groupby(keys, dropna=False).ngroup(), []
    for rows in groups.groupby(groups).indices.values():
        sensed = [name for name, own in zip(causes, is_there, strict=True) if own[rows[0]]]
        known = {k: float(columns[k][rows[0]]) for k in told}
        given, own = (
            [k for k in beliefs.given if not np.isnan(known[k])],
            {k: v[rows] for k, v in columns.items()},
        )
        used = beliefs.above([asked[rows[0]], *sensed, *given, *OWN]) + [
            k for s in sensed for k in causes[s]
        ]
        for name in (k for k in used if k in beliefs.inputs and np.isnan(own[k]).any()):
            row = rows[np.isnan(own[name]).argmax()]
            raise InputError(f"column '{name}', row {row + 1} is blank; fill it in")
        known = {k: v for k, v in known.items() if not np.isnan(v)}
        found.append(
            Condition(
                beliefs, int(trials.unit[rows[0]]), rows, asked[rows[0]], sensed, given, known, own
            )
        )
    return found


def _causes(beliefs: Beliefs, sensor: str, name: str, columns: Mapping[str, Floats]) -> list[str]:
    """The columns from which the world makes this variable."""
    found = []
    for parent in variables_in(*beliefs.world[name].arguments):
        if parent in columns:
            found.append(parent)
        elif beliefs.is_drawn(parent):
            wanted = [name] * (name != sensor and name in beliefs.truths) + [parent]
            raise InputError(
                f"'{sensor}' arises from the true {wanted[0]}, and the table has no such column; "
                f"add one for {' or '.join(wanted)}, or give its true equation in world"
            )
        else:
            found += _causes(beliefs, sensor, parent, columns)
    return found


def _queries(trials: Trials, beliefs: Beliefs, query: str) -> np.ndarray:
    names = [k for k in beliefs.truths if k not in beliefs.given]
    index = NameIndex(names, "the observer's hidden variables")
    if query in beliefs.equations:
        return np.full(len(trials.unit), names[index.find_each([query], "query")[0]], object)
    codes, labels = pd.factorize(trials[query])
    if (codes < 0).any():
        raise InputError(
            f"column '{query}', row {codes.argmin() + 1} is blank; name a variable in every row"
        )
    return np.array(
        [names[index.find_each([own], f"column '{query}'")[0]] for own in labels], object
    )[codes]
