"""The distributions that a variable can have. Defining one adds it to ``DISTRIBUTIONS``."""

from synaprior.models.nonlinear.distributions import bounded, circular, discrete, positive, real
from synaprior.models.nonlinear.distributions.distribution import DISTRIBUTIONS, Distribution

__all__ = ["DISTRIBUTIONS", "Distribution", "bounded", "circular", "discrete", "positive", "real"]
