"""What figures of angles share."""

from typing import Any

import numpy as np
from matplotlib.axis import Axis

from synaprior.support.checks import Floats, Indices
from synaprior.support.circular import TURN, wrapped

_QUARTERS = {-2: "\u2212π", -1: "\u2212π/2", 0: "0", 1: "π/2", 2: "π"}


def tick_in_radians(axis: Axis) -> None:
    """On polar axes, both ends of the circle are one tick."""
    is_polar = axis.axes.name == "polar"
    quarters = range(-2 + is_polar, 3)
    places = np.array(quarters) * np.pi / 2
    axis.set_ticks(places % TURN if is_polar else places, [_QUARTERS[k] for k in quarters])


def about_their_mean(angles: Floats) -> Floats:
    """Each within half a turn of the circular mean."""
    mean = np.angle(np.exp(1j * angles).sum())
    return angles - TURN * np.round((angles - mean) / TURN)


def across_wraps(angles: Any) -> tuple[Indices, Floats]:
    """Rows and heights for a line that leaves by one edge, breaks, and comes in by the other."""
    line = wrapped(np.asarray(angles, float))
    before = np.flatnonzero(abs(np.diff(line)) > np.pi)
    turns = TURN * np.sign(line[before] - line[before + 1])
    rows = np.column_stack([before + 1, before, before]).ravel()
    heights = line[rows] + (turns[:, None] * [1, np.nan, -1]).ravel()
    places = np.repeat(before + 1, 3)
    return np.insert(np.arange(len(line)), places, rows), np.insert(line, places, heights)
