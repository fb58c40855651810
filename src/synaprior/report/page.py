"""The shell that every report shares. All text is escaped, and figures are embedded as SVG."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from warnings import catch_warnings, filterwarnings

import jinja2
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes

_MOST_ROWS = 300


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figures: Sequence[Axes] = ()
    table: pd.DataFrame | None = None


@dataclass(frozen=True)
class Page:
    title: str
    summary: str
    sections: Sequence[Section]


def render(
    page: Page, command: str, warnings: Sequence[str], details: Mapping[str, Mapping[str, str]]
) -> str:
    """``details`` holds the named lists, such as settings and versions, that end the page."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(image=_image, cell=_cell)
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        page=page, command=command, warnings=warnings, details=details, most_rows=_MOST_ROWS
    )


def _image(ax: Axes) -> str:
    """Text stays text, so the browser's fonts draw any script that Matplotlib's lack."""
    image = io.BytesIO()
    with catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "synaprior"}):
        filterwarnings("ignore", "Glyph .* missing")
        ax.figure.figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "\u2013" if value != value else f"{value:.6g}"
    return str(value)
