"""Two standard problems, for the reproduction, the benchmarks and the tests."""

import itertools

import numpy as np

from synaprior.support.checks import Array


def bayes_grid(levels: Array) -> tuple[Array, Array]:
    """Module 1's task: every (prior, likelihood, other likelihood), and the posterior."""
    inputs = np.array(list(itertools.product(levels, repeat=3)))
    prior, likelihood, other = inputs.T
    return inputs, prior * likelihood / (prior * likelihood + (1 - prior) * other)


def module_1() -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Kharratzadeh and Shultz's training grid, and their test grid, which reaches beyond it."""
    return bayes_grid(np.linspace(0.1, 0.9, 9)), bayes_grid(np.linspace(0.05, 0.95, 10))


def two_spirals() -> tuple[Array, Array]:
    """Fahlman and Lebiere's 194 points."""
    i = np.arange(97)
    angle, radius = i * np.pi / 16, 6.5 * (104 - i) / 104
    points = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    return np.vstack([points, -points]), np.repeat([1, 0], 97)
