"""Uncertain evidence: a number for each state, in proportion to P(what was seen | state)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.models.cases import not_cases
from synaprior.models.discrete.cells import BLANK, state_of
from synaprior.models.discrete.network import DiscreteNetwork
from synaprior.support.checks import Floats, check_number, numeric
from synaprior.support.names import listing

Likelihood: TypeAlias = pd.DataFrame | pd.Series | Mapping[Any, Any] | None


def read_likelihoods(model: DiscreteNetwork, likelihood: Likelihood) -> dict[int, Floats]:
    """Each named variable's numbers as [row, state]. A row with none is all NaN."""
    if isinstance(likelihood, pd.Series) and likelihood.index.nlevels == 2:
        likelihood = likelihood.to_frame().T
    if isinstance(likelihood, pd.DataFrame):
        return dict(_from_table(model, likelihood))
    if not isinstance(likelihood, Mapping | pd.Series):
        raise not_cases("likelihood", likelihood)
    named = model.index.find_each(likelihood.keys(), "likelihood variable")
    pairs = zip(named, likelihood.items(), strict=True)
    return {i: _from_entry(model, i, entry) for i, (_, entry) in pairs if entry is not None}


def _from_entry(model: DiscreteNetwork, i: int, entry: object) -> Floats:
    states, place = model.states[i], f"the likelihood of '{model.names[i]}'"
    if isinstance(entry, Mapping | pd.Series):
        given = [number for _, number in entry.items()]
        row = [given[k] for k in _in_state_order(states, entry.keys(), place)]
    elif isinstance(entry, list | tuple | np.ndarray) and getattr(entry, "ndim", 1) == 1:
        row = list(entry)
    else:
        raise InputError(f"{place} is {entry!r}; give a number for each of {listing(states)}")
    if len(row) != len(states):
        raise InputError(f"{place} has {len(row)} numbers; give one for each of {listing(states)}")
    for state, number in zip(states, row, strict=True):
        check_number(f"{place}, state '{state}',", number)
    if not any(row):
        raise InputError(f"{place} is 0 for every state; give at least one a number above 0")
    return np.array([row], float)


def _from_table(model: DiscreteNetwork, table: pd.DataFrame) -> Iterator[tuple[int, Floats]]:
    if table.columns.nlevels != 2:
        raise InputError(
            f"the columns of likelihood are {listing(table.columns, 4)}; give (variable, state) "
            "pairs, as in the probabilities of a result"
        )
    try:
        numbers = numeric(table, blanks=True)
    except InputError as error:
        raise InputError(f"likelihood: {error}") from None
    labels: dict[object, list[int]] = {}
    for column, (name, _) in enumerate(table.columns):
        labels.setdefault(name, []).append(column)
    named, given = model.index.find_each(labels, "likelihood variable"), list(table.columns)
    for i, columns in zip(named, labels.values(), strict=True):
        states, place = model.states[i], f"the likelihood of '{model.names[i]}'"
        order = _in_state_order(states, (given[column][1] for column in columns), place)
        block = numbers[:, np.array(columns)[order]]
        _check_rows(states, block, place)
        yield i, block


def _in_state_order(states: Sequence[str], labels: Iterable[object], place: str) -> list[int]:
    """For each state, the position of its label."""
    positions = [state_of(states, label, place) for label in labels]
    if BLANK in positions:
        raise InputError(f"{place} has a blank state; choose from {listing(states)}")
    if twice := [state for k, state in enumerate(states) if positions.count(k) > 1]:
        raise InputError(f"{place} gives state '{twice[0]}' twice; keep one")
    if missing := [f"'{state}'" for k, state in enumerate(states) if k not in positions]:
        raise InputError(f"{place} lacks {listing(missing)}; give a number for every state")
    return [positions.index(k) for k in range(len(states))]


def _check_rows(states: Sequence[str], block: Floats, place: str) -> None:
    blank = np.isnan(block)
    if (wrong := (block < 0) | (blank & ~blank.all(axis=1, keepdims=True))).any():
        row, k = np.argwhere(wrong)[0]
        value = "blank" if blank[row, k] else f"{block[row, k]:g}"
        raise InputError(
            f"row {row + 1}: {place}, state '{states[k]}', is {value}; give every state a number "
            "of at least 0, or leave them all blank"
        )
    if (empty := (block == 0).all(axis=1)).any():
        raise InputError(
            f"row {empty.argmax() + 1}: {place} is 0 for every state; give at least one a number "
            "above 0, or leave them all blank"
        )
