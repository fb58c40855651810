"""Steps for a likelihood that is slow, and whose curvature is known only roughly.

The outer product of the trials' scores (Berndt et al. 1974) is the curvature only near the top,
and only if the account is right. So it is corrected by how the gradient changed over the last
step (Broyden, Fletcher, Goldfarb and Shanno), and each step's length is searched for.
"""

import numpy as np
from scipy.optimize import lsq_linear

from synaprior.judgements.population import times
from synaprior.support.checks import Floats


def corrected(curvature: Floats, step: Floats, fall: Floats) -> Floats:
    """So that it agrees with the ``fall`` in each try's gradient over its last ``step``."""
    expected = times(curvature, step)
    seen, assumed = (step * fall).sum(axis=1), (step * expected).sum(axis=1)
    is_bent = (seen > 1e-3 * assumed) & (assumed > 0)
    for change, size in ((fall, seen), (expected, -assumed)):
        scaled = change / np.where(is_bent, size, np.inf)[:, None]
        curvature = curvature + change[:, :, None] * scaled[:, None, :]
    return curvature


def boxed_steps(curvature: Floats, ascent: Floats, least: Floats, most: Floats) -> Floats:
    """For each try, the top of its quadratic within a box. ``curvature`` has a unit diagonal."""
    steps = np.linalg.solve(curvature, ascent[..., None])[..., 0]
    for k in np.flatnonzero(((steps < least) | (steps > most)).any(axis=1)):
        root, box = np.linalg.cholesky(curvature[k]), (least[k], most[k] + 1e-12)
        steps[k] = lsq_linear(root.T, np.linalg.solve(root, ascent[k]), box, "bvls").x
    return steps


def next_lengths(lengths: Floats, slopes: Floats, gains: Floats) -> Floats:
    """The top of the parabola that starts with these slopes, and has these gains at the lengths."""
    bends = np.maximum(slopes * lengths - gains, 1e-300)
    return lengths * np.minimum(slopes * lengths, 8 * bends).clip(0.2 * bends) / (2 * bends)
