"""An account joined to a response model: the likelihood that a fit climbs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from synaprior.errors import InputError
from synaprior.judgements.account import Account
from synaprior.judgements.responses import Normal, ResponseModel
from synaprior.judgements.trials import Trials
from synaprior.support.checks import Floats, Mask, check_number

_MOST_UNEXPLAINED = 0.25
_WIDEST_RESPONSE_SD = 3.0
_TELLING = 0.1  # A change in a prediction.


@dataclass(frozen=True, eq=False)
class AnswerModel:
    """The account's parameters come first. One that spans decades is held as its logarithm."""

    account: Account
    response: ResponseModel
    n_draws: ClassVar[int] = 64  # From each posterior, to score the answers that are held out.

    @cached_property
    def n_own(self) -> int:
        return len(self.account.parameters)

    @cached_property
    def is_logged(self) -> Mask:
        _, low, high = self.account.limits()
        return (low > 0) & (high >= 50 * low)

    @cached_property
    def limits(self) -> Floats:
        """Rows of starts, least values and most values."""
        return np.hstack([self.working(self.account.limits()), self.response.limits()])

    @cached_property
    def spreads(self) -> Floats:
        """A first guess at how far people differ. Weights with no bounds share it out."""
        start, low, high = self.limits[:, : self.n_own]
        usual = np.where(np.isinf(high - low), 1 / max(self.n_own, 2), 1.0) * np.maximum(
            1, np.abs(start) * ~self.is_logged
        )
        own = np.minimum(usual, (high - low) / 2).clip(1e-6)
        return np.r_[own, np.ones(self.limits.shape[1] - self.n_own)]

    @cached_property
    def widest(self) -> Floats:
        """The most that people's sd can be. If some make no noise at all, or never answer in one
        way, the log of that would spread without end.
        """
        return np.where(np.arange(self.limits.shape[1]) < self.n_own, np.inf, _WIDEST_RESPONSE_SD)

    def spreads_on(self, trials: Trials) -> Floats:
        """Wider for a parameter in small units, such as milliseconds, until it tells."""
        spreads, account = self.spreads.copy(), self.account
        if not account.is_linear and not account.is_chosen:
            slopes = (account.control or account).typical_slopes(trials)
            sizes, (_, low, high) = np.sqrt((slopes**2).mean(axis=(0, 1))), account.limits()
            telling = _TELLING * ~self.is_logged / np.where(sizes > 1e-8, sizes, np.inf)
            own = spreads[: self.n_own]
            np.maximum(own, np.minimum(telling, (high - low) / 2), out=own)
        return spreads

    def working(self, values: Any) -> Floats:
        values = np.array(values, float).reshape(len(values), self.n_own)
        return np.log(values, out=values, where=self.is_logged)

    def natural(self, values: Floats) -> Floats:
        own = np.array(values[:, : self.n_own])
        return np.exp(own.clip(max=700), out=own, where=self.is_logged).clip(
            *self.account.limits()[1:]
        )

    def answers(self, trials: Trials, values: Floats) -> Floats:
        return self.account.answers(trials, self.natural(values))

    def log_likelihoods(self, trials: Trials, values: Floats, answers: Floats) -> Floats:
        return self.response.log_likelihoods(trials, answers, values[:, self.n_own :])

    def checked(self, trials: Trials, values: Floats) -> tuple[Floats, Floats]:
        """The log likelihoods that are reported, and the error of any integral in each."""
        logs = self.log_likelihoods(trials, values, self.answers(trials, values))
        return logs, np.zeros(len(logs))

    def expected(self, trials: Trials, values: Floats) -> Floats:
        return self.response.expected(trials, self.answers(trials, values), values[:, self.n_own :])

    def misses(self, trials: Trials, predicted: Floats) -> Floats:
        return predicted - self.response.given(trials)

    def identified(self, trials: Trials, scored: Mask) -> Mask:
        return self.account.identified(trials, scored)

    def guessed(self, seen: Trials, scored: Mask, asked: Trials) -> Mask:
        return self.account.guessed(seen, scored, asked)

    def draw(self, trials: Trials, values: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        """Columns of new answers, which are blank where the old ones are.

        An account with memory may read earlier answers, and those must be the new ones. So the
        same noise is drawn again until nothing changes: each pass settles at least one more trial.
        """
        seed, blank = rng.integers(2**63), np.isnan(trials.response)
        for _ in range(len(trials.sequences) if self.account.memory else 1):
            answers, noise = self.answers(trials, values), np.random.default_rng(seed)
            drawn = self.response.draw(trials, answers, values[:, self.n_own :], noise)
            drawn = np.where(blank, np.nan, drawn)
            if np.array_equal(drawn, trials.response, equal_nan=True):
                break
            trials = replace(trials, response=drawn)
        return {"response": drawn}

    def scores(
        self, trials: Trials, scored: Mask, values: Floats, answers: Floats
    ) -> tuple[Floats, Floats]:
        """The log likelihood's gradient, [trial, parameter], and each unit's information."""
        natural, n = self.natural(values), answers.shape[1]
        slopes = np.zeros((*answers.shape, self.n_own))
        if not self.account.is_chosen:
            stretch = np.where(self.is_logged, natural, 1)[trials.unit, None]
            slopes = self.account.slopes(trials, natural, answers) * stretch

        def chained(by_either: Floats) -> Floats:
            by_either = np.where(scored[:, None], by_either, 0)
            return np.hstack([np.einsum("th,thp->tp", by_either[:, :n], slopes), by_either[:, n:]])

        gradients, roots = self.response.scores(trials, answers, values[:, self.n_own :])
        return chained(gradients), np.sum([trials.gram(chained(root)) for root in roots], axis=0)

    def with_noise(self, values: Floats, noise: float | None) -> Floats:
        if noise is None:
            return values
        check_number("noise", noise)
        if not isinstance(self.response, Normal):
            raise InputError(f"noise is {noise:g}, and only response='normal' takes one; omit it")
        return np.column_stack([values[:, :-1], np.full(len(values), np.log(noise + 1e-300))])

    def check_answers(self, trials: Trials, scored: Mask, values: Floats) -> None:
        """An account may overshoot here and there, but not predict something else altogether."""
        if self.account.is_linear:
            return
        answers = self.answers(trials, values)
        if self.response.unexplained(trials, answers)[scored].mean() > _MOST_UNEXPLAINED:
            raise InputError(
                f"account '{self.account.name}' predicts {answers[scored].min():.3g} to "
                f"{answers[scored].max():.3g} even when fitted, and a prediction is a probability; "
                "make its formula return values from 0 to 1"
            )
