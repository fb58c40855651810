"""The bump of activity across a pool of tuned cells, and its course along a stream."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.ticker import MaxNLocator

from synaprior.errors import InputError
from synaprior.plot.angles import across_wraps, tick_in_radians
from synaprior.plot.canvas import check_result, facets, legend, literal, rings, stack
from synaprior.plot.style import BLUE, FLAGGED, ORANGE, SKY
from synaprior.plot.tracks import column_of, mark_stream, rows_of, times_of
from synaprior.support.checks import Floats, Mask, check_count
from synaprior.support.circular import TURN
from synaprior.verbs.settled import Settled
from synaprior.verbs.tracking.tracked import Tracked

_MOST_BY_DEFAULT, _TAIL = 12, 1e-4
_PIXELS, _MOST_STEPS, _CROPPED = 300, 1500, 2e-3  # The last is a share of an image's mass.
_HOLE = 0.4  # Of a ring, as a share of its width.
_SHADES = LinearSegmentedColormap.from_list("density", ["white", SKY, BLUE, "#001A33"])


def density(
    belief: Settled | Tracked,
    variables: Sequence[str] | None = None,
    *,
    row: int = 0,
    truth: pd.DataFrame | None = None,
    stream: pd.DataFrame | None = None,
    which: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A belief in the population code: each cell's share of its pool's rate, over the width that
    the cell stands for. The default ``variables`` are the first twelve. Cells that are all but
    silent are left off each end. An angle is drawn on a ring, unless ``ax`` is Cartesian.

    From ``settle``, it is a dot for each cell in one ``row``.

    From ``track``, it is an image of the belief over time, which on a ring runs outward. Past 1,500
    rows, neighbours are averaged. ``truth`` and ``which`` are as in ``plot.track``, and ``stream``
    is needed only for its column of the streams' labels.
    """
    if isinstance(belief, Tracked):
        if row:
            raise InputError(f"row is {row!r}, but all of a path's rows are drawn; leave it out")
        rows = rows_of(belief, truth, stream, which)
    else:
        check_result("belief", belief, Settled, "settle or track")
        check_count("row", row, 0, len(belief.status) - 1)
        if not (truth is stream is which is None):
            raise InputError("truth, stream and which are for the result of track; leave them out")
    if not belief.densities:
        raise InputError("it has no tuned cells; compile a continuous model with code='population'")
    names = list(belief.densities)[:_MOST_BY_DEFAULT] if variables is None else variables
    if not (tables := list(map(belief.density, [names] if isinstance(names, str) else names))):
        raise InputError("variables is empty; give at least one name")
    are_angles = [table.columns.name in belief.angles for table in tables]
    if ax is not None and ax.name == "polar" and are_angles != [True]:
        raise InputError("ax is polar, so it takes one angle; name that, or give Cartesian axes")
    arranged = stack if isinstance(belief, Tracked) else facets
    ax, grid = rings(are_angles) if ax is None and any(are_angles) else arranged(ax, len(tables))
    flagged = (belief.status != "settled").to_numpy()
    for panel, table, is_angle in zip(grid, tables, are_angles, strict=True):
        if isinstance(belief, Tracked):
            true = column_of(truth, table.columns.name, rows)
            _course(panel, table[rows], is_angle, times_of(belief, rows), true, flagged[rows])
        else:
            _bump(panel, table.iloc[row], is_angle)
            panel.set_title(
                literal(table.columns.name, 24) + " (unsettled)" * flagged[row].item(), size=10
            )
    return ax


def _bump(ax: Axes, rates: pd.Series, is_angle: bool) -> None:
    preferred, shares = rates.index.to_numpy(float), rates.to_numpy()
    heights, below = shares / np.gradient(preferred), shares.cumsum()
    if ax.name == "polar":
        closed = np.r_[: len(shares), 0]
        ax.plot(np.unwrap(preferred[closed]), heights[closed], ".-", markersize=3)
        _as_ring(ax, 0, 1.05 * max(np.fmax.reduce(heights, initial=1 / TURN), ax.dataLim.ymax))
        ax.set_xlabel("preferred angle (rad); outward is density (per rad)")
        return
    shown = is_angle | (below > _TAIL) & (below - shares < 1 - _TAIL)
    (line,) = ax.plot(preferred[shown], heights[shown], ".-", markersize=3)
    line.sticky_edges.y[:] = [0]  # A fixed limit would cut off a later, taller bump.
    ax.update_datalim([(0, 0)], updatex=False)
    ax.set(xlabel="preferred value (model units)", ylabel="density (per unit)")
    if is_angle:
        ax.set(xlabel="preferred angle (rad)", ylabel="density (per rad)", xlim=(-np.pi, np.pi))
        tick_in_radians(ax.xaxis)


def _course(
    ax: Axes, table: pd.DataFrame, is_angle: bool, times: pd.Index, true: Any, flagged: Mask
) -> None:
    is_polar, name = ax.name == "polar", table.columns.name
    if is_polar and times.dtype.kind == "M":  # A radius takes no dates.
        times = pd.RangeIndex(len(times))
    ax.xaxis.update_units(times)
    firsts = np.arange(0, len(times), -(-len(times) // _MOST_STEPS))
    steps = _edges(np.asarray(ax.convert_xunits(times), float))[np.r_[firsts, len(times)]]
    edges, image = _image(table.columns.to_numpy(float), table.to_numpy(), is_angle)
    image = np.add.reduceat(image, firsts) / np.diff(firsts, append=len(times))[:, None]
    # By its square root, so that a faded belief shows beside a sharp one.
    norm = PowerNorm(0.5, vmin=0)
    mesh = ax.pcolormesh(
        *((edges, steps, image) if is_polar else (steps, edges, image.T)),
        cmap=_SHADES,
        norm=norm,
        rasterized=True,
    )
    label = f"density (per {'rad' if is_angle else 'unit'})"
    ax.figure.colorbar(mesh, ax=ax, label=label, shrink=0.7 if is_polar else 1, pad=0.02)
    if true is not None:
        rows, line = across_wraps(true) if is_angle else (np.arange(len(times)), true)
        points = (line, times[rows]) if is_polar else (times[rows], line)
        ax.plot(*points, color=ORANGE, linewidth=1, label="truth")
    clock = literal(times.name or "time (rows)")
    if not is_polar:
        mark_stream(ax, name, times, flagged, is_above=True)
        ax.set(xlabel=clock, ylabel="preferred value (model units)")
        if is_angle:
            ax.set(ylabel="preferred angle (rad)", ylim=(-np.pi, np.pi))
            tick_in_radians(ax.yaxis)
        return
    if flagged.any():
        ax.plot(np.zeros(flagged.sum()), times[flagged], "x", color=FLAGGED, label="flagged")
    _as_ring(ax, steps[0], steps[-1])
    legend(ax, *ax.get_legend_handles_labels(), is_above=True)
    ax.set_title(literal(name, 24), loc="left", size=10)
    ax.set_xlabel(f"preferred angle (rad); outward is {clock}")


def _image(preferred: Floats, rates: Floats, is_angle: bool) -> tuple[Floats, Floats]:
    """The edges of even pixels, and each row's density in those.

    A pool that has moved has only some of the columns in any one row: those that are not 0.
    """
    if is_angle:
        edges = _edges(np.r_[preferred[-1] - TURN, preferred, preferred[0] + TURN])
        return edges, np.pad(rates, [(0, 0), (1, 1)], "wrap") / np.diff(edges)
    whole, mass = _edges(preferred), np.nansum(rates, axis=0).cumsum()
    ends = np.searchsorted(mass, mass[-1] * np.array([_CROPPED, 1 - _CROPPED]))
    peaks = rates.argmax(axis=1)[rates.max(axis=1) > 0]
    low, high = whole[np.r_[ends, peaks].min()], whole[np.r_[ends, peaks].max() + 1]
    edges = np.linspace(1.05 * low - 0.05 * high, 1.05 * high - 0.05 * low, _PIXELS + 1)
    below = np.full((len(rates), len(edges)), np.nan)
    for own, shares in zip(below, rates, strict=True):
        if len(cells := np.flatnonzero(shares > 0)):
            sides = _edges(preferred[cells]) if len(cells) > 1 else whole[cells[0] :][:2]
            own[:] = np.interp(edges, sides, np.r_[0, shares[cells].cumsum()])
    return edges, np.diff(below) / np.diff(edges)


def _edges(middles: Floats) -> Floats:
    if len(middles) == 1:
        return middles + np.array([-0.5, 0.5])
    between = (middles[1:] + middles[:-1]) / 2
    return np.r_[2 * middles[0] - between[0], between, 2 * middles[-1] - between[-1]]


def _as_ring(ax: Any, inner: float, outer: float) -> None:
    ax.set(ylim=(inner, outer), rorigin=inner - _HOLE * (outer - inner), rlabel_position=45)
    ax.yaxis.set_major_locator(MaxNLocator(4))
    ax.tick_params("y", labelsize=8)
    ax.grid(alpha=0.4)
    tick_in_radians(ax.xaxis)
