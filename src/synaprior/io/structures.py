"""A structure in any of the forms that people have it, and ``fit_model``."""

import os
import re
from collections.abc import Collection
from itertools import pairwise
from typing import Any

import pandas as pd

from synaprior._names import NameIndex, suggestion
from synaprior.errors import InputError
from synaprior.gaussian.fitting import fit_structure
from synaprior.gaussian.network import GaussianNetwork
from synaprior.gaussian.structure import Structure, from_arcs
from synaprior.io import bnlearn, pgmpy_json
from synaprior.io.equations import parse_equation_structure
from synaprior.io.files import ZIP, PathLike, decode, is_path, naming, read_bytes
from synaprior.io.models import read_model
from synaprior.io.summaries import read_pooled_table
from synaprior.io.tables import read_table

_ARC_HEADERS = (("from", "to"), ("parent", "child"), ("source", "target"))
_ARROW = r"\s*(<-+>|-+>|<-+|--|\u2192)\s*"


def fit_model(structure: Any, table: Any, *, name: str | None = None) -> GaussianNetwork:
    """Fit a linear-Gaussian network to a DataFrame or table file, which may have missing values.

    ``structure`` is equation text, a model string such as ``"[A][B|A]"``, lines of ``A -> B``,
    a list or table of ``(parent, child)`` arcs, a model or pgmpy graph, or a file with any of
    these. Values written in equation text stay fixed. ``name`` picks from an R workspace.
    """
    if isinstance(table, pd.DataFrame):
        return fit_structure(_structure(structure, name, set(map(str, table.columns))), table)
    if not is_path(table):
        raise InputError(f"table is a {type(table).__name__}; give a DataFrame or a file")
    cells = read_pooled_table(table, _structure(structure, name, ()))
    equations = _structure(structure, name, cells.columns)
    with naming(table):
        cells.index.find_each(equations, "variable")
        return fit_structure(equations, cells.frame(equations, blanks=True))


def _structure(given: Any, name: str | None, columns: Collection[str]) -> Structure:
    if (
        isinstance(given, str)
        and not os.path.exists(given)
        and re.search(rf"[~\[]|{_ARROW}", given)
    ):
        return _parse_text(given, "structure", columns)
    if is_path(given):
        with naming(given):
            return _read(given, name, columns)
    if isinstance(given, GaussianNetwork):
        nodes = given.to_nodes()
        return from_arcs([(p, child) for child in nodes for p in nodes[child].parents], nodes)
    if hasattr(given, "predecessors"):  # A pgmpy or NetworkX graph.
        return from_arcs(given.edges(), given.nodes())
    if isinstance(given, pd.DataFrame):
        return from_arcs(given.iloc[:, _arc_columns(given.columns)].to_numpy().tolist())
    if not isinstance(given, Collection):
        raise InputError(f"structure is a {type(given).__name__}; give text, a file or arcs")
    return from_arcs(given)


def _read(path: PathLike, name: str | None, columns: Collection[str]) -> Structure:
    data = read_bytes(path)
    if data.startswith(bnlearn.R_SIGNATURES):
        return bnlearn.parse_structure(data, name)
    if not data.startswith(ZIP):
        text = decode(data)
        if pgmpy_json.is_json(text):
            return pgmpy_json.parse_structure(text)
        if text.lstrip().startswith("<"):
            return _structure(read_model(path), None, ())
        if re.search(rf"[~\[]|{_ARROW}", text):
            return _parse_text(text, str(path), columns)
    arcs = read_table(path, [header for pair in _ARC_HEADERS for header in pair])
    parents, children = (arcs.labels(arcs.index.names[k]) for k in _arc_columns(arcs.columns))
    return from_arcs(zip(parents, children, strict=True))


def _arc_columns(header: Collection[Any]) -> list[int]:
    index = NameIndex(header, "the arcs")
    for pair in _ARC_HEADERS:
        if all(index.get(name) is not None for name in pair):
            return index.find_each(pair)
    raise InputError(
        "this is no structure; write equations (y ~ x), a model string ([x][y|x]), "
        "arrows (x -> y), or a table of arcs with the header from,to"
    )


def _parse_text(text: str, source: str, columns: Collection[str]) -> Structure:
    lines = [line.partition("#")[0].strip() for line in text.splitlines()]
    if any("~" in line for line in lines):
        return parse_equation_structure(text, source, columns)
    if any(re.search(_ARROW, line) for line in lines):
        return _parse_arrows(lines)
    return _parse_model_string(" ".join(lines))


def _parse_arrows(lines: list[str]) -> Structure:
    """Chains such as ``a -> b <- c``, and lone names."""
    nodes, arcs = [], []
    for number, line in enumerate(lines, 1):
        for chain in filter(str.strip, re.split("[;,]", line)):
            parts = [part.strip().strip("\"'`") for part in re.split(_ARROW, chain)]
            if not all(parts) or ("," in line and len(parts) == 1):
                raise InputError(f"line {number}: '{line}' is unclear; write each arc as a -> b")
            nodes += parts[::2]
            for (left, right), arrow in zip(pairwise(parts[::2]), parts[1::2], strict=True):
                arcs += [(left, right)] * (arrow[0] != "<" or arrow[-1] == ">")
                arcs += [(right, left)] * (arrow[0] == "<" or arrow == "--")
    return from_arcs(arcs, nodes)


def _parse_model_string(text: str) -> Structure:
    """bnlearn's ``[A][B|A][C|A:B]``, bare or as R prints it."""
    text = re.sub(r'^\s*\[1\] +(?=")', "", text).strip().strip("\"'\u201c\u201d")
    block = r"\[([^][|]+)(?:\|([^][|]+))?\]"
    if (stray := re.sub(block, "", text).strip()) or not text:
        raise InputError(f"'{stray[:40]}' does not belong in a model string; write [A][B|A][C|A:B]")
    parents: dict[str, list[str]] = {}
    for name, listed in re.findall(block, text):
        if name.strip() in parents:
            raise InputError(f"node '{name}' appears twice in the model string; keep one")
        parents[name.strip()] = [parent.strip() for parent in listed.split(":") if listed]
    arcs = [(parent, child) for child in parents for parent in parents[child]]
    for parent, child in arcs:
        if parent not in parents:
            remedy = suggestion(parent, list(parents))
            raise InputError(f"node '{child}': parent '{parent}' has no [ ] of its own; {remedy}")
    return from_arcs(arcs, parents)
