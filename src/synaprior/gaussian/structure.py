"""A network's graph, with any parameters that are already known."""

from dataclasses import dataclass, field


@dataclass
class Equation:
    """Like ``Node``, with None for each parameter that is still to be fitted."""

    parents: dict[str, float | None] = field(default_factory=dict)
    intercept: float | None = None
    variance: float | None = None


Structure = dict[str, Equation]
