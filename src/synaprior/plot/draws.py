"""Figures of a circuit's draws."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from synaprior.errors import InputError
from synaprior.plot.angles import about_their_mean
from synaprior.plot.canvas import check_result, facets, literal
from synaprior.plot.marginals import bars_of
from synaprior.support.checks import Floats
from synaprior.support.names import NameIndex
from synaprior.verbs.sampling.draws import Draws

MOST_BY_DEFAULT, _MOST_PANELS = 12, 60
_BINS, _TAIL = 50, 0.002


def posterior(
    draws: Draws, variables: Sequence[str] | None = None, *, row: int = 0, ax: Axes | None = None
) -> Axes:
    """One case of ``sample``: a histogram for each number, and bars for each variable with states.

    The default ``variables`` are the first twelve that vary. A histogram may leave out 0.2% of the
    draws at each end, and an angle's is centred on its mean. A case that did not settle is marked.
    """
    check_result("draws", draws, Draws, "sample")
    table = draws.table(row)
    if variables is None:
        varying = table.loc[:, table.nunique() > 1]
        table = (varying if varying.shape[1] else table).iloc[:, :MOST_BY_DEFAULT]
    else:
        names = [variables] if isinstance(variables, str) else variables
        table = table.iloc[:, NameIndex(table.columns, "the model").find_each(names, "variable")]
    if not 1 <= table.shape[1] <= _MOST_PANELS:
        raise InputError(f"variables has {table.shape[1]} names; give from 1 to {_MOST_PANELS}")
    ax, grid = facets(ax, table.shape[1])
    mark = " (unsettled)" * (draws.status.iloc[row] != "settled")
    for panel, (name, column) in zip(grid, table.items(), strict=True):
        panel.set_title(literal(name, 24) + mark, size=10)
        if isinstance(column.dtype, pd.CategoricalDtype):
            _bars(panel, column)
        else:
            _histogram(panel, column.to_numpy(), name in draws.angles)
    return ax


def _bars(ax: Axes, column: pd.Series) -> None:
    shares = bars_of(column.value_counts(sort=False) / len(column))
    places = np.arange(len(shares))
    ax.barh(places, shares.to_numpy())
    ax.set_yticks(places, [literal(state, 14) for state in shares.index])
    ax.set(xlabel="probability", xlim=(0, 1), ylim=(len(shares) - 0.4, -0.6))


def _histogram(ax: Axes, values: Floats, is_angle: bool) -> None:
    label, unit = ("angle (rad)", "rad") if is_angle else ("value (model units)", "unit")
    ax.set(xlabel=label, ylabel=f"density (per {unit})")
    if not len(finite := values[np.isfinite(values)]):
        ax.text(0.5, 0.5, "no answer", ha="center", transform=ax.transAxes)
        return
    finite = about_their_mean(finite) if is_angle else finite
    low = np.quantile(finite, _TAIL, method="lower")  # A heavy tail would hide the rest.
    high = np.quantile(finite, 1 - _TAIL, method="higher")
    if high - low <= 1e-12 * abs(high):
        ax.vlines(low, 0, 1)
        ax.set(ylabel="probability", ylim=(0, 1.05))
        return
    edges = np.linspace(low, high, _BINS + 1)
    if (finite == finite.round()).all():  # Bins of a count must each hold as many whole numbers.
        width = np.ceil((high - low + 1) / _BINS)
        edges = np.arange(low, high + width + 1, width) - 0.5
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.stairs(np.histogram(finite, edges)[0] / len(values) / np.diff(edges), edges, fill=True)
