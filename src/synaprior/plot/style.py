"""The one style of all figures. It is set on each figure, and never in Matplotlib's settings."""

from contextlib import AbstractContextManager
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's eight, which colour-blind readers can tell apart, with a grey and a wine.
# Yellow is faint on white, so it comes last.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, BLACK, YELLOW = "#CC79A7", "#56B4E9", "#000000", "#F0E442"
COLOURS = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, BLACK, "#999999", "#882255", YELLOW)
PALE_BLUE = "#CCE3F0"
EXCITATORY, INHIBITORY, FLAGGED = BLUE, VERMILION, VERMILION


def editable_text() -> AbstractContextManager[None]:
    """While this lasts, files keep text as text. Journals refuse the default Type 3 fonts."""
    return rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "ps.fonttype": 42})


class StyledFigure(Figure):
    """A figure that needs no screen and no pyplot, and whose text can be edited once saved."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with editable_text():
            super().savefig(*arguments, **options)


def styled(ax: Axes) -> Axes:
    if ax.name != "polar":
        ax.spines[["top", "right"]].set_visible(False)
    if not ax.has_data():  # Otherwise the next line would repeat the first one's colour.
        ax.set_prop_cycle(color=COLOURS)
    return ax
