"""A structure in any of the forms that people have it, and ``fit_model``."""

import os
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from synaprior.errors import InputError
from synaprior.io.files import ZIP, PathLike, is_path, naming, read_bytes
from synaprior.io.formats import Source, format_of
from synaprior.io.structure_tables import frame_structure, read_structure_table
from synaprior.io.structure_text import is_structure_text, parse_structure_text
from synaprior.io.summaries import read_pooled_table
from synaprior.io.tables import missing_codes
from synaprior.models.gaussian.fitting import find_columns, fit_structure
from synaprior.models.gaussian.network import GaussianNetwork
from synaprior.models.gaussian.structure import Structure, from_arcs


def fit_model(
    structure: Any, table: Any, *, name: str | None = None, missing: Sequence[str | float] = ()
) -> GaussianNetwork:
    """Fit a linear-Gaussian network to a DataFrame or table file, which may have missing values.

    ``structure`` is equation text, a model string such as ``"[A][B|A]"``, lines of ``A -> B``,
    dagitty or DOT text, a list or table of ``(parent, child)`` arcs, an adjacency matrix, a model
    or pgmpy graph, or a file with any of these. Values written in equation text stay fixed.
    ``name`` picks from an R workspace. ``missing`` holds codes, such as -99, that mean no value.
    """
    codes = missing_codes(missing)
    if isinstance(table, pd.DataFrame):
        equations = _structure(structure, name, set(map(str, table.columns)))
        return fit_structure(equations, table, codes)
    if not is_path(table):
        raise InputError(f"table is a {type(table).__name__}; give a DataFrame or a file")
    cells = read_pooled_table(table, _structure(structure, name, ()), missing=codes)
    equations = _structure(structure, name, cells.columns)
    with naming(table):
        find_columns(equations, cells.columns)
        return fit_structure(equations, cells.frame(equations, blanks=True))


def _structure(given: Any, name: str | None, columns: Collection[str]) -> Structure:
    if isinstance(given, str) and not os.path.exists(given) and is_structure_text(given):
        return parse_structure_text(given, "structure", columns)
    if is_path(given):
        with naming(given):
            return _read(given, name, columns)
    if isinstance(given, GaussianNetwork):
        nodes = given.to_nodes()
        return from_arcs([(p, child) for child in nodes for p in nodes[child].parents], nodes)
    if hasattr(given, "predecessors"):  # A pgmpy or NetworkX graph.
        return from_arcs(given.edges(), given.nodes(), getattr(given, "latents", ()))
    if isinstance(given, pd.DataFrame):
        return frame_structure(given)
    if getattr(given, "ndim", None) == 2:
        raise InputError(
            "an array has no names; give an adjacency matrix as "
            "DataFrame(matrix, index=names, columns=names), or arcs as a list of pairs"
        )
    if not isinstance(given, Collection):
        raise InputError(f"structure is a {type(given).__name__}; give text, a file or arcs")
    return from_arcs(given)


def _read(path: PathLike, name: str | None, columns: Collection[str]) -> Structure:
    source = Source(path, read_bytes(path), name)
    if read := format_of(source).read_structure:
        found = read(source)
        return _structure(found, None, ()) if isinstance(found, GaussianNetwork) else found
    if not source.data.startswith(ZIP) and is_structure_text(source.text):
        return parse_structure_text(source.text, str(path), columns)
    return read_structure_table(path, source.data)
