"""The interface that every account of judgement shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from synaprior.errors import InputError
from synaprior.judgements.trials import STIMULUS, Trials
from synaprior.support.checks import Array

IMPOSSIBLE = -1e12  # Stands for a log likelihood that is not finite, so that sums still compare.
_ROUNDING = 1e-3
_SUMMARY = ("noise_sd", "n_trials", "rmse", "log_likelihood")  # Reported beside the parameters.


@dataclass(frozen=True, eq=False)
class Account:
    """A model of how people judge P(h1), or with its own likelihood, of any response.

    ``formula(trials, **parameters)`` returns a probability per trial. ``trials`` has the arrays
    ``prior``, ``likelihood_h1``, ``likelihood_h2`` and ``delay``, and each parameter comes as an
    array with a value per trial. ``parameters`` maps each name to ``(start, low, high)``.

    ``reads`` names every column that it needs, if those are others. With ``memory``, it sees each
    person's trials whole, to read ``trials.earlier``. For more than two hypotheses, it returns a
    column for each. A ``control`` is a rival with the same freedom, which joins every comparison.

    For estimates, or choices with their times, give ``log_likelihood(trials, **parameters)``, which
    returns that of each ``trials.response``. ``simulate(trials, rng, **parameters)`` returns new
    responses, or a dict of columns, and ``formula`` is then the mean response. Both are optional.
    """

    name: str
    formula: Callable[..., Any] | None = None
    parameters: Mapping[str, tuple[float, float, float]] = field(default_factory=dict)
    _: KW_ONLY
    reads: Sequence[str] = STIMULUS
    may_read: Sequence[str] = ()  # Columns that are kept if the table has them.
    log_likelihood: Callable[..., Any] | None = None
    simulate: Callable[..., Any] | None = None
    memory: bool = False
    control: "Account | None" = None
    # Further starts, such as the values of simple rules. In a large study, each seeds a kind.
    kinds: Sequence[Sequence[float]] = ()
    is_chosen: ClassVar[bool] = False  # Whether its values are among its kinds, and never move.
    is_linear: ClassVar[bool] = False  # Whether it is meant to pass 0 and 1, and be clipped.
    warms_up: ClassVar[bool] = False  # Whether it is slow, and so starts from its control's fit.

    def __post_init__(self) -> None:
        if isinstance(self.reads, str):
            object.__setattr__(self, "reads", (self.reads,))
        if self.has_own_likelihood:
            object.__setattr__(self, "reads", () if self.reads is STIMULUS else self.reads)
            if not self.parameters:
                raise InputError(f"account '{self.name}' has nothing to fit; give it parameters")
        elif self.formula is None or self.simulate is not None:
            needed = "a formula or " * (self.simulate is None)
            raise InputError(
                f"account '{self.name}' cannot be fitted; give {needed}log_likelihood="
            )
        if any(np.shape(kind) != (len(self.parameters),) for kind in self.kinds):
            raise InputError(f"account '{self.name}': give each of its kinds a value per parameter")
        for name, limits in self.parameters.items():
            if name in _SUMMARY[self.has_own_likelihood :]:
                raise InputError(
                    f"account '{self.name}': the parameter '{name}' has the name of a column "
                    "that every fit reports; rename it"
                )
            if np.shape(limits) != (3,) or not limits[1] <= limits[0] <= limits[2]:
                raise InputError(f"parameter '{name}' is {limits}; give (start, low, high)")

    @property
    def has_own_likelihood(self) -> bool:
        return self.log_likelihood is not None

    @property
    def is_fixed(self) -> Array:
        return np.equal(*self.limits()[1:])

    def suited_to(self, rows: pd.DataFrame) -> "Account":
        """The account as it is fitted to this table, whose responses may all be blank."""
        return self

    def checked_log_likelihoods(self, trials: Trials, values: Array) -> tuple[Array, Array]:
        """Its own log likelihoods as they are reported, and the error of any integral in each."""
        return self.answers(trials, values)[:, 0], np.zeros(len(trials.unit))

    def predictions(self, trials: Trials, values: Array) -> Array:
        """The mean response of an account with its own likelihood."""
        if self.formula is None:
            return np.full(len(trials.unit), np.nan)
        return self._for_each_trial(self.formula, trials, values)

    def simulated(self, trials: Trials, values: Array, rng: np.random.Generator) -> Any:
        if self.simulate is None:
            raise InputError(f"account '{self.name}' cannot make new responses; give it simulate=")
        return self.simulate(trials, rng, **self._named(trials, values))

    def row_kinds(self, trials: Trials) -> Array:
        """Whether each response is a "number", an "angle" or a "choice"."""
        return np.full(len(trials.unit), "number")

    def stimuli(self, trials: Trials) -> Array:
        """The true value of what each response estimates, if that is known."""
        return np.full(len(trials.unit), np.nan)

    def identified(self, trials: Trials, scored: Array) -> Array:
        """[unit, parameter]: whether the unit's trials pin it down."""
        unseen = self._unseen(trials, scored)[1]
        return (unseen**2).sum(axis=2) < 1e-6

    def guessed(self, seen: Trials, scored: Array, asked: Trials) -> Array:
        """Which asked trials turn on something that their unit's seen trials leave open."""
        sizes, unseen = self._unseen(seen, scored)
        if not unseen.any():
            return np.zeros(len(asked.unit), bool)
        slopes = self.typical_slopes(asked) / sizes[asked.unit, None]
        along = np.einsum("thp,tpd->thd", slopes, unseen[asked.unit])
        return (along**2).sum(axis=(1, 2)) > 1e-6 * (1 + (slopes**2).sum(axis=(1, 2)))

    def describe(self, values: Array) -> dict[str, Array]:
        """The values as they are reported."""
        return dict(zip(self.parameters, values.T, strict=True))

    def _unseen(self, trials: Trials, scored: Array) -> tuple[Array, Array]:
        """The size of each parameter's effect, and as columns, the directions that have none."""
        slopes = self.typical_slopes(trials) * scored[:, None, None]
        gram = np.sum([trials.gram(slopes[:, k]) for k in range(slopes.shape[1])], axis=0)
        gram = np.where(self.is_fixed[:, None] | self.is_fixed, np.diag(self.is_fixed), gram)
        sizes = np.sqrt(np.maximum(gram.diagonal(axis1=1, axis2=2), 1e-8))
        strengths, directions = np.linalg.eigh(gram / sizes[:, :, None] / sizes[:, None, :])
        return sizes, directions * (strengths < 1e-7)[:, None, :]

    def typical_slopes(self, trials: Trials) -> Array:
        """At an unremarkable point, where no parameter happens to switch another off."""
        start, low, high = self.limits()
        typical = (0.9 * start + 0.013 * np.arange(1, len(start) + 1)).clip(low, high)
        values = np.tile(typical, (trials.n_units, 1))
        return self.slopes(trials, values, self.answers(trials, values))

    def nudges(self, values: Array) -> Array | float:
        """The steps over which slopes are taken."""
        if not self.has_own_likelihood:
            return 1e-6
        _, low, high = self.limits()
        return 1e-6 * np.maximum(np.abs(values), np.clip(high - low, 1e-9, 1))

    def slopes(self, trials: Trials, values: Array, answers: Array) -> Array:
        """[trial, hypothesis, parameter], at values that give these ``answers``."""
        nudges = self.nudges(values)
        nudges = np.where(values + nudges > self.limits()[2], -nudges, nudges)
        moved = [
            answers if is_fixed else self.answers(trials, values + nudges * one)
            for one, is_fixed in zip(np.eye(values.shape[1]), self.is_fixed, strict=True)
        ]
        changes = np.moveaxis(np.reshape(moved, (len(moved), *answers.shape)) - answers, 0, 2)
        return np.where(np.abs(changes) < -IMPOSSIBLE / 2, changes, 0) / nudges[trials.unit, None]

    def answers(self, trials: Trials, values: Array) -> Array:
        """[trial, hypothesis], not clipped. With two hypotheses, only the first has a column.

        For an account with its own likelihood, the one column is the log of that.
        """
        if self.log_likelihood is not None:
            with np.errstate(all="ignore"):
                logs = self._for_each_trial(self.log_likelihood, trials, values)
            logs = np.where(np.isfinite(logs), logs, IMPOSSIBLE).clip(IMPOSSIBLE)
            return np.where(np.isnan(trials.response), 0, logs)[:, None]
        assert self.formula is not None
        found = np.asarray(self.formula(trials, **self._named(trials, values)))
        n = trials.n_hypotheses
        if found.ndim > 2 or found.shape[:1] not in ((), (1,), trials.unit.shape):
            raise InputError(
                f"account '{self.name}' gives an array of shape {found.shape} for "
                f"{len(trials.unit):,} trials; return a row for each trial"
            )
        if n > 2 and found.shape[1:] != (n,):
            raise InputError(
                f"account '{self.name}' weighs h1 against h2 alone, and there are {n} hypotheses; "
                "use one that gives a column for each, such as 'bayes', 'grether' or 'forgetting'"
            )
        found = found if found.ndim == 2 else found.reshape(-1, 1)
        answers = np.broadcast_to(
            found[:, : n if n > 2 else 1], (len(trials.unit), n if n > 2 else 1)
        )
        if not np.isfinite(answers).all():
            row, column = np.argwhere(~np.isfinite(answers))[0]
            given = ", ".join(
                f"{name} {trials[name][row]}" for name in self.reads if name not in STIMULUS
            )
            stimulus = (
                f"prior {trials.prior[row]:g} and likelihoods {trials.likelihood_h1[row]:g} and "
                f"{trials.likelihood_h2[row]:g}"
            )
            raise InputError(
                f"account '{self.name}' gives {answers[row, column]} for {given or stimulus}; "
                "make its formula finite within the bounds"
            )
        if n > 2 and (off := np.abs(answers.sum(axis=1) - 1) > _ROUNDING).any():
            raise InputError(
                f"account '{self.name}' gives probabilities that sum to "
                f"{answers[off.argmax()].sum():g}; divide each row by its sum"
            )
        return answers

    def limits(self) -> Array:
        return np.array(list(self.parameters.values()), float).reshape(-1, 3).T

    def _named(self, trials: Trials, values: Array) -> dict[str, Array]:
        return dict(zip(self.parameters, values[trials.unit].T, strict=True))

    def _for_each_trial(self, function: Callable[..., Any], trials: Trials, values: Array) -> Array:
        found = np.asarray(function(trials, **self._named(trials, values)), float)
        if found.shape != trials.unit.shape:
            raise InputError(
                f"account '{self.name}' gives an array of shape {found.shape} for "
                f"{len(trials.unit):,} trials; return a number for each trial, and not their sum"
            )
        return found


class LinearAccount(Account):
    is_linear = True
