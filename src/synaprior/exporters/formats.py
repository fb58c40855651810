"""Choosing the export format from a file's name."""

from pathlib import Path
from typing import Any

from synaprior.compilers.circuit import Circuit
from synaprior.errors import InputError
from synaprior.io.files import PathLike, replacing
from synaprior.models.gaussian.evidence import Cases
from synaprior.support.extras import require


def export(thing: Any, path: PathLike, *, case: Cases = None) -> None:
    """Write a rate circuit or cascade estimator as ``.onnx``, or a spiking circuit as ``.nir``.

    An exported circuit takes any evidence and mask. ``case`` is a typical case, which sizes
    NIR's fixed coding ranges. A model with flat priors needs one, and the variables that it
    observes must then always be observed.
    """
    ending = Path(path).suffix.lower()
    if ending not in (".onnx", ".nir"):
        raise InputError(f"{path}: give the ending .onnx or .nir; for Nengo, call to_nengo")
    if not isinstance(thing, Circuit) and not (ending == ".onnx" and hasattr(thing, "network_")):
        raise InputError(
            f"a {type(thing).__name__} cannot be written as {ending}; give a compiled circuit, "
            "or for .onnx a fitted cascade estimator"
        )
    library = require(ending[1:], ending[1:])
    with replacing(path) as scratch:
        if ending == ".nir":
            from synaprior.exporters.nir_graph import spiking_graph

            library.write(scratch, spiking_graph(thing, case))
        else:
            from synaprior.exporters.onnx_cascade import cascade_model
            from synaprior.exporters.onnx_circuit import circuit_model

            model = (
                circuit_model(thing, case) if isinstance(thing, Circuit) else cascade_model(thing)
            )
            scratch.write_bytes(model.SerializeToString())
