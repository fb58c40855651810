"""Figures of circuits."""

import numpy as np
from matplotlib.axes import Axes

from synaprior.circuit.circuit import Circuit
from synaprior.circuit.simulation import TimeCourse
from synaprior.plot.canvas import axes, legend


def tuning_curves(circuit: Circuit, *, ax: Axes | None = None) -> Axes:
    """One population's firing rates against the value it codes: Barber and Clark's Fig. 2."""
    ax = axes(ax, xlabel="coded value (coding range shaded)", ylabel="firing rate")
    population = circuit.population
    reach = 1.6 * max(1, np.abs(population.biases / population.gains).max())
    x = np.linspace(-reach, reach, 400)
    ax.axvspan(-1, 1, color="0.92")
    for rates, gain in zip(population.rates(x).T, population.gains, strict=True):
        ax.plot(x, rates, color="C0" if gain > 0 else "C1", linewidth=1)
    return ax


def time_course(course: TimeCourse, *, ax: Axes | None = None) -> Axes:
    """The decoded means over time."""
    ax = axes(ax, xlabel=str(course.mean.index.name), ylabel="decoded mean")
    lines = ax.plot(course.mean.index, course.mean.to_numpy(), linewidth=1.2)
    legend(ax, lines, list(course.mean.columns))
    return ax
