"""Response models: how an account's prediction becomes a person's answer.

Each is a mixture of ways to answer. Its parameters are the log of a noise scale, if it has one, and
then the log odds of each way against the first.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, softmax

from synaprior.errors import InputError
from synaprior.judgements.trials import Trials
from synaprior.support.checks import Floats, Mask, warn

_NUDGE = 1e-6
_OVERSHOOT = 0.05
_GRIDS = (1, 5, 10)  # In percentage points.


class Scores(NamedTuple):
    """Derivatives by the account's answers, and then by the response model's own parameters."""

    gradients: Floats  # [trial, either], of the log likelihood.
    roots: list[Floats]  # Each [trial, either]. Their outer products sum to the information.


class ResponseModel(ABC):
    """``answers`` are an account's, [trial, hypothesis], and ``values`` have a row per unit."""

    ways: dict[str, float]  # Each way to answer, with its share at the start of a fit.
    scale: tuple[str, float, float] | None = None  # Its name, start and least value.
    least_log = -np.inf  # The lowest score that one held-out answer can get.

    @abstractmethod
    def log_likelihoods(self, trials: Trials, answers: Floats, values: Floats) -> Floats: ...

    @abstractmethod
    def scores(self, trials: Trials, answers: Floats, values: Floats) -> Scores: ...

    def draw(
        self, trials: Trials, answers: Floats, values: Floats, rng: np.random.Generator
    ) -> Floats:
        raise NotImplementedError

    def check(self, trials: Trials) -> None:
        if (wrong := (trials.response > 1) | (trials.response < 0)).any():
            raise InputError(
                f"a response is {trials.response[wrong][0]:g}, and a report is P(h1); for the "
                "number of a chosen hypothesis, use response='choice'"
            )

    def unexplained(self, trials: Trials, answers: Floats) -> Mask:
        """The trials whose prediction this model cannot turn into the answer that was given."""
        return np.abs(answers - 0.5).max(axis=1) > 0.5 + _OVERSHOOT

    def expected(self, trials: Trials, answers: Floats, values: Floats) -> Floats:
        """The prediction that is reported."""
        return answers.clip(0, 1)

    def given(self, trials: Trials) -> Floats:
        """Each response, to set against the prediction for h1."""
        return trials.response

    def limits(self) -> Floats:
        """Each parameter's start, least value and most value, as rows."""
        shares = np.array(list(self.ways.values()))
        rows = [(odds, -12.0, 12.0) for odds in np.log(shares[1:] / shares[0])]
        scale = [np.log([*self.scale[1:], 10.0])] if self.scale else []
        return np.reshape([*scale, *rows], (-1, 3)).T

    def describe(self, values: Floats) -> dict[str, Floats]:
        scale, shares = self._split(values)
        named = {self.scale[0]: scale} if self.scale else {}
        return named | dict(zip(list(self.ways)[1:], shares[1:], strict=True))

    def _split(self, values: Floats) -> tuple[Floats, Floats]:
        """Each unit's scale, and the shares [way, unit]."""
        odds = values[:, bool(self.scale) :].T
        return np.exp(values[:, 0]), softmax(np.vstack([np.zeros(len(values)), odds]), axis=0)


class Normal(ResponseModel):
    """Normal noise. A report of 0 or 1 stands for any value beyond it (Tobin 1958)."""

    ways, scale = {"usual": 1.0}, ("noise_sd", 0.15, 0.005)
    least_log = np.log(1e-3)  # Or one lapse by a precise person would decide a comparison.

    def log_likelihoods(self, trials: Trials, answers: Floats, values: Floats) -> Floats:
        log_sd, z, ends, side = self._standardised(trials, answers, values)
        found = -0.5 * (z**2 + np.log(2 * np.pi)) - log_sd
        found[ends] = log_ndtr(-side * z[ends])
        return found

    def scores(self, trials: Trials, answers: Floats, values: Floats) -> Scores:
        log_sd, z, ends, side = self._standardised(trials, answers, values)
        beyond, precision = -side * z[ends], np.exp(-log_sd)
        hazard = np.exp(-0.5 * (beyond**2 + np.log(2 * np.pi)) - log_ndtr(beyond))
        bend = np.sqrt((hazard * (hazard + beyond)).clip(0, 1))
        gradients, of_mean, of_sd = np.zeros((3, len(z), answers.shape[1] + 1))
        gradients[:, 0], gradients[:, -1] = z * precision, z**2 - 1
        gradients[ends, 0], gradients[ends, -1] = side * hazard * precision[ends], -beyond * hazard
        of_mean[:, 0], of_sd[:, -1] = precision, np.sqrt(1 + z**2)
        of_mean[ends, 0], of_mean[ends, -1] = bend * precision[ends], bend * z[ends]
        of_sd[ends] = 0
        return Scores(gradients, [of_mean, of_sd])

    def unexplained(self, trials: Trials, answers: Floats) -> Mask:
        is_censored = answers[:, 0].clip(0, 1) == trials.response
        return super().unexplained(trials, answers) & ~is_censored

    def _standardised(self, trials: Trials, answers: Floats, values: Floats) -> tuple[Floats, ...]:
        """The log sd and the miss in sd; the rows at an end, and -1 or 1 for which end."""
        log_sd = values[trials.unit, 0]
        ends = np.flatnonzero((trials.response == 0) | (trials.response == 1))
        z = (trials.response - answers[:, 0]) * np.exp(-log_sd)
        return log_sd, z, ends, 2 * trials.response[ends] - 1

    def draw(
        self, trials: Trials, answers: Floats, values: Floats, rng: np.random.Generator
    ) -> Floats:
        return rng.normal(answers[:, 0], np.exp(values[trials.unit, 0])).clip(0, 1)


class Choice(ResponseModel):
    """A hypothesis is chosen with the predicted probability, or on a lapse, at random."""

    ways = {"usual": 0.96, "lapse": 0.04}

    def log_likelihoods(self, trials: Trials, answers: Floats, values: Floats) -> Floats:
        chances = _each_hypothesis(self.expected(trials, answers, values))
        return np.log((chances * trials.once(_choices)).sum(axis=1) + 1e-300)

    def scores(self, trials: Trials, answers: Floats, values: Floats) -> Scores:
        (usual, lapse), n = self._split(values)[1][:, trials.unit], trials.n_hypotheses
        meant, inside = _each_hypothesis(answers).T, np.abs(answers - 0.5) <= 0.5
        signs = np.eye(n) if n > 2 else np.array([[1], [-1]])
        by_answers = usual[:, None] * inside * signs[:, None]
        slopes = np.dstack([by_answers, usual * lapse * (1 / n - meant)])  # Of each one's chance.
        chances = (usual * meant + lapse / n)[:, :, None]
        gradients = (trials.once(_choices).T[:, :, None] * slopes / chances).sum(axis=0)
        return Scores(gradients, list(slopes / np.sqrt(chances)))

    def draw(
        self, trials: Trials, answers: Floats, values: Floats, rng: np.random.Generator
    ) -> Floats:
        picks = _picked(_each_hypothesis(self.expected(trials, answers, values)), rng)
        return 1.0 - picks if trials.n_hypotheses == 2 else picks + 1.0

    def expected(self, trials: Trials, answers: Floats, values: Floats) -> Floats:
        usual, lapse = self._split(values)[1][:, trials.unit, None]
        return usual * answers.clip(0, 1) + lapse / trials.n_hypotheses

    def check(self, trials: Trials) -> None:
        check_codes(trials, "response")

    def given(self, trials: Trials) -> Floats:
        return _choices(trials)[:, 0]


class Rounded(ResponseModel):
    """A report on the answers 0, 0.01, ..., 1.

    The prediction gets noise with heavy tails (Student's t with two degrees, kept within the
    scale), and is rounded to 1, 5 or 10 points. Or the noise is much wider, or the person says 50%
    or the prior.
    """

    ways = {
        "usual": 0.2,
        "round_5": 0.2,
        "round_10": 0.3,
        "slip": 0.05,
        "slip_5": 0.05,
        "slip_10": 0.1,
        "says_half": 0.03,
        "says_prior": 0.07,
    }
    scale = ("noise_scale", 0.08, 0.001)
    _LAPSE_WIDTH = 0.12  # What the wider noise adds to the scale.

    def log_likelihoods(self, trials: Trials, answers: Floats, values: Floats) -> Floats:
        scale, shares = (part[..., trials.unit] for part in self._split(values))
        return np.log((shares * self._chances(trials, answers, scale)).sum(axis=0) + 1e-300)

    def scores(self, trials: Trials, answers: Floats, values: Floats) -> Scores:
        scale, shares = (part[..., trials.unit] for part in self._split(values))
        parts = shares * self._chances(trials, answers, scale)
        total, n = parts.sum(axis=0) + 1e-300, answers.shape[1]

        def slope(moved: Floats, scale: Floats) -> Floats:
            return ((shares * self._chances(trials, moved, scale)).sum(axis=0) / total - 1) / _NUDGE

        of_centre, of_own = np.zeros((2, len(total), n + values.shape[1]))
        of_own[:, n] = slope(answers, scale * np.exp(_NUDGE))
        of_own[:, n + 1 :] = (parts / total - shares)[1:].T
        gradients = of_own.copy()
        gradients[:, 0] = slope(answers + _NUDGE, scale)
        # Student's t with two degrees informs as a normal does whose variance is 5/3 as large.
        widths = (scale, scale + self._LAPSE_WIDTH)
        blurs = [width**2 * 5 / 3 + (grid / 100) ** 2 / 12 for width in widths for grid in _GRIDS]
        of_centre[:, 0] = np.sqrt((parts[: len(blurs)] / blurs).sum(axis=0) / total)
        return Scores(gradients, [of_centre, of_own])

    def _chances(self, trials: Trials, answers: Floats, scale: Floats) -> Floats:
        """[way, trial]: the probability of the person's answer."""
        edges, on_grid, spikes = trials.once(_reported_points)
        centre, ends, rounded = answers[:, 0].clip(-1, 2), np.array([[-0.005], [1.005]]), []
        for width in (scale, scale + self._LAPSE_WIDTH):
            (low, high), (least, most) = (_t2((each - centre) / width) for each in (edges, ends))
            rounded += list((high - low) * on_grid / (most - least))
        return np.array([*rounded, *spikes])

    def draw(
        self, trials: Trials, answers: Floats, values: Floats, rng: np.random.Generator
    ) -> Floats:
        reports = (np.full(len(trials.unit), points / 100) for points in range(101))
        logs = [self.log_likelihoods(replace(trials, response=r), answers, values) for r in reports]
        return _picked(np.exp(logs).T, rng) / 100

    def check(self, trials: Trials) -> None:
        super().check(trials)
        points = 100 * trials.response
        if n_off := (np.abs(points - np.rint(points)) > 1e-4).sum():
            warn(f"{n_off:,} answers are read as the nearest whole percentage")


class Estimate(ResponseModel):
    """Any numbers. The account's answers are their log likelihoods, so nothing is added."""

    ways = {"usual": 1.0}

    def log_likelihoods(self, trials: Trials, answers: Floats, values: Floats) -> Floats:
        return answers[:, 0]

    def scores(self, trials: Trials, answers: Floats, values: Floats) -> Scores:
        return Scores(np.ones(answers.shape), [np.ones(answers.shape)])

    def check(self, trials: Trials) -> None:
        pass


RESPONSES: dict[str, ResponseModel] = {
    "normal": Normal(),
    "choice": Choice(),
    "rounded": Rounded(),
    "estimate": Estimate(),
}


def check_codes(trials: Trials, name: str) -> None:
    column = trials[name]
    if (wrong := ~trials.chosen(name).any(axis=1) & ~np.isnan(column)).any():
        n = trials.n_hypotheses
        codes = "1 for h1 and 0 for h2" if n == 2 else f"the hypothesis's number, from 1 to {n}"
        raise InputError(f"a {name} is {column[wrong][0]:g}; write {codes}")


def _choices(trials: Trials) -> Floats:
    return trials.chosen("response")


def _reported_points(trials: Trials) -> tuple[Floats, Mask, list[Mask]]:
    """The ends of each answer's bin on each grid; whether it is on that grid; and on each spike."""
    points, grids = np.rint(100 * trials.response), np.array(_GRIDS)[:, None]
    prior = np.rint(100 * np.nan_to_num(trials.prior, nan=0.5))
    edges = np.array([points - grids / 2, points + grids / 2]).clip(-0.5, 100.5) / 100
    return edges, points % grids == 0, [points == 50, points == prior]


def _each_hypothesis(answers: Floats) -> Floats:
    return (np.hstack([answers, 1 - answers]) if answers.shape[1] == 1 else answers).clip(0, 1)


def _t2(z: Floats) -> Floats:
    """Twice the distribution function, less 1."""
    return z / np.sqrt(2 + z * z)


def _picked(chances: Floats, rng: np.random.Generator) -> Floats:
    ends = chances.cumsum(axis=1)
    return (ends[:, :-1] < rng.random((len(ends), 1)) * ends[:, -1:]).sum(axis=1)
