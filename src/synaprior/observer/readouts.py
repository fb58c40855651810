"""The fixed wiring that turns the modules' outputs into probabilities."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp, xlogy

from synaprior.support.checks import Array

Rule = Callable[[Array], Array]
_LARGER_LIKELIHOOD = 0.9


class LogReadout:
    """Modules hold log values, module 1 learns to combine them, and a softmax normalises."""

    @staticmethod
    def belief(outputs: Array) -> Array:
        """Normalise each row. A row with nothing possible in it becomes NaN."""
        with np.errstate(invalid="ignore"):
            return outputs - logsumexp(outputs, axis=-1, keepdims=True)

    @staticmethod
    def values(outputs: Array) -> Array:
        return np.exp(outputs)

    @classmethod
    def update(cls, rule: Rule, priors: Array, likelihoods: Array) -> Array:
        pairs = np.stack([priors, likelihoods], axis=-1)
        possible = np.isfinite(pairs).all(axis=-1)
        joint = np.full(priors.shape, -np.inf)
        joint[possible] = rule(pairs[possible])
        return cls.belief(joint)

    @staticmethod
    def exact_rule(inputs: Array) -> Array:
        return inputs.sum(axis=1)


class LinearReadout:
    """The paper's. Linear outputs can be negative or above 1, so they are clipped and rescaled."""

    @classmethod
    def belief(cls, outputs: Array) -> Array:
        """Normalise each row. A row with nothing positive in it becomes NaN."""
        with np.errstate(invalid="ignore"):
            return cls.values(outputs) / cls.values(outputs).sum(axis=-1, keepdims=True)

    @staticmethod
    def values(outputs: Array) -> Array:
        return outputs.clip(0)

    @classmethod
    def update(cls, rule: Rule, priors: Array, likelihoods: Array) -> Array:
        """Module 1 knows two hypotheses, so it weighs each against all the others pooled."""
        own = cls.values(likelihoods)
        evidence = (priors * own).sum(axis=1, keepdims=True)
        others = (evidence - priors * own).clip(0) / np.maximum(1 - priors, 1e-300)
        scale = _LARGER_LIKELIHOOD / np.maximum(np.maximum(own, others), 1e-300)
        triples = np.stack([priors, own * scale, others * scale], axis=-1)
        posteriors = rule(triples.reshape(-1, 3)).reshape(priors.shape).clip(0, 1)
        return cls.belief(posteriors * (own.max(axis=1, keepdims=True) > 0))

    @staticmethod
    def exact_rule(inputs: Array) -> Array:
        """Eq. 1 for two hypotheses."""
        prior, own, other = inputs.T
        return prior * own / np.maximum(prior * own + (1 - prior) * other, 1e-300)


READOUTS: dict[str, type[LogReadout] | type[LinearReadout]] = {
    "log": LogReadout,
    "linear": LinearReadout,
}


def entropy(probabilities: Array) -> Array:
    """Eq. 5, in bits."""
    return -xlogy(probabilities, probabilities).sum(axis=-1) / np.log(2)
