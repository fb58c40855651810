"""Reading a model in any supported format, and writing one. Content decides, as extensions lie."""

from pathlib import Path
from typing import Any

from synaprior.compilers.circuit import Circuit
from synaprior.errors import InputError
from synaprior.io.bnlearn import R_SIGNATURES, parse_fit
from synaprior.io.dot import is_graph
from synaprior.io.equation_writer import to_equations
from synaprior.io.equations import parse_equations
from synaprior.io.files import ZIP, PathLike, decode, is_path, naming, read_bytes, write_text
from synaprior.io.pasted import unwrap
from synaprior.io.pgmpy_json import is_json, parse_json, to_json
from synaprior.models.gaussian.network import GaussianNetwork
from synaprior.models.gaussian.pgmpy_objects import as_network


def read_model(path: Any, *, name: str | None = None) -> GaussianNetwork:
    """Read pgmpy JSON, a bnlearn fit, GeNIe's ``.xdsl`` or equation text, or take a pgmpy model.

    ``name`` picks one of several networks in an R workspace.
    """
    if not is_path(path):
        return as_network(path)
    found = read_model_or_circuit(path, name)
    return found.model if isinstance(found, Circuit) else found


def read_model_or_circuit(path: PathLike, name: str | None) -> GaussianNetwork | Circuit:
    data = read_bytes(path)
    with naming(path):
        if data.startswith(R_SIGNATURES):
            return parse_fit(data, name)
        if data.startswith(ZIP):
            from synaprior.io.archives.container import load_as

            return load_as(path, "Circuit", "GaussianNetwork")
        text = decode(data)
        if is_json(text):
            return parse_json(text)
        if text.lstrip().startswith("<"):
            from synaprior.io.xdsl import parse_xdsl

            return parse_xdsl(text)
        text = text if is_graph(text) else unwrap(text, str(path))
        if is_graph(text) or text.lstrip().startswith("["):
            kind = "dagitty or DOT text" if is_graph(text) else "a model string"
            raise InputError(f"{kind} has no parameters; fit it with 'synaprior circuit fit'")
        return parse_equations(text, str(path))


def write_model(model: Any, path: PathLike) -> None:
    """Write pgmpy JSON if the path ends in ``.json``, and equation text otherwise."""
    network, ending = as_network(model), Path(path).suffix.lower()
    if ending in (".rds", ".rda", ".rdata", ".xdsl", ".npz", ".csv", ".xlsx"):
        raise InputError(f"{path}: a model is not written as {ending}; use .json or .txt")
    write_text(path, to_json(network) if ending == ".json" else to_equations(network))
