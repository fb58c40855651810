"""Distributions of states and of counts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from synaprior.models.nonlinear.distributions.distribution import Distribution, Support


def _log_chances(p: Any, miss: Any = None) -> tuple[Any, Any]:
    """Of a hit and of a miss, whose own chance is given where it has more digits than 1 - p."""
    p = np.where(np.abs(p - 0.5) < 0.5 + 1e-9, np.clip(p, 0, 1), np.nan)  # A sum may round past 1.
    return np.log(p), np.log1p(-p) if miss is None else np.log(miss)


def _log_ways(hits: Any, misses: Any, n: Any) -> Any:
    return special.gammaln(n + 1) - special.gammaln(hits + 1) - special.gammaln(misses + 1)


class Categorical(Distribution, name="categorical"):
    """Its one argument repeats, for the states 0, 1, ..."""

    arguments = {"p": "probability"}
    support: Support = "category"
    other_names, takes = "cat", "probabilities one by one, for the states 0, 1, ..."

    def chances(self, *p: Any) -> Any:
        return np.clip(p, 0, None) / np.clip(p, 0, None).sum(axis=0)

    def log_density(self, x: Any, *p: Any) -> Any:
        chances = self.chances(*np.broadcast_arrays(*p))
        return np.log(sum(np.where(x == k, own, 0.0) for k, own in enumerate(chances)))

    def quantile(self, share: Any, *p: Any) -> Any:
        ends = np.cumsum(p, axis=0)
        return (np.nextafter(share, 0) >= ends[:-1] / ends[-1]).sum(axis=0)

    def mode(self, *p: Any) -> Any:
        return np.argmax(self.chances(*p), axis=0)

    def moments(self, *p: Any) -> tuple[Any, Any]:
        chances = list(enumerate(self.chances(*p)))
        mean = sum(k * own for k, own in chances)
        return mean, sum((k - mean) ** 2 * own for k, own in chances)


class Bernoulli(Categorical, name="bernoulli"):
    support, other_names, takes = "binary", "bern", ""

    def chances(self, *p: Any) -> Any:
        return np.clip([1 - p[0], p[0]], 0, 1)

    def log_density(self, x: Any, *p: Any) -> Any:
        hit, miss = _log_chances(*p)
        return np.where(x == 1, hit, np.where(x == 0, miss, -np.inf))

    def quantile(self, share: Any, *p: Any) -> Any:
        return share > 1 - p[0]

    def draw(self, rng: np.random.Generator, *args: Any) -> Any:
        return rng.random(args[0].shape) < args[0]


class Poisson(Distribution, name="poisson"):
    arguments, support, other_names = {"rate": "rate"}, "count", "pois"

    def log_density(self, x: Any, rate: Any) -> Any:
        return special.xlogy(x, rate) - rate - special.gammaln(x + 1)

    def quantile(self, share: Any, rate: Any) -> Any:
        """From Cornish and Fisher's approximation, which is at most a few counts out."""
        z = special.ndtri(share)
        guess = rate + z * np.sqrt(rate) + np.minimum((z**2 - 1) / 6, rate)
        counts = np.maximum(np.floor(guess) - 1, 0)
        while (short := (special.pdtr(counts, rate) < share) & (counts < 1e15)).any():
            counts = counts + short
        return counts

    def mode(self, rate: Any) -> Any:
        return np.floor(rate)

    def moments(self, rate: Any) -> tuple[Any, Any]:
        return rate, rate

    def draw(self, rng: np.random.Generator, *args: Any) -> Any:
        # NumPy refuses a huge rate, at which the noise is lost in rounding anyway.
        usual = (rate := args[0]) < 1e18
        return np.where(usual, rng.poisson(np.where(usual, np.maximum(rate, 0), 0)), rate)

    def beyond(self, count: int, *args: Any) -> Any:
        return special.pdtrc(count, args[0])


class Binomial(Distribution, name="binomial"):
    arguments, support, other_names = {"n": "whole", "p": "probability"}, "count", "binom bin"
    takes = "the number of trials first"

    def log_density(self, x: Any, n: Any, *p: Any) -> Any:
        counts = x, np.round(n) - x
        terms = zip(counts, _log_chances(*p), strict=True)
        return _log_ways(*counts, np.round(n)) + sum(k * np.where(k, log, 0) for k, log in terms)

    def in_neurons(self, error: Callable[[Any], Any], x: Any, *args: Any) -> Any:
        """A cell that fires when the count passes n vetoes it."""
        n, p = args
        misses, veto = np.maximum(n - x, -0.5), 1e4 * special.expit(80 * (x - n - 0.5))
        return _log_ways(x, misses, n) + special.xlogy(x, p) + special.xlog1py(misses, -p) - veto

    def quantile(self, share: Any, n: Any, p: Any, *_: Any) -> Any:
        from scipy import stats  # It is slow to load.

        return np.maximum(stats.binom.ppf(share, np.round(n), np.clip(p, 0, 1)), 0)

    def mode(self, n: Any, p: Any, *_: Any) -> Any:
        return np.minimum(np.floor((n + 1) * p), np.round(n))

    def moments(self, n: Any, p: Any, *_: Any) -> tuple[Any, Any]:
        return n * p, n * p * (1 - p)

    def most(self, *args: Any) -> Any:
        return args[0]

    def draw(self, rng: np.random.Generator, *args: Any) -> Any:
        return rng.binomial(args[0].clip(0, 1e15).round().astype(np.int64), args[1].clip(0, 1))


class NegativeBinomial(Distribution, name="negative_binomial"):
    arguments, support = {"mean": "rate", "shape": "positive"}, "count"
    other_names = "nbinom negbin negbinom negbinomial negbinomial2"
    takes = "a mean, and a shape that makes the variance mean + mean^2/shape"

    def log_density(self, x: Any, mean: Any, shape: Any) -> Any:
        ways = -special.betaln(x + 1, shape) - np.log(
            x + shape
        )  # It keeps its digits at any shape.
        ratio = mean / shape
        return ways + special.xlogy(x, ratio) - (x + shape) * np.log1p(ratio)

    def in_neurons(self, error: Callable[[Any], Any], x: Any, *args: Any) -> Any:
        """The shape levels off where the count is all but Poisson, or decoding's errors would grow
        with it, and make peaks of their own.
        """
        mean, shape = args
        if shape.op != "number":
            shape = 1 / (1 / shape + 1 / (1e6 + 100 * x))
        return self.log_density(x, mean, shape)

    def quantile(self, share: Any, mean: Any, shape: Any) -> Any:
        from scipy import stats  # It is slow to load.

        return np.maximum(stats.nbinom.ppf(share, shape, shape / (shape + mean)), 0)

    def mode(self, mean: Any, shape: Any) -> Any:
        return np.floor(mean * np.maximum(shape - 1, 0) / shape)

    def moments(self, mean: Any, shape: Any) -> tuple[Any, Any]:
        return mean, mean + mean**2 / shape

    def draw(self, rng: np.random.Generator, *args: Any) -> Any:
        mean, shape = args
        return Poisson().draw(rng, mean * rng.standard_gamma(np.maximum(shape, 1e-300)) / shape)
