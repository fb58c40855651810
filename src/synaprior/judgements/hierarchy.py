"""The one fitter, for any account under any response model.

Each unit is tried from each of the account's starts, and climbs to a mode of its posterior, which
Laplace's approximation then describes. Alone, a unit's prior is only wide enough to keep its values
finite. Pooled, the prior is the population, which is learned as the units climb (Huys et al. 2011).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from synaprior.judgements.answer_model import AnswerModel
from synaprior.judgements.population import Likelihoods, Population, diagonal, learned, times
from synaprior.judgements.thrift import boxed_steps, corrected, next_lengths
from synaprior.judgements.trials import Trials
from synaprior.support.checks import Floats, Indices, Mask
from synaprior.support.progress import progress

_MOST_STEPS, _STEPS_BEFORE_POOLING = 60, 3
_PEOPLE_A_KIND = 24
_KINDS = (0, -1, 0.5, -2, -0.5, 1)  # What each adds at first to the log of the noise, or of lapses.
_ALONE = 30.0  # An account's prior is this much wider when there is no pooling.
_HOPELESS = 12.0  # A try that is this far behind, in log evidence, is dropped.
_DONE = 1e-3  # A gain in log posterior that is not worth another step.
_N_LENGTHS = 6
_STUCK = 0.5  # A hoped gain that is too large to put down to a rough likelihood.
_STEADY = 2e-3  # The same for the population, in log evidence a unit.


class Posterior(NamedTuple):
    """A mixture of normals for each unit, in the units in which the fit works. A row per try."""

    unit: Indices
    start: Indices
    weights: Floats
    values: Floats
    kind: Indices
    covariances: Floats
    n_effective: Floats
    pulls: Floats  # How hard each try's answers draw its kind's centre.
    sensitivities: Floats  # How far each try's values follow a pull on that centre.
    population: Population
    log_evidence: Floats  # A row per unit.
    has_converged: bool

    def influences(self, slopes: Floats) -> Floats:
        """How much each unit's answers change a score, by drawing the centres that all share.

        ``slopes`` are the score's, by each try's values.
        """
        by_pull = np.zeros(self.population.centres.shape)
        np.add.at(by_pull, self.kind, times(self.sensitivities.transpose(0, 2, 1), slopes))
        return np.bincount(self.unit, self.weights * (self.pulls * by_pull[self.kind]).sum(axis=1))

    def integrated_bic(self, n_answers: int, n_fixed: int) -> Floats:
        """Each unit's part. The kinds pay for their centres and variances (Huys et al. 2011)."""
        penalty = 2 * self.population.centres[:, n_fixed:].size * np.log(n_answers)
        return penalty / len(self.log_evidence) - 2 * self.log_evidence

    def by_unit(self) -> tuple[Floats, Floats, Floats]:
        """The best try's values, the mean squared error of those, and the parameters in use."""
        order = np.lexsort((-self.weights, self.unit))
        firsts = np.unique(self.unit[order], return_index=True)[1]
        values = self.values[order[firsts]]
        errors = diagonal(self.covariances) + (self.values - values[self.unit]) ** 2
        variances = np.add.reduceat((self.weights[:, None] * errors)[order], firsts)
        return values, variances, self.n_effective[order[firsts]]


def estimate(
    model: AnswerModel,
    trials: Trials,
    scored: Mask,
    pooling: bool,
    groups: Indices | None = None,
    warm: Posterior | None = None,
) -> Posterior:
    """``scored`` marks the answers to fit. An account with memory still sees the other trials.

    ``groups`` gives each unit's kind, if that is known, and ``warm`` the control's fit, if it is.
    """
    account, n_units = model.account, trials.n_units
    if not account.memory:
        trials, scored = trials.take(scored), scored[scored]
    # The number of kinds is the same for every account, or one with more would win by that alone.
    most_kinds = 1 if account.has_own_likelihood else len(_KINDS)
    n_kinds = int(np.clip(pooling * n_units // _PEOPLE_A_KIND, 1, most_kinds))
    n_kinds, offset = (n_kinds, np.zeros(n_units, int)) if groups is None else (1, groups)
    starts, spreads = _starts(model, n_kinds), model.spreads_on(trials)
    guess = population = Population.guessed(
        np.tile(starts[:n_kinds], (offset.max() + 1, 1)),
        spreads if pooling else _widened(model, spreads),
    )
    unit, start = np.divmod(np.arange(n_units * len(starts)), len(starts))
    values, weights = starts[start], np.ones(len(unit))
    first_pooled, totals = _STEPS_BEFORE_POOLING, [np.inf, 0.0]
    if account.warms_up and account.control is not None:
        control = replace(model, account=account.control)
        warm = warm or estimate(control, trials, scored, pooling, groups)
        (unit, start, weights, values), population = warm[:4], warm.population
        first_pooled, totals = 0, []

    climber = _ThriftyTries if account.has_own_likelihood else _Tries
    tries, pace, before = climber(model, (trials, scored), unit, start, values), 1.0, -np.inf
    for step in progress(f"fitting {account.name}", range(_MOST_STEPS)):
        kind = tries.start % n_kinds + offset[tries.unit]
        likelihoods = tries.likelihoods(population, kind)
        if step >= first_pooled:
            sort = tries.start if account.is_chosen else kind
            counts = 1 + pooling * np.bincount(sort, weights)
            evidence = tries.evidence(likelihoods, population, kind)
            evidence += np.log(counts / counts.sum())[sort]
            by_unit = np.full(n_units, -np.inf)
            np.logaddexp.at(by_unit, tries.unit, evidence)
            weights, totals = np.exp(evidence - by_unit[tries.unit]), [*totals, by_unit.mean()]
            if pooling:
                # Where likelihoods are far from normal, whole steps swing to and fro for ever.
                pace = pace / 2 if totals[-1] < before - _STEADY else min(1.1 * pace, 1)
                before = totals[-1]
                population = learned(
                    population, guess, kind, weights, likelihoods, pace, model.widest
                )
                population.centres[:] = population.centres.clip(*model.limits[1:])
        gain = (weights * tries.climb(likelihoods, population, kind)).max()
        is_done = gain < 20 * _DONE and np.ptp(totals[-3:]) < _STEADY if pooling else gain < _DONE
        if step >= first_pooled and (is_done or step == _MOST_STEPS - 1):
            break
        if step > _STEPS_BEFORE_POOLING:
            kept = (weights > np.exp(-_HOPELESS)) & ~tries.repeats(likelihoods, kind)
            if not kept.all():
                tries, weights = tries.only(kept), weights[kept]
                before += np.log(np.bincount(tries.unit, weights, n_units) + 1e-300).mean()

    found = tries.summary(likelihoods, population, kind)
    where = tries.unit, tries.start, weights, tries.values, kind
    return Posterior(*where, *found, population, by_unit, bool(is_done))


def variances_alone(model: AnswerModel, trials: Trials, scored: Mask, values: Floats) -> Floats:
    """For values that were found some other way."""
    information = model.scores(trials, scored, values, model.answers(trials, values))[1]
    prior = np.diag(_widened(model, model.spreads) ** -2.0)
    return diagonal(np.linalg.inv(information + prior))


def _starts(model: AnswerModel, n_kinds: int) -> Floats:
    """A row for each try of a unit. They are dealt to the kinds in turn."""
    account = model.account
    own = model.working([account.limits()[0], *account.kinds])
    if account.is_chosen:
        own = own.repeat(n_kinds, axis=0)
    turn = np.arange(max(len(own), n_kinds))
    starts = np.tile(model.limits[0], (len(turn), 1))
    starts[:, : model.n_own] = own[turn % len(own)]
    starts[:, model.n_own : model.n_own + 1] += np.take(_KINDS, turn % n_kinds)[:, None]
    return starts


def _widened(model: AnswerModel, spreads: Floats) -> Floats:
    return spreads * np.where(np.arange(len(spreads)) < model.n_own, _ALONE, 2)


@dataclass(eq=False)
class _Tries:
    """Units that climb side by side, each from one start."""

    model: AnswerModel
    whole: tuple[Trials, Mask]  # Everyone's trials, and which are scored.
    unit: Indices
    start: Indices
    values: Floats

    def __post_init__(self) -> None:
        (trials, scored), model = self.whole, self.model
        self.trials, rows = trials.side_by_side(self.unit, self.start)
        self.scored, self.damping = scored[rows], np.full(len(self.unit), 0.01)
        self.moves = np.arange(self.values.shape[1]) >= model.n_own * model.account.is_chosen
        self.answers, self.logs = self._judged(self.values)
        self.lift = np.zeros(self.values.shape)

    def only(self, kept: Mask) -> "_Tries":
        return replace(self, unit=self.unit[kept], start=self.start[kept], values=self.values[kept])

    def likelihoods(self, population: Population, kind: Indices) -> Likelihoods:
        gradients, information = self.model.scores(
            self.trials, self.scored, self.values, self.answers
        )
        if self.model.response.scale:
            # The account's parameters soak up noise, so that its scale would come out too small.
            # As in restricted maximum likelihood, each one in use takes back a trial.
            n = self.model.n_own
            curvature = (information + population.precisions(kind))[:, :n, :n]
            used = np.einsum("uij,uji->u", np.linalg.inv(curvature), information[:, :n, :n])
            self.lift[:, n] = used
        return Likelihoods(
            self.values.copy(), self.trials.totals(gradients) + self.lift, information
        )

    def evidence(self, likelihoods: Likelihoods, population: Population, kind: Indices) -> Floats:
        precision = population.precisions(kind)
        gaps = self.moves * (self.values - population.centres[kind])
        volume = np.linalg.slogdet(likelihoods.information + precision)[1]
        volume += np.linalg.slogdet(population.covariances)[1][kind]
        return self.logs - ((gaps * times(precision, gaps)).sum(axis=1) + volume) / 2

    def repeats(self, likelihoods: Likelihoods, kind: Indices) -> Mask:
        """The tries that have come within one sd of the highest of their unit and kind."""
        pair = self.unit * (kind.max() + 1) + kind
        order = np.lexsort((-self.logs, pair))
        best = order[np.searchsorted(pair[order], pair)]
        gaps = self.values - self.values[best]
        is_near = (gaps * times(likelihoods.information, gaps)).sum(axis=1) < 1
        return is_near & (best != np.arange(len(best))) & self.moves.all()

    def climb(self, likelihoods: Likelihoods, population: Population, kind: Indices) -> Floats:
        """One step of damped Fisher scoring, within the bounds. It returns each try's gain."""
        (_, low, high), values = self.model.limits, self.values
        centres, precision = population.centres[kind], population.precisions(kind)

        def height(values: Floats, logs: Floats) -> Floats:
            gaps = self.moves * (values - centres)
            return logs + (self.lift * values - gaps * times(precision, gaps) / 2).sum(axis=1)

        ascent = likelihoods.gradients - times(precision, self.moves * (values - centres))
        free = self.moves & ~((values <= low) & (ascent < 0) | (values >= high) & (ascent > 0))
        curvature = (likelihoods.information + precision) * free[:, :, None] * free[:, None, :]
        before, waiting = height(values, self.logs), np.ones(len(values), bool)
        for _ in range(3):  # A step that fails is tried again, shorter.
            extra = self.damping[:, None, None] * curvature + ~free[:, :, None]
            system = curvature + np.eye(len(low)) * extra
            step = np.linalg.solve(system, (ascent * free * waiting[:, None])[..., None])[..., 0]
            moved, hoped = (values + step).clip(low, high), (ascent * step).sum(axis=1) / 2
            answers, logs = self._judged(moved)
            better = waiting & (height(moved, logs) > before)
            rows = better[self.trials.unit]
            values[better], self.logs[better] = moved[better], logs[better]
            self.answers[rows] = answers[rows]
            waiting &= ~better & (hoped > _DONE)
            self.damping = (self.damping * np.select([better, waiting], [1 / 6, 10], 1)).clip(1e-6)
            if not waiting.any():
                break
        return np.where(waiting, hoped, height(values, self.logs) - before)

    def summary(
        self, likelihoods: Likelihoods, population: Population, kind: Indices
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Each try's ``covariances``, ``n_effective``, ``pulls`` and ``sensitivities``."""
        precision = population.precisions(kind)
        values, gradients, information = likelihoods
        at_centre = gradients + times(information, values - population.centres[kind])
        pulls = times(precision @ np.linalg.inv(information + precision), at_centre)
        # The trials that the account's parameters use up say nothing of the noise.
        spare = np.sqrt(1 - self.lift / self.trials.totals(1.0 * self.scored)[:, None].clip(1))
        information = information * spare[:, None] * spare[..., None]
        covariances = np.linalg.inv(information + precision)
        borrowed = covariances @ precision
        sensitivities = borrowed @ population.centre_covariances[kind]
        covariances += sensitivities @ borrowed.transpose(0, 2, 1)
        used = np.einsum("uij,uji->u", covariances, information) + self.model.account.is_chosen
        covariances *= np.outer(self.moves, self.moves)
        return covariances, used, pulls, sensitivities

    def _judged(self, values: Floats) -> tuple[Floats, Floats]:
        answers = np.array(self.model.answers(self.trials, values))
        logs = self.model.log_likelihoods(self.trials, values, answers)
        return answers, self.trials.totals(np.where(self.scored, logs, 0))


class _ThriftyTries(_Tries):
    """For an account with its own likelihood, which is run only for the tries that move."""

    def __post_init__(self) -> None:
        super().__post_init__()
        n_tries, n = self.values.shape
        nowhere = np.full((n_tries, n), np.nan)
        self.known = Likelihoods(nowhere, nowhere, np.zeros((n_tries, n, n)))
        self.secant = np.zeros((2, n_tries, n))
        self.in_vain = np.zeros(n_tries)  # The gain that a search from here has failed to make.
        self.reach = self.model.spreads_on(self.trials)

    def likelihoods(self, population: Population, kind: Indices) -> Likelihoods:
        old = self.known
        if (moved := (self.values != old.values).any(axis=1)).any():
            trials, rows = self._of(moved)
            scores, information = self.model.scores(
                trials, self.scored[rows], self.values, self.answers[rows]
            )
            gradients = np.where(moved[:, None], trials.totals(scores), old.gradients)
            information = np.where(moved[:, None, None], information, old.information)
            self.known = Likelihoods(self.values.copy(), gradients, information)
            latest = np.nan_to_num([self.values - old.values, old.gradients - gradients])
            self.secant[:, moved] = latest[:, moved]
        return self.known

    def climb(self, likelihoods: Likelihoods, population: Population, kind: Indices) -> Floats:
        (_, low, high), (start, gradients, information) = self.model.limits, likelihoods
        centres, precision = population.centres[kind], population.precisions(kind)

        def height(values: Floats, logs: Floats) -> Floats:
            return logs - ((values - centres) * times(precision, values - centres)).sum(axis=1) / 2

        ascent = (gradients - times(precision, start - centres)) * (low < high)
        curvature = corrected(information, *self.secant) + precision
        sizes = np.sqrt(diagonal(curvature))
        curvature = curvature / sizes[:, None] / sizes[..., None] + 1e-8 * np.eye(len(low))
        box = (np.clip(end - start, -self.reach, self.reach) * sizes for end in (low, high))
        step = boxed_steps(curvature, ascent / sizes, *box) / sizes
        slope, before = (ascent * step).sum(axis=1), height(start, self.logs)
        searching = tried = slope > np.maximum(5 * _DONE, 4 * self.in_vain)
        lengths, best = np.ones(len(start)), np.zeros(len(start))
        for _ in range(_N_LENGTHS):
            if not searching.any():
                break
            values = start + lengths[:, None] * step
            values = np.where(values < low + 1e-9 * self.reach, low, values.clip(low, high))
            trials, rows = self._of(searching)
            answers = self.answers.copy()
            answers[rows] = self.model.answers(trials, values)
            logs = self.trials.totals(np.where(self.scored, answers[:, 0], 0))
            gains = height(values, logs) - before
            better = searching & (gains > best)
            self.values[better], self.logs[better] = values[better], logs[better]
            self.answers = np.where(better[self.trials.unit, None], answers, self.answers)
            best, further = np.where(better, gains, best), next_lengths(lengths, slope, gains)
            is_promising = better & (np.abs(np.log(further / lengths)) > np.log(2))
            searching = searching & np.where(best > 0, is_promising, slope * further > _DONE)
            lengths = further
        self.in_vain = np.select([best > 0, tried], [0, slope / 2], self.in_vain)
        return np.where(self.in_vain > _STUCK, self.in_vain, best)

    def _of(self, tries: Mask) -> tuple[Trials, Mask]:
        rows = tries[self.trials.unit]
        return self.trials if rows.all() else self.trials.take(rows), rows
