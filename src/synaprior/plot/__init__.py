"""Figures. Each function draws on ``ax``, or on a new figure, and returns the axes."""

from synaprior.plot.canvas import save
from synaprior.plot.circuits import time_course, tuning_curves

__all__ = ["save", "time_course", "tuning_curves"]
