"""An account that gives the likelihood of its responses itself, as the fitter sees it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.account import IMPOSSIBLE
from synaprior.judgements.answer_model import AnswerModel
from synaprior.judgements.trials import Trials
from synaprior.support.checks import Floats, Mask, check_number


class OwnLikelihood(AnswerModel):
    """Its ``answers`` are log likelihoods. They may be slow, and are in the table's own units."""

    n_draws = 16

    @cached_property
    def spreads(self) -> Floats:
        start, low, high = self.limits
        spreads = np.where(np.isinf(high - low), np.maximum(1, np.abs(start)), (high - low) / 4)
        return np.where(self.is_logged, 1, spreads).clip(1e-9)

    def spreads_on(self, trials: Trials) -> Floats:
        """A parameter with no bounds may be as large as the responses."""
        _, low, high = self.limits
        size = np.sqrt(np.mean(np.nan_to_num(trials.response) ** 2))
        return np.maximum(self.spreads, size * (np.isinf(high - low) & ~self.is_logged))

    def scores(
        self, trials: Trials, scored: Mask, values: Floats, answers: Floats
    ) -> tuple[Floats, Floats]:
        """Taking logs adds a curvature, which is all there is for a rate of lapses that is nil."""
        gradients, information = super().scores(trials, scored, values, answers)
        added = (-trials.totals(gradients) * self.is_logged).clip(0)
        return gradients, information + added[:, None] * np.eye(self.n_own)

    def expected(self, trials: Trials, values: Floats) -> Floats:
        return self.account.predictions(trials, self.natural(values))[:, None]

    def misses(self, trials: Trials, predicted: Floats) -> Floats:
        misses = predicted - trials.response
        return np.where(self.account.row_kinds(trials) == "angle", wrapped(misses), misses)

    def checked(self, trials: Trials, values: Floats) -> tuple[Floats, Floats]:
        logs, errors = self.account.checked_log_likelihoods(trials, self.natural(values))
        return np.where(logs > IMPOSSIBLE, logs, -np.inf), errors

    def draw(self, trials: Trials, values: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        drawn = self.account.simulated(trials, self.natural(values), rng)
        columns = drawn if isinstance(drawn, Mapping | pd.DataFrame) else {"response": drawn}
        if "response" not in columns or {np.shape(columns[k]) for k in columns} != {
            trials.unit.shape
        }:
            raise InputError(
                f"account '{self.account.name}': simulate must return a response for each of the "
                f"{len(trials.unit):,} trials, or a dict of such columns that has 'response'"
            )
        blank = np.isnan(trials.response)
        blank &= ~blank.all()  # A design has no responses yet.
        return {str(k): pd.Series(np.asarray(columns[k])).mask(blank).to_numpy() for k in columns}

    def with_noise(self, values: Floats, noise: float | None) -> Floats:
        if noise is None:
            return values
        check_number("noise", noise)
        _, low, high = self.account.parameters.get("noise_sd", (0, np.inf, 0))
        if not low <= noise <= high:
            held = f"keeps noise_sd from {low:g} to {high:g}" if low <= high else "has no noise_sd"
            raise InputError(
                f"noise is {noise:g}, and account '{self.account.name}' {held}; omit it, or give "
                "the account a parameter noise_sd that can have this value"
            )
        is_noise = [name == "noise_sd" for name in self.account.parameters]
        return self.working(np.where(is_noise, noise, self.natural(values)))

    def check_answers(self, trials: Trials, scored: Mask, values: Floats) -> None:
        if (wrong := scored & (self.answers(trials, values)[:, 0] <= IMPOSSIBLE)).any():
            raise InputError(
                f"row {wrong.argmax() + 1}: account '{self.account.name}' gives the response "
                f"{trials.response[wrong.argmax()]:g} no finite log likelihood; check its units, "
                "allow for lapses, or start from values at which every response is possible"
            )

    def identified(self, trials: Trials, scored: Mask) -> Mask:
        return (self.account.control or self.account).identified(trials, scored)

    def guessed(self, seen: Trials, scored: Mask, asked: Trials) -> Mask:
        """A likelihood has slopes only where there is a response, so any is made up."""
        account = self.account.control or self.account
        if (blank := np.isnan(asked.response)).any():
            usual = np.median(seen.response[scored])
            made_up = np.where(account.row_kinds(asked) == "choice", 1, usual)
            asked = replace(asked, response=np.where(blank, made_up, asked.response))
        return account.guessed(seen, scored, asked)


def wrapped(angles: Floats) -> Floats:
    """From -pi to pi."""
    return (angles + np.pi) % (2 * np.pi) - np.pi
