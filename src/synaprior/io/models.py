"""Reading a model in any supported format. The content decides which, since extensions lie."""

from synaprior.gaussian.network import GaussianNetwork
from synaprior.io.bnlearn import R_SIGNATURES, parse_fit
from synaprior.io.equations import parse_equations
from synaprior.io.files import PathLike, decode, naming, read_bytes
from synaprior.io.pgmpy_json import parse_json


def read_model(path: PathLike, *, name: str | None = None) -> GaussianNetwork:
    """Read pgmpy JSON, a bnlearn fit or equation text.

    ``name`` picks one of several networks in an R workspace.
    """
    data = read_bytes(path)
    with naming(path):
        if data.startswith(R_SIGNATURES):
            return parse_fit(data, name)
        text = decode(data)
        if text.lstrip().startswith("{") or ('"cpds"' in text and "~" not in text):
            return parse_json(text)
        return parse_equations(text, str(path))
