"""A study's checked rows, and the one way in which every account is fitted to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.answer_model import AnswerModel
from synaprior.judgements.catalogue import by_name, modules_for, outline, resolve
from synaprior.judgements.neural import JudgementModules
from synaprior.judgements.own_likelihood import OwnLikelihood
from synaprior.judgements.responses import RESPONSES
from synaprior.judgements.scales import Reading, Scales
from synaprior.judgements.studies import columns_present, columns_read, estimate_rows, study_rows
from synaprior.judgements.tables import is_filled, scored_rows
from synaprior.judgements.trials import Trials, units_of
from synaprior.support.checks import Indices, Mask, Seed, check_choice, warn


class Options(NamedTuple):
    """The arguments that ``fit_judgements`` explains, as the user gave them."""

    response: str | None
    pooling: bool | None
    by: str
    columns: Mapping[str, str] | None
    scales: Scales | None
    rng: Seed


@dataclass(frozen=True, eq=False)
class Analysis:
    """``table`` holds the rows as probabilities, and ``scales`` what they were divided by."""

    modules: JudgementModules | None
    response: str
    pooling: bool
    by: str
    columns: dict[str, str]
    table: pd.DataFrame
    scales: Scales

    @classmethod
    def of(
        cls, table: pd.DataFrame, accounts: Sequence[str | Account], options: Options
    ) -> "Analysis":
        response, pooling, by, columns, scales, rng = options
        if pooling not in (None, True, False):
            raise InputError(f"pooling is {pooling!r}; give True or False")
        outlines = [outline(account) for account in by_name(accounts).values()]
        response = _response_for(outlines, response)
        reads = columns_read(outlines) + columns_present(table, outlines, columns)
        reads += [name for own in outlines for name in own.may_read if name in (columns or {})]
        read = estimate_rows if response == "estimate" else study_rows
        rows, scales = read(table, reads, by, columns, scales)
        if response is None:
            response = "choice" if (rows["response"].dropna() % 1 == 0).all() else "normal"
        check_choice("response", response, RESPONSES)
        unit, units = units_of(rows, by)
        RESPONSES[response].check(Trials.of(rows, unit, len(units)))
        pooling = bool(by == "participant" if pooling is None else pooling) and len(units) > 1
        modules = modules_for(accounts, rng)
        return cls(modules, response, pooling, by, dict(columns or {}), rows, scales)

    def model(self, account: str | Account) -> AnswerModel:
        kind = OwnLikelihood if self.response == "estimate" else AnswerModel
        return kind(resolve(account, self.modules, self.table), RESPONSES[self.response])

    @cached_property
    def units(self) -> pd.Index:
        """The people or conditions that have values of their own."""
        return units_of(self.table, self.by)[1]

    def trials(self) -> Trials:
        """Made anew for each fit, so that no account sees what another has kept in them."""
        return Trials.of(self.table, units_of(self.table, self.by)[0], len(self.units))

    @cached_property
    def scored(self) -> Mask:
        return scored_rows(self.table)[0]

    @cached_property
    def answered(self) -> Mask:
        """Which units gave any answer that is fitted."""
        return self.trials().totals(1.0 * self.scored) > 0

    def warn_of_rows_left_out(self) -> None:
        for note in scored_rows(self.table)[1]:
            warn(note)

    def guessed(self, account: Account, seen: Mask, asked: Trials) -> Mask:
        """Which asked trials turn on what the ``seen`` ones leave open. Pooled, anyone's tell."""
        own, asked = (each.as_one() if self.pooling else each for each in (self.trials(), asked))
        return self.model(account).guessed(own, seen, asked)

    def later_trials(
        self, rows: pd.DataFrame, account: str | Account, answered: bool, scales: Scales | None
    ) -> Trials:
        """New rows, read as these were, and then any earlier ones that the account remembers."""
        # Beside its own columns, decay reads any delay, and a rounded report may be the prior.
        also = {"delay": account == "decay", "prior": answered and self.response == "rounded"}
        reads = columns_read([outline(account)])
        reads += columns_present(rows, [outline(account)], self.columns)
        reads += [name for name, is_read in also.items() if is_read and name in self.table]
        fitted = Reading(self.table, self.scales)
        read = estimate_rows if self.response == "estimate" else study_rows
        table = read(rows, reads, self.by, self.columns, scales, answered, fitted).rows
        if also["delay"] and "delay" not in self.table and is_filled(rows, "delay"):
            raise InputError(
                "the table has a column 'delay', and the fit had none; drop it, or fit with delays"
            )
        if outline(account).memory:
            table = _with_earlier_trials(table, self.table)
        return Trials.of(table, self._positions(table), len(self.units))

    def _positions(self, table: pd.DataFrame) -> Indices:
        """Each row's place among the units."""
        if self.by == "pooled":
            return np.zeros(len(table), int)
        unit = self.units.get_indexer(table[self.by])
        if (unit < 0).any():
            row = unit.argmin()
            raise InputError(
                f"row {row + 1}: {self.by} '{table[self.by].iloc[row]}' was not in the fit; "
                "fit with by='pooled' to predict for newcomers"
            )
        return unit


def _response_for(accounts: Sequence[Account], response: str | None) -> str | None:
    own = [account.name for account in accounts if account.has_own_likelihood]
    others = [account.name for account in accounts if not account.has_own_likelihood]
    if own and others:
        raise InputError(
            f"account '{own[0]}' has its own likelihood and '{others[0]}' gives a probability, so "
            "their scores cannot be compared; fit them apart, or give each a likelihood"
        )
    if own and response not in (None, "estimate"):
        raise InputError(
            f"response is {response!r}, and account '{own[0]}' has its own likelihood; omit it"
        )
    if others and response == "estimate":
        raise InputError(
            f"response is 'estimate', and account '{others[0]}' gives a probability; use "
            "circuit_account(..., sensed=, report=), or Account(..., log_likelihood=)"
        )
    return "estimate" if own else response


def _with_earlier_trials(rows: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """Later trials that are given alone are followed by the fitted ones that came before them."""
    who, whose = (
        pd.Series(each.get("participant", "everyone"), each.index).to_numpy()
        for each in (rows, fitted)
    )
    first = rows["trial"].groupby(who).min().reindex(whose).to_numpy()
    earlier = fitted[fitted["trial"].to_numpy() < first]
    return pd.concat([rows, earlier[rows.columns.intersection(earlier.columns)]])
