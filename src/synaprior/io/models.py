"""Reading a model in any supported format, and writing one."""

from typing import Any

from synaprior.compilers.circuit import Circuit
from synaprior.io.files import PathLike, is_path, naming, read_bytes, write_text
from synaprior.io.formats import Source, format_of, writer_for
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
    source = Source(path, read_bytes(path), name)
    with naming(path):
        return format_of(source).read(source)


def write_model(model: Any, path: PathLike) -> None:
    """Write pgmpy JSON if the path ends in ``.json``, and equation text otherwise."""
    network = as_network(model)
    write_text(path, writer_for(path)(network))
