"""Checking an experiment's stimuli and noise, and laying out its trials."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.models.cases import not_cases
from synaprior.support import limits
from synaprior.support.checks import Floats, numeric
from synaprior.support.circular import wrapped
from synaprior.support.names import listing


class Design(NamedTuple):
    """Every table has a column for each cue, and NaN where it is not shown."""

    comparisons: pd.DataFrame
    standards: pd.DataFrame  # One blank row, if the choice is against a criterion.
    noise: pd.DataFrame
    levels: Floats  # Of each comparison.

    def trials(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Each one's row in the three tables: every combination ``n`` times, shuffled."""
        shape = len(self.noise), len(self.standards), len(self.comparisons), n
        total, remedy = np.prod(shape, dtype=float), "give fewer trials, stimuli or conditions"
        limits.check(total, limits.EXPERIMENT_TRIALS, f"this is {total:,.0f} trials", remedy)
        rows = np.unravel_index(rng.permutation(int(total)), shape)
        return pd.DataFrame(dict(zip(("condition", "standard", "comparison"), rows, strict=False)))


def design_for(
    model: Any, comparisons: Any, standard: Any, noise: Any, levels: Any, criterion: float | None
) -> Design:
    compared = _table(model, comparisons, "comparisons")
    standards = pd.DataFrame(index=[0]) if standard is None else _table(model, standard, "standard")
    cues = compared.columns.union(standards.columns, sort=False)
    sd = pd.DataFrame(index=[0]) if noise is None else _table(model, noise, "noise")
    if len(unused := sd.columns.difference(cues)):
        raise InputError(f"noise names '{unused[0]}', which no stimulus has; use {listing(cues)}")
    for cue in cues.difference(sd.columns):
        sd[cue] = model.own_sd(model.index.find(cue))
        if not sd[cue].min() > 0:
            raise InputError(f"the model gives '{cue}' no fixed sensory sd; give one in noise")
    if (lowest := sd.min()).min() < 0:
        raise InputError(
            f"the noise of '{lowest.idxmin()}' is {lowest.min():g}; give an sd of at least 0"
        )
    for argument, table in (("standard", standards), ("noise", sd)):
        if not table.index.is_unique or table.index.nlevels > 1:
            raise InputError(f"the rows of {argument} need one label each; give it a unique index")
    tables = (table.reindex(columns=cues) for table in (compared, standards, sd))
    around = _unwrapped(compared, standards if criterion is None else criterion, model.angle_names)
    return Design(*tables, _levels(around, levels))  # type: ignore[call-arg]


def _unwrapped(comparisons: pd.DataFrame, standards: Any, angles: tuple[str, ...]) -> pd.DataFrame:
    """With angles within half a turn of the standards, so that a curve can pass through pi."""
    given = np.ravel(standards)[~np.isnan(np.ravel(standards))]
    if not (angles and len(given)):
        return comparisons
    gaps = comparisons - (given[0] + wrapped(given - given[0]).mean())
    return comparisons + (wrapped(gaps, comparisons.columns.isin(angles)) - gaps)


def _table(model: Any, given: Any, argument: str) -> pd.DataFrame:
    """From a table, or a dict of numbers or of lists."""
    if not isinstance(given, pd.DataFrame | pd.Series | Mapping):
        raise not_cases(argument, given)
    try:
        if not isinstance(given, pd.DataFrame):
            is_one = all(np.isscalar(cell) for _, cell in given.items())
            given = pd.DataFrame([dict(given)] if is_one else dict(given))
        names = model.columns[model.index.find_each(given.columns, "cue")]
        table = pd.DataFrame(numeric(given, blanks=True), given.index, names)
    except (InputError, ValueError) as error:
        raise InputError(f"{argument}: {error}") from None
    if table.empty:
        raise InputError(f"{argument} is empty; give a value for at least one cue")
    return table


def _levels(comparisons: pd.DataFrame, levels: Any) -> Floats:
    if levels is not None and np.shape(levels) != (len(comparisons),):
        raise InputError(f"levels must be {len(comparisons)} numbers, one for each comparison")
    column = comparisons.mean(axis=1) if levels is None else list(levels)
    found = numeric(pd.DataFrame({"levels": column}), blanks=False)[:, 0]
    if np.ptp(found) <= 1e-12 * np.abs(found).max():
        raise InputError(
            f"every comparison has the level {found[0]:g}, and a curve needs at least 2; give "
            "more comparisons, or their levels"
        )
    return found
