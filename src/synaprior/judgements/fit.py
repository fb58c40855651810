"""An account that has been fitted, and what it says of each person."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from synaprior.judgements.account import Account
from synaprior.judgements.analysis import Analysis
from synaprior.judgements.answer_model import AnswerModel
from synaprior.judgements.hierarchy import Posterior, estimate, variances_alone
from synaprior.judgements.intervals import half_widths
from synaprior.judgements.neural import JudgementModules
from synaprior.judgements.rivals import RIVALS
from synaprior.judgements.scales import Scales
from synaprior.judgements.tables import scored_rows
from synaprior.judgements.trials import STIMULUS, Trials
from synaprior.support import limits
from synaprior.support.checks import Floats, Mask, Seed, check_count, check_number, warn
from synaprior.support.display import Tabular
from synaprior.support.names import listing
from synaprior.support.parallel import check_jobs, parallel_map

RELIABLE = 0.8  # The correlation between true and fitted values that counts as identified.
_MOST_ERROR = 1e-3  # Of an integral, in log likelihood a trial.
_NOT_CONVERGED = (
    "the fit was still moving at its last step, so its values are approximate; try fewer "
    "parameters, {} or pooling=False"
)


@dataclass(frozen=True, eq=False, repr=False)
class JudgementFit(Tabular):
    """An account and a response model, with values for each person or condition, or for everyone.

    ``table`` holds the rows as probabilities, and ``scales`` what they were divided by.
    Predictions are probabilities, even if the answers were percentages. Estimates keep their units.
    """

    account: str | Account
    modules: JudgementModules | None
    response: str
    pooling: bool
    by: str
    columns: dict[str, str]
    table: pd.DataFrame
    values: Floats
    variances: Floats | None  # An old archive may hold the account's values and no more.
    population_variances: Floats | None
    n_parameters: Floats
    scales: Scales
    left_out: tuple[str, ...]
    integrated_bic: Floats | None

    @classmethod
    def to(
        cls, analysis: Analysis, account: str | Account, posterior: Posterior | None = None
    ) -> "JudgementFit":
        model, trials, pooling = analysis.model(account), analysis.trials(), analysis.pooling
        scored, left_out = scored_rows(analysis.table)
        posterior = posterior or estimate(model, trials, scored, pooling)
        values, variances, used = posterior.by_unit()
        model.check_answers(trials, scored, values)
        if not posterior.has_converged:
            remedy = "other starts" if model.account.has_own_likelihood else "response='normal'"
            left_out = [*left_out, f"{model.account.name}: {_NOT_CONVERGED.format(remedy)}"]
        n_fixed = model.account.is_fixed.sum()
        return cls(
            account,
            **_fields_of_analysis(analysis),
            values=values,
            variances=variances,
            population_variances=values.var(axis=0) + variances.mean(axis=0) if pooling else None,
            n_parameters=used,
            left_out=tuple(left_out),
            integrated_bic=posterior.integrated_bic(scored.sum(), n_fixed) if pooling else None,
        )

    @property
    def name(self) -> str:
        return self._account.name

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """A row per unit. A parameter that the trials cannot identify is NaN."""
        model, analysis, values = self._model, self._analysis, self._values
        own = model.account.describe(np.where(self._identified, model.natural(values), np.nan))
        unit = self._trials.unit[analysis.scored]
        misses = pd.Series(model.misses(self._trials, self._predicted)[analysis.scored] ** 2)
        by_unit = self.trials.groupby(unit)
        summary = pd.DataFrame(
            {
                "n_trials": by_unit.size(),
                "rmse": np.sqrt(misses.groupby(unit).mean()),
                "log_likelihood": by_unit["log_likelihood"].sum(),
            }
        ).reindex(range(len(values)))
        noise = np.where(analysis.answered[:, None], values[:, model.n_own :], np.nan)
        of_response = model.response.describe(noise) if noise.size else {}
        of_response = {f"response_{k}" if k in own else k: v for k, v in of_response.items()}
        return pd.DataFrame(own | of_response).join(summary).set_axis(analysis.units)

    @cached_property
    def at_bound(self) -> pd.DataFrame:
        """For each unit and parameter, whether a bound holds it back."""
        n = self._model.n_own
        (_, low, high), values = self._model.limits[:, :n], self._values[:, :n]
        held = ((values <= low) | (values >= high)) & (low < high) & self._has_intervals
        return pd.DataFrame(held, self._analysis.units, list(self._account.parameters))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The fitted rows, with the prediction, its log likelihood, and any answer of Bayes'."""
        found = {"predicted": self._predicted, "log_likelihood": self._checked[0]}
        if set(STIMULUS) <= set(self.table) and self.response != "estimate":
            bayes = RIVALS["bayes"].answers(self._trials, self.values[:, :0])[:, 0]
            found = {"bayes": bayes} | found
        return self.table.assign(**found)[self._analysis.scored]

    @property
    def bic(self) -> float:
        """Lower is better. Alone, each unit pays for its parameters and its noise.

        Pooled, those are integrated out, and the population pays for its own.
        """
        return float(bic_by_unit(self).sum())

    @property
    def reliability(self) -> pd.Series:
        """For each parameter, the expected correlation over units of its true and fitted values."""
        answered = self._analysis.answered
        noise = np.median(self._variances[answered], axis=0)
        total = self.population_variances if self.pooling else self._values[answered].var(axis=0)
        with np.errstate(all="ignore"):
            expected = np.sqrt((1 - noise / total).clip(0))[: self._model.n_own]
        return pd.Series(np.nan_to_num(expected), list(self._account.parameters))

    @property
    def notes(self) -> list[str]:
        """What a reader of the parameters should know."""
        notes = list(self.left_out or scored_rows(self.table)[1])
        names = pd.Index(list(self._account.parameters))
        units, answered = self._analysis.units, self._analysis.answered
        lost = ~self._identified[answered]
        if not answered.all():
            notes.append(f"there are no answers to fit for {listing(units[~answered])}")
        is_even = "prior" in self._account.reads and (self._trials.prior == 0.5).all()
        for some, who in (
            (lost.all(axis=0), f"anyone{', as every prior is 0.5' * bool(is_even)}"),
            (lost.any(axis=0) & ~lost.all(axis=0), "everyone"),
        ):
            if some.any():
                notes.append(
                    f"{self.name}: this design cannot identify {listing(names[some])} for {who}"
                )
        if (error := self._checked[1][self._analysis.scored].mean()) > _MOST_ERROR:
            notes.append(
                f"{self.name}: its integrals leave an error of about {error:.2g} in the log "
                "likelihood of a trial, so ignore differences that are smaller"
            )
        # As for a response model's own parameters, nobody asks how people differ in these.
        is_motor = names.isin(["noise_sd", "lapse"]) & (self.response == "estimate")
        weak = ~is_motor & (
            (self.reliability < RELIABLE).to_numpy() & ~lost.all(axis=0) & ~self._account.is_fixed
        )
        if weak.any() and len(lost) > 2 and not self._account.is_chosen:
            notes.append(
                f"{self.name}: the trials are too few or too alike to identify how people differ "
                f"in {listing(names[weak])}"
            )
        is_low = self._values[:, : len(names)] <= self._model.limits[1, : len(names)]
        notes += [
            f"{self.name}: '{name}' is at a bound for {listing(units[held])}, whose answers ask "
            "for a value beyond it"
            for name, held in (self.at_bound & ~(is_low & is_motor & (names == "lapse"))).items()
            if held.any()
        ]
        return notes

    def predict(self, rows: pd.DataFrame, *, scales: Scales | None = None) -> Any:
        """P(h1) for the same people, or with more than two hypotheses a table of them all.

        For choices it is the chance of that choice, lapses included, and for estimates their mean.
        It is NaN where it turns on a parameter that the fit could not identify. ``scales`` is for
        columns that are not on the scales of the fitted table.
        """
        trials, is_guess = self._asked(rows, "response" in self._account.reads, scales)
        found = self._model.expected(trials, self._values)[: len(rows)]
        found = np.where(is_guess[:, None], np.nan, found)
        if found.shape[1] == 1:
            return pd.Series(found[:, 0], rows.index, name="predicted")
        return pd.DataFrame(found, rows.index, [f"h{k + 1}" for k in range(found.shape[1])])

    def log_likelihood(self, rows: pd.DataFrame, *, scales: Scales | None = None) -> pd.Series:
        """Of each row's response, at the fitted values.

        It is a log probability, or for an estimate or a "normal" report inside 0 to 1, a log
        density.
        """
        model, (trials, is_guess) = self._model, self._asked(rows, True, scales)
        model.response.check(trials)
        found = model.checked(trials, self._values)[0]
        is_blank = is_guess | np.isnan(trials.response[: len(rows)])
        found = np.where(is_blank, np.nan, found[: len(rows)])
        return pd.Series(found, rows.index, name="log_likelihood")

    def simulate(self, *, noise: float | None = None, rng: Seed = None) -> pd.DataFrame:
        """The table with new answers. ``noise`` replaces each unit's own ``noise_sd``."""
        values = self._model.with_noise(self._values, noise)
        drawn = self._model.draw(self._trials, values, np.random.default_rng(rng))
        return self.table.assign(**drawn)

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """A row per unit and parameter, from the curvature of its posterior.

        Those for a group of people also allow for how the people differ.
        """
        return self._intervals(self._half_widths(level))

    def bootstrap(
        self, n: int = 200, *, level: float = 0.95, rng: Seed = None, n_jobs: int | None = 1
    ) -> pd.DataFrame:
        """The ``intervals``, widened where they miss too often in ``n`` simulated studies."""
        check_count("n", n, 2, limits.BOOTSTRAP_DRAWS)
        check_jobs(n_jobs)
        widths = self._half_widths(level)
        if not self._has_intervals.any():
            return self._intervals(widths)
        size = n * widths.size
        what = f"{n:,} resamples of {widths.size:,} parameters make {size:,} values"
        limits.check(size, limits.RESULT_VALUES, what, "ask for fewer resamples")
        tasks = [(level, own) for own in np.random.default_rng(rng).spawn(n)]
        misses = np.array(parallel_map(self._misses_of_a_refit, tasks, n_jobs, "bootstrap"))
        return self._intervals(widths * np.quantile(misses, level, axis=(0, 1)).clip(1))

    def __repr__(self) -> str:
        how = f"{self.response}{', pooled' * self.pooling}"
        return f"JudgementFit({self.name!r}, {how}, {len(self.values)} units by {self.by})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _intervals(self, widths: Floats) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [self._analysis.units, self._account.parameters], names=[self.by, "parameter"]
        )
        ends = {"estimate": 0 * widths, "low": -widths, "high": widths}
        found = {
            name: np.where(self._has_intervals, self._model.natural(self._values + end), np.nan)
            for name, end in ends.items()
        } | {"at_bound": self.at_bound.to_numpy(bool)}
        return pd.DataFrame({k: v.ravel() for k, v in found.items()}, index).reset_index()

    def _half_widths(self, level: float) -> Floats:
        check_number("level", level, 0, 1, positive=True)
        found = self._values, self._variances, self.population_variances
        return half_widths(self._analysis, self._model, *found, level)

    def _misses_of_a_refit(self, level: float, rng: np.random.Generator) -> Floats:
        """Each error, as a share of its interval's half width."""
        truth = plausible_values(self, rng)
        rows = self.table.assign(**self._model.draw(self._trials, truth, rng))
        again = JudgementFit.to(replace(self._analysis, table=rows), self._account)
        misses = np.abs(again.values - truth) / again._half_widths(level).clip(1e-12)
        return misses[self._analysis.answered]

    def _asked(
        self, rows: pd.DataFrame, answered: bool, scales: Scales | None
    ) -> tuple[Trials, Mask]:
        """The rows, then any earlier ones that they remember; and which rows would be guesses."""
        analysis, is_guess = self._analysis, np.zeros(len(rows), bool)
        trials = analysis.later_trials(rows, self.account, answered, scales)
        if not self._identified.all():
            is_guess = analysis.guessed(self._account, analysis.scored, trials)[: len(rows)]
        if is_guess.any():
            who = listing(analysis.units[np.unique(trials.unit[: len(rows)][is_guess])])
            warn(f"rows of {who} are blank, as they turn on what the fit could not identify")
        return trials, is_guess

    def _tables(self) -> dict[str, object]:
        return {f"parameters of {self.name}": self.parameters}

    @cached_property
    def _values(self) -> Floats:
        if self.variances is not None:
            return self.values
        answers = self._model.answers(self._trials, self.values)
        misses = answers[:, 0].clip(0, 1) - self._trials.response
        log_sd = np.log(self._trials.totals(misses**2) / self._trials.counts + 1e-300) / 2
        return np.column_stack([self.values, log_sd.clip(self._model.limits[1, -1])])

    @cached_property
    def _variances(self) -> Floats:
        if self.variances is not None:
            return self.variances
        return variances_alone(self._model, self._trials, self._analysis.scored, self._values)

    @cached_property
    def _analysis(self) -> Analysis:
        return Analysis(**_fields_of_analysis(self))

    @cached_property
    def _model(self) -> AnswerModel:
        return self._analysis.model(self.account)

    @property
    def _account(self) -> Account:
        return self._model.account

    @cached_property
    def _trials(self) -> Trials:
        return self._analysis.trials()

    @cached_property
    def _predicted(self) -> Floats:
        return self._model.expected(self._trials, self._values)[:, 0]

    @cached_property
    def _checked(self) -> tuple[Floats, Floats]:
        return self._model.checked(self._trials, self._values)

    @cached_property
    def _identified(self) -> Mask:
        return self._model.identified(self._trials, self._analysis.scored)

    @property
    def _has_intervals(self) -> Mask:
        return self._identified & (not self._account.is_chosen)


def _fields_of_analysis(owner: Analysis | JudgementFit) -> dict[str, Any]:
    return {field.name: getattr(owner, field.name) for field in fields(Analysis)}


def bic_by_unit(fit: JudgementFit) -> pd.Series:
    """For the units that gave any answer."""
    analysis = fit._analysis
    if fit.integrated_bic is not None:
        return pd.Series(fit.integrated_bic, analysis.units)[analysis.answered]
    counts = fit._trials.totals(1.0 * analysis.scored).clip(1)
    logs = fit._trials.totals(np.where(analysis.scored, fit._checked[0], 0))
    bics = (fit.n_parameters + (fit.variances is None)) * np.log(counts) - 2 * logs
    return pd.Series(bics, analysis.units)[analysis.answered]


def plausible_values(fit: JudgementFit, rng: np.random.Generator) -> Floats:
    """Values to simulate from. Pooled ones vary less than people do, until their error is added."""
    drawn = rng.normal(fit._values, np.sqrt(fit._variances) * fit.pooling)
    return drawn.clip(*fit._model.limits[1:])
