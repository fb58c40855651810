"""Figures of circuits."""

import numpy as np
from matplotlib.axes import Axes

from synaprior.compilers.circuit import Circuit
from synaprior.errors import InputError
from synaprior.inference.recording import TimeCourse
from synaprior.plot.canvas import MOST_LABELS, axes, legend, literal


def tuning_curves(circuit: Circuit, *, ax: Axes | None = None) -> Axes:
    """One population's firing rates against the value it codes: Barber and Clark's Fig. 2."""
    population, neuron = circuit.population, circuit.population.neuron
    ax = axes(ax, xlabel="coded value (coding range shaded)", ylabel=f"firing rate ({neuron.unit})")
    sloped = population.gains != 0
    reach = 1.6 * np.abs(population.biases[sloped] / population.gains[sloped]).max(initial=1)
    x = np.linspace(-reach, reach, 400)
    ax.axvspan(-1, 1, color="0.92")
    for rates, gain in zip(neuron.in_unit(population.rates(x)).T, population.gains, strict=True):
        ax.plot(x, rates, color="C0" if gain > 0 else "C1", linewidth=1)
    return ax


def time_course(course: TimeCourse, *, ax: Axes | None = None) -> Axes:
    """The decoded means over time."""
    ax = axes(ax, xlabel=_time_label(course), ylabel="decoded mean")
    lines = ax.plot(course.mean.index, course.mean.to_numpy(), linewidth=1.2)
    legend(ax, lines, list(course.mean.columns))
    return ax


def raster(course: TimeCourse, *, ax: Axes | None = None) -> Axes:
    """A row per neuron, from a simulation with ``rates=True``.

    Spikes are dots if every step was recorded. Otherwise the rates are shaded.
    """
    if not course.rates:
        raise InputError("no neurons were recorded; simulate with rates=True")
    times = course.mean.index.to_numpy()
    populations = {
        name if role == "value" else f"{name} ({role})": rates.to_numpy()
        for role, by_variable in (course.cells or {"value": course.rates}).items()
        for name, rates in by_variable.items()
    }
    activity = np.hstack(list(populations.values())).T
    n_neurons, n_variables = len(activity), len(populations)
    ax = axes(ax, xlabel=_time_label(course), ylabel="neurons, by variable")
    if course.spiking and len(times) > times[-1]:
        neuron, record = np.nonzero(activity)
        colours = np.array(["0.1", "C0"])[neuron * n_variables // n_neurons % 2]
        size = min(4, 500 / n_neurons)
        ax.scatter(times[record], neuron + 0.5, size, colours, lw=0, rasterized=True)
    else:
        shades = ax.pcolormesh(times, range(n_neurons + 1), activity[:, 1:], rasterized=True)
        ax.figure.colorbar(shades, ax=ax, label=f"firing rate ({course.unit})")
    ax.set(xlim=(0, times[-1]), ylim=(n_neurons, 0))
    if n_variables <= 2 * MOST_LABELS:
        middles = (np.arange(n_variables) + 0.5) * n_neurons / n_variables
        ax.set_yticks(middles, list(map(literal, populations)))
    return ax


def _time_label(course: TimeCourse) -> str:
    return "time (ms)" if course.spiking else "step"
