"""What a modeller would write by hand for people's estimates. Nothing here uses the library.

A peer is a start and a function from a table to its log likelihoods, as a function of the weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special


class Peer(NamedTuple):
    start: list[float]
    likelihood: Callable
    bounds: list[tuple[float, float]] | None = None

    def fit(self, table):
        logs = self.likelihood(table)
        with np.errstate(all="ignore"):  # A line search may try absurd weights.
            return optimize.minimize(
                lambda weights: -logs(weights).mean(),
                self.start,
                method="L-BFGS-B",
                bounds=self.bounds,
                options={"ftol": 1e-7},
            ).x


def columns(table, *names):
    return table[list(names)].to_numpy(float).T.copy()


def normal(gap, sd):
    return np.exp(-0.5 * (gap / sd) ** 2) / (sd * np.sqrt(2 * np.pi))


def student_4(gap, log_scale):
    return np.log(3 / 8) - log_scale - 2.5 * np.log1p((gap * np.exp(-log_scale)) ** 2 / 4)


def von_mises(error, kappa):
    return np.exp(kappa * (np.cos(error) - 1)) / (2 * np.pi * special.i0e(kappa))


# Where a sound was, with a light beside it. Places are in degrees.


def linear_places(table):
    sound, light, response = columns(table, "sound", "light", "response")
    level = table["visual_noise"].to_numpy(int) - 1

    def logs(w):
        slope, pull, log_scale = w[:9].reshape(3, 3)[:, level]
        return student_4(response - 10 * w[9] - slope * sound - pull * (light - sound), log_scale)

    return logs


def flexible_places(table):
    sound, light, response = columns(table, "sound", "light", "response") / 10
    level, gap = table["visual_noise"].to_numpy(int) - 1, light - sound

    def logs(w):
        slope, pull, log_scale = w[:9].reshape(3, 3)[:, level]
        shift, cubic, fading, outward, apart = w[9:]
        mean = shift + slope * sound + cubic * sound**3 + pull * gap * np.exp(-fading * gap**2)
        return student_4(
            10 * (response - mean), log_scale + outward * abs(sound) + apart * abs(gap)
        )

    return logs


def causal_inference(table, n_seen=61, n_heard=91, width=0.6):
    """The mean of Körding et al.'s (2007) posterior, with a gain on the sound.

    The weights are the log odds of one cause and of a lapse, and the logs of the other parameters.
    Each level of visual noise has one grid of measurements, which all its trials share. Estimates
    are put in bins of `width` degrees, so that each sound's sum over what was heard is done once.
    """
    sounds, which = np.unique(table["sound"], return_inverse=True)
    light, level, response = columns(table, "light", "visual_noise", "response")
    bins = np.arange(-60, 60, width)

    def logs(w):
        spread, eye_1, blur, ear, gain, motor = np.exp(w[2:])
        heard = np.linspace(-1, 1, n_heard) * (15 * gain + 4.5 * ear)
        hearing = normal(heard - gain * sounds[:, None], ear) * (heard[1] - heard[0])
        estimates = np.empty((len(table), len(bins)))
        for k in (1, 2, 3):
            eye = eye_1 * blur ** (k - 1)
            seen = np.linspace(-1, 1, n_seen) * (20 + 4.5 * eye)
            mean = posterior_mean(seen[:, None], heard, w[0], spread, eye, ear)
            given_seen = binned(mean, hearing, bins)
            for j in range(len(sounds)):
                rows = np.flatnonzero((level == k) & (which == j))
                seeing = normal(seen - light[rows, None], eye) * (seen[1] - seen[0])
                estimates[rows] = seeing @ given_seen[j]
        # Binning has already added a little of the motor noise.
        moving = normal(response[:, None] - bins, np.sqrt(motor**2 - width**2 / 6))
        density, lapse = np.einsum("tb,tb->t", estimates, moving), special.expit(w[1])
        return np.log((1 - lapse) * density + lapse / np.ptp(response))

    return logs


def posterior_mean(seen, heard, log_odds, spread, eye, ear):
    # Given what was seen, a common cause is normal with this mean and variance.
    variance = 1 / (spread**-2 + eye**-2)
    mean, if_one, if_two = seen * variance / eye**2, variance + ear**2, spread**2 + ear**2
    evidence = heard**2 / if_two - (heard - mean) ** 2 / if_one + np.log(if_two / if_one)
    fused, alone = mean + (heard - mean) * variance / if_one, heard * spread**2 / if_two
    return alone + special.expit(log_odds + evidence / 2) * (fused - alone)


def binned(estimates, hearing, bins):
    """[sound, seen, bin], from estimates [seen, heard] and their chances [sound, heard]."""
    n_seen, n_heard = estimates.shape
    place = ((estimates - bins[0]) / (bins[1] - bins[0])).clip(0, len(bins) - 1.001)
    over, below = np.modf(place)
    cells = (below.astype(int) + len(bins) * np.arange(n_seen)[:, None]).T
    sharing = sparse.csc_array(
        (
            np.hstack([1 - over.T, over.T]).ravel(),
            np.hstack([cells, cells + 1]).ravel(),
            2 * n_seen * np.arange(n_heard + 1),
        ),
        shape=(n_seen * len(bins), n_heard),
    )
    return (sharing @ hearing.T).T.reshape(len(hearing), n_seen, -1)


# How long an interval was, in seconds.


def with_lapses(density):
    return np.log(0.995 * density + 0.005 / 2)


def linear_times(table):
    interval, response = columns(table, "interval", "response")
    x = (interval - 0.8) / 0.15
    return lambda w: with_lapses(
        normal(response - 0.8 - 0.1 * (w[0] + w[1] * x), np.exp(w[2] + w[3] * x))
    )


def weber_times(report):
    """Noise in proportion to the interval, and the block's own intervals, blurred, as the prior."""

    def likelihood(table):
        response = table["response"].to_numpy()
        shown, which, counts = np.unique(table["nominal"], return_inverse=True, return_counts=True)
        times, sensed = np.arange(0.2, 1.6, 0.02), np.geomspace(0.2, 2.2, 60)[:, None]

        def logs(w):
            weber, motor, blur, gain = np.exp(w)
            prior = normal(times[:, None] - shown, blur) @ counts
            posterior = prior * normal(np.log(sensed / times), weber) + 1e-300
            posterior /= posterior.sum(axis=1, keepdims=True)
            sensing = normal(np.log(sensed / shown), weber).T
            sensing /= sensing.sum(axis=1, keepdims=True)
            if report == "sample":
                estimates, chances = times, sensing @ posterior
            else:
                estimates, chances = posterior @ times, sensing
            moving = normal(response[:, None] - gain * estimates, motor * estimates)
            return with_lapses(np.einsum("te,te->t", chances[which], moving))

        return logs

    limits = np.log([(0.04, 0.5), (0.03, 0.3), (0.02, 0.3), (0.7, 1.4)])
    return Peer(np.log([0.1, 0.07, 0.05, 1]), likelihood, limits)


# The error in recalling a colour, in radians.


def mixture(table):
    log_size, error = np.log(table["set_size"].to_numpy()), table["response"].to_numpy()

    def logs(w):
        guess, kappa = special.expit(w[0] + w[1] * log_size), np.exp(w[2] + w[3] * log_size)
        return np.log((1 - guess) * von_mises(error, kappa) + guess / (2 * np.pi))

    return logs


def shared_samples(table):
    """Precision is in proportion to a Poisson count, whose mean is shared among the items."""
    size, error = columns(table, "set_size", "response")
    counts = np.arange(60)
    log_factorials = special.gammaln(counts + 1)

    def logs(w):
        rate, kappa = np.exp(w[0]) / size[:, None], np.exp(w[1]) * counts
        chances = np.exp(counts * np.log(rate) - rate - log_factorials)
        return np.log((chances * von_mises(error[:, None], kappa)).sum(axis=1))

    return logs


PLACES = {
    "linear regression": Peer([1] * 3 + [0.3] * 3 + [1] * 3 + [0], linear_places),
    "flexible regression": Peer([1] * 3 + [0.3] * 3 + [1] * 3 + [0] * 5, flexible_places),
}
OBSERVER = Peer(
    [0, -4, *np.log([10, 2, 1.5, 5, 1, 2])],
    causal_inference,
    [(-4.6, 4.6), (-9, -1), *np.log([(3, 30), (1, 8), (1, 4), (2, 15), (0.5, 2), (1, 8)])],
)
TIMES = {
    "linear regression": Peer([0, 1, -2.5, 0], linear_times),
    "Weber observer, mean": weber_times("mean"),
    "Weber observer, sample": weber_times("sample"),
}
COLOURS = {
    "mixture": Peer([-3, 1, 2.5, -0.5], mixture),
    "Poisson samples": Peer([2, 0.7], shared_samples, [(-1, 3.5), (-3, 4)]),
}
