"""The graph of a Bayesian network, in layers."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes

from synaprior.models.gaussian.network import GaussianNetwork
from synaprior.plot.canvas import axes, literal, panels, shortened
from synaprior.support.checks import Array

_MOST_NAMED = 150


def graph(model: GaussianNetwork, observed: Iterable[str] = (), *, ax: Axes | None = None) -> Axes:
    """Causes on the left, and observed variables shaded. Blue arcs excite and orange inhibit."""
    places, arcs = _layout(model), model.slopes.tocoo()
    widest, depth = np.bincount(places[:, 0].astype(int)).max(), model.depth
    if ax is None:
        ax = panels(1, min(3 + 1.1 * depth, 13), min(1.6 + 0.24 * widest, 13))[0]
    ax = axes(ax, xlim=(-0.5, depth - 0.5), ylim=(0, 1))
    ax.set_axis_off()
    shades = np.full(len(places), "white", dtype=object)
    shades[model.index.find_each(observed, "variable")] = "0.78"
    colours = np.where(arcs.data > 0, "C0", "C1")
    if len(places) > _MOST_NAMED:
        for colour in ("C0", "C1"):
            ends = places[np.c_[arcs.col, arcs.row, arcs.row][colours == colour]]
            ends[:, 2] = np.nan  # Lifts the pen between arcs.
            ax.plot(
                *ends.reshape(-1, 2).T,
                color=colour,
                linewidth=0.3,
                alpha=0.5,
                zorder=1,
                rasterized=True,
            )
        ax.scatter(
            places[:, 0], places[:, 1], 12, list(shades), edgecolors="0.3", lw=0.4, rasterized=True
        )
        return ax
    size = 10 if len(places) < 15 else 8
    boxes = [
        ax.text(
            place[0],
            place[1],
            literal(shortened(name)),
            size=size,
            ha="center",
            va="center",
            bbox={"boxstyle": "round", "facecolor": shade, "edgecolor": "0.4", "linewidth": 0.6},
            zorder=2,
        )
        for name, place, shade in zip(model.names, places.tolist(), shades, strict=True)
    ]
    for parent, child, colour in zip(arcs.col, arcs.row, colours, strict=True):
        bend = 0.15 * (places[child, 0] - places[parent, 0] > 1)  # Around the layers in between.
        arrow = {
            "arrowstyle": "-|>",
            "color": colour,
            "linewidth": 0.7,
            "connectionstyle": f"arc3,rad={bend}",
            "patchA": boxes[parent].get_bbox_patch(),
            "patchB": boxes[child].get_bbox_patch(),
        }
        ax.annotate("", places[child], places[parent], arrowprops=arrow, zorder=1, size=size)
    return ax


def _layout(model: GaussianNetwork) -> Array:
    """Each variable's layer, and a height that sweeps of averaging bring near its neighbours'."""
    layers = np.zeros(len(model.names), int)
    for child in model.order:
        layers[child] = 1 + max(layers[list(model.parents_of(child))], default=-1)
    links = (abs(model.error_matrix) + abs(model.error_matrix.T)).sign()
    sizes = np.bincount(layers)
    heights = np.linspace(1, 0, len(layers))
    for _ in range(12):
        order = np.lexsort((links @ heights / links.sum(axis=1), layers))
        heights[order] = np.arange(len(order))
        heights = (heights - (np.cumsum(sizes) - sizes)[layers] + 0.5) / sizes[layers]
    return np.column_stack([layers, heights])
