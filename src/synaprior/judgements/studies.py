"""A table of any experiment, with the columns that its accounts read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.cells import answers_in, labels_in
from synaprior.judgements.scales import Reading, Scales, refuse, rescaled
from synaprior.judgements.tables import (
    GROUPINGS,
    LABELS,
    NUMBERS,
    check_table,
    column_of,
    is_filled,
    standardised,
    third_hypothesis,
)
from synaprior.judgements.trials import STIMULUS
from synaprior.support.checks import Floats, check_choice, numeric, warn
from synaprior.support.names import NameIndex, listing, suggestion

OF_A_HYPOTHESIS = re.compile(r"(prior|likelihood)_h\d+")
_ROUNDING = 0.011


def columns_read(accounts: Iterable[Account]) -> list[str]:
    return list(dict.fromkeys(name for a in accounts for name in (*a.reads, *["trial"] * a.memory)))


def study_rows(
    table: pd.DataFrame,
    reads: Sequence[str],
    by: str,
    mapping: Mapping[str, str] | None,
    scales: Scales | None,
    answered: bool = True,
    fitted: Reading | None = None,
) -> Reading:
    """Every row, with the columns that play a role or are read, under those names.

    A table that is given to a fit is read as the ``fitted`` one was.
    """
    _check_request(table, reads, by)
    mapping = dict(mapping or {})
    n = _count_hypotheses(table, reads, mapping, fitted)
    many = _many_hypotheses(table, mapping, n, "prior" in reads, answered) if n > 2 else {}
    if n == 2 and answered and fitted is None and "response" not in (scales or {}):
        _refuse_numbered_choices(column_of(table, mapping, "response"))

    skipped = {*many, *["response"] * (not answered)}
    if many or not set(STIMULUS) & set(reads):
        skipped.update(STIMULUS)
    roles = tuple(role for role in (*LABELS, *NUMBERS) if role not in skipped)
    needed = tuple(role for role in (*reads, "response", by) if role in roles)
    optional = tuple(role for role in roles if fitted is None or role in fitted.rows)
    own = {
        role: name for role, name in mapping.items() if role in roles or not _is_read(role, reads)
    }
    rows = standardised(table, own, needed, optional, fitted)
    # Several priors sum to their own scale, and a whole response is a hypothesis's number.
    unscaled = {name: many.pop(name) for name in list(many) if name.startswith("prior")}
    if "response" in many and "response" not in (scales or {}):
        fitted_scale = fitted.scales.get("response", 1) if fitted else 1
        if fitted_scale == 1 and np.isin(np.nan_to_num(many["response"]), range(n + 1)).all():
            unscaled["response"] = many.pop("response")
    rows, scales = rescaled(rows.assign(**many), scales, fitted)
    rows = rows.assign(**unscaled)
    if n == 2 and "likelihood" in scales:
        prior = rows.get("prior", 0.5)
        impossible = prior * rows["likelihood_h1"] + (1 - prior) * rows["likelihood_h2"] == 0
        refuse(rows, "likelihood_h1", impossible, "makes the data impossible under both hypotheses")
    _add_columns(rows, table, reads, mapping, fitted)
    if "problem" not in rows:
        unshown = "response", "trial", "feedback"
        shown = [name for name in dict.fromkeys([*reads, *many, *unscaled]) if name not in unshown]
        rows["problem"] = (
            rows.groupby(shown, dropna=False).ngroup() if shown else np.arange(len(rows))
        )
    return Reading(rows, scales)


def estimate_rows(
    table: pd.DataFrame,
    reads: Sequence[str],
    by: str,
    mapping: Mapping[str, str] | None,
    scales: Scales | None,
    answered: bool = True,
    fitted: Reading | None = None,
) -> Reading:
    """As ``study_rows``, for numbers in any units. Each row is a problem, unless they are named."""
    _check_request(table, reads, by)
    if scales:
        raise InputError(f"scales is {scales!r}, and estimates keep the table's units; omit it")
    mapping, roles = dict(mapping or {}), (*LABELS, *["response"] * answered)
    needed = tuple(role for role in ("response", by) if role in roles)
    optional = tuple(role for role in roles if fitted is None or role in fitted.rows)
    own = {role: name for role, name in mapping.items() if role in roles}
    if fitted is None and (unread := [role for role in mapping if role not in (*roles, *reads)]):
        warn(f"the column for '{unread[0]}' is not read; {suggestion(unread[0], [*roles, *reads])}")
    rows = standardised(table, own, needed, optional, fitted)
    _add_columns(rows, table, reads, mapping, fitted)
    return Reading(rows if "problem" in rows else rows.assign(problem=range(len(rows))), {})


def columns_present(
    table: pd.DataFrame, accounts: Iterable[Account], mapping: Mapping[str, str] | None
) -> list[str]:
    """Those that the accounts may read, and the table has."""
    check_table(table)
    index, names = NameIndex(table.columns, "the table"), (n for a in accounts for n in a.may_read)
    return [name for name in names if index.get((mapping or {}).get(name, name)) is not None]


def _check_request(table: pd.DataFrame, reads: Sequence[str], by: str) -> None:
    check_choice("by", by, GROUPINGS)
    check_table(table)
    if own_names := {"person", "copy"}.intersection(reads):
        raise InputError(f"a fit keeps the name '{min(own_names)}' for itself; rename that column")


def _add_columns(
    rows: pd.DataFrame,
    table: pd.DataFrame,
    reads: Sequence[str],
    mapping: Mapping[str, str],
    fitted: Reading | None,
) -> None:
    for name in reads:
        if name not in rows:
            known = None if fitted is None else fitted.rows.get(name)
            rows[name] = _numbers_or_labels(column_of(table, mapping, name), name, known)
    if "trial" in reads:
        _check_trials(rows)


def _refuse_numbered_choices(cells: pd.Series) -> None:
    if set(pd.to_numeric(cells, errors="coerce").dropna()) == {1, 2}:
        raise InputError(
            f"column '{cells.name}' holds only 1 and 2; for a choice between two hypotheses, "
            "write 1 for h1 and 0 for h2"
        )


def _is_read(role: str, reads: Sequence[str]) -> bool:
    return role in (*reads, "response") or OF_A_HYPOTHESIS.fullmatch(role) is not None


def _count_hypotheses(
    table: pd.DataFrame, reads: Sequence[str], mapping: Mapping[str, str], fitted: Reading | None
) -> int:
    n = 2
    if "likelihood_h1" in reads:
        n = _last_hypothesis(table, mapping)
        if fitted is not None and n != (before := _last_hypothesis(fitted.rows, {})):
            raise InputError(
                f"the table has likelihoods for {n} hypotheses, and the fit was to {before}; "
                f"give likelihood_h1 to likelihood_h{before}"
            )
    stimulus = {role: name for role, name in mapping.items() if role in STIMULUS}
    if n == 2 and set(STIMULUS) & set(reads) and (name := third_hypothesis(table, stimulus)):
        raise InputError(
            f"column '{name}' speaks of a third hypothesis; name the columns likelihood_h1, "
            "likelihood_h2, likelihood_h3, and prior_h1 and so on"
        )
    return n


def _last_hypothesis(table: pd.DataFrame, mapping: Mapping[str, str]) -> int:
    roles = ((n, f"likelihood_h{n + 1}") for n in count(2))
    return next(n for n, role in roles if not is_filled(table, mapping.get(role, role)))


def _many_hypotheses(
    table: pd.DataFrame, mapping: Mapping[str, str], n: int, has_prior: bool, answered: bool
) -> dict[str, Floats]:
    found: dict[str, Floats] = {}
    for kind in ("likelihood", *["prior"] * has_prior):
        names = [f"{kind}_h{k + 1}" for k in range(n)]
        columns = (column_of(table, mapping, name).to_frame() for name in names)
        values = np.hstack([numeric(column, blanks=False) for column in columns])
        totals = values.sum(axis=1, keepdims=True)
        wrong = (values < 0).any(axis=1) | (totals[:, 0] <= 0)
        if kind == "prior":
            wrong |= np.abs(totals[:, 0] / (100 if np.median(totals) > 50 else 1) - 1) > _ROUNDING
        if wrong.any():
            shown = ", ".join(f"{value:g}" for value in values[wrong.argmax()])
            wanted = "that sum to 1" if kind == "prior" else "that are not all 0"
            raise InputError(
                f"row {wrong.argmax() + 1}: the {kind}s are {shown}; "
                f"give numbers of 0 or more {wanted}"
            )
        found |= dict(zip(names, (values / totals if kind == "prior" else values).T, strict=True))
    if has_prior:
        found["prior"] = found["prior_h1"]
    if answered:
        found["response"] = answers_in(column_of(table, mapping, "response"))
    return found


def _numbers_or_labels(cells: pd.Series, name: str, fitted: pd.Series | None) -> Any:
    """A column with any number in it must be all numbers, so that a typing error is no label."""
    cells = cells.replace("", None)
    if name == "feedback":
        return answers_in(cells)
    if fitted is not None and fitted.notna().any():
        is_numbers = fitted.dtype.kind == "f"
    else:
        has_number = pd.to_numeric(cells, errors="coerce").notna().any()
        is_numbers = name == "trial" or has_number or cells.isna().all()
    if is_numbers:
        return numeric(cells.to_frame(), blanks=name != "trial")[:, 0]
    cells = pd.Series(labels_in(cells, fitted, blanks=True), name=cells.name)
    if fitted is not None and len(new := cells[~cells.isin(fitted)].dropna().unique()):
        raise InputError(
            f"column '{cells.name}', row {cells.isin(new).argmax() + 1} holds '{new[0]}', and the "
            f"fitted table had only {listing(fitted.dropna().unique())}; correct it, or if it is "
            "new, fit a table that has such a row, whose response may be blank"
        )
    return cells.to_numpy(object)


def _check_trials(rows: pd.DataFrame) -> None:
    keys = rows[rows.columns.intersection(["participant", "trial"])]
    if (again := keys.duplicated().to_numpy()).any():
        raise InputError(
            f"row {again.argmax() + 1}: trial {rows['trial'].iloc[again.argmax()]:g} appears twice "
            "for one person; number each person's trials through all their sessions"
        )
