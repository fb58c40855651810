"""Exporting. A circuit's code gives what a target needs, and a translator writes that.

Each translator imports its optional library, and so is itself imported only when it is needed.
"""

import sys
from pathlib import Path
from typing import Any

from synaprior.codes.circuit import Circuit
from synaprior.codes.code import code_of
from synaprior.codes.exporting import NengoProgram, Options
from synaprior.errors import InputError
from synaprior.io.files import PathLike, replacing
from synaprior.models.cases import Cases
from synaprior.support.checks import check_number
from synaprior.support.extras import require


def export(
    thing: Any, path: PathLike, *, case: Cases = None, stream: bool = False, dt: float | None = None
) -> None:
    """Write a rate circuit or cascade estimator as ``.onnx``, or a spiking circuit as ``.nir``.

    An exported circuit takes any evidence and mask. ``case`` is a typical case or a table of
    them, which sizes NIR's fixed coding ranges. A model with flat priors needs one, and the
    variables that every row observes must then always be observed. A discrete circuit goes only
    to ``.onnx``, and needs no case.

    With ``stream``, a linear-Gaussian circuit's ONNX file takes and returns its state. A NIR
    graph always streams. ``dt`` is the seconds in a step of NIR's simulator: 0.001 by default,
    and 0.0001 for snnTorch.

    A linear-Gaussian or discrete circuit with ``lag()`` goes only to ``.onnx``. Its file always
    takes and returns its state, and needs no case.

    So does a continuous model in the population code. Without ``lag()``, a ``case`` names any pools
    whose numbers will always be given.

    A cortical circuit goes only to ``.py``, a script for Brian2 that takes its cases when run.
    """
    if (ending := Path(path).suffix.lower()) not in _WRITERS:
        known = " or ".join(_WRITERS)
        raise InputError(f"{path}: give the ending {known}; for Nengo, call to_nengo")
    if not (isinstance(thing, Circuit) or (ending == ".onnx" and hasattr(thing, "network_"))):
        raise InputError(
            f"a {type(thing).__name__} cannot be written as {ending}; give a compiled circuit, "
            "or for .onnx a fitted cascade estimator"
        )
    if dt is not None:
        check_number("dt", dt, 1e-6, 1.0)
    _WRITERS[ending](thing, Options(case, stream, dt), Path(path))


def to_nengo(
    circuit: Circuit, case: Cases = None, *, stream: bool = False, duration: float | None = None
) -> Any:
    """A ``nengo.Network`` with one case clamped. Simulate it at Nengo's default step of 1 ms.

    Its ``output`` node gives the means in the model's order, and ``probe`` records them,
    smoothed if the neurons spike. They are ready after ``duration`` seconds. ``ensemble`` holds
    every neuron, population by population.

    A nonlinear circuit gives the mode, and its neurons are in ``ensembles``, in firing order.

    With ``stream``, a linear-Gaussian circuit has no case clamped. Connect your own nodes to its
    ports ``values`` and ``mask`` (1 where observed). Its ``limits`` say what values it can hold,
    and ``case`` is then a typical case or a table of them, which widens those.

    A cortical circuit always has those ports, and also ``evidence_sd`` and ``intervened``. A
    ``case``, or each row of a table in turn, drives them for ``duration`` seconds, by default 10.
    ``network.means(simulator)`` reads the answer to each, as ``settle`` or ``track`` would, and
    takes ``on_failure`` as they do.
    """
    require("nengo", "nengo")
    from synaprior.exporters.nengo_cortical import cortical_network
    from synaprior.exporters.nengo_program import program_network

    given = code_of(circuit).exported(circuit, "Nengo", Options(case, stream, duration=duration))
    if isinstance(given, NengoProgram):
        return program_network(circuit, given)
    # Leaky, noisy pools are not translated step by step: they become Nengo's own cells and noise.
    return cortical_network(*given)


def _write_onnx(thing: Any, options: Options, path: Path) -> None:
    if options.dt is not None:
        raise InputError(f"{path}: dt is for .nir, and ONNX counts steps; leave it out")
    require("onnx", "onnx")
    from synaprior.exporters.onnx_cascade import cascade_model
    from synaprior.exporters.onnx_program import onnx_model

    if isinstance(thing, Circuit):
        model = onnx_model(code_of(thing).exported(thing, "ONNX", options))
    else:
        options.refuse("stream")
        model = cascade_model(thing)
    with replacing(path) as scratch:
        scratch.write_bytes(model.SerializeToString())


def _write_nir(circuit: Circuit, options: Options, path: Path) -> None:
    loop, nir = code_of(circuit).exported(circuit, "NIR", options), require("nir", "nir")
    from synaprior.exporters.nir_graph import spiking_graph

    with replacing(path) as scratch:
        nir.write(scratch, spiking_graph(loop))


def _write_brian2(circuit: Circuit, options: Options, path: Path) -> None:
    from synaprior.exporters.brian2_script import brian2_script

    if "Brian2" not in (code := code_of(circuit)).exports.targets:
        raise InputError(
            f"{path}: a Brian2 script is for a cortical circuit; compile with dynamics 'cortical', "
            "or give the ending .onnx or .nir"
        )
    if path.stem in ("brian2", "numpy", *sys.stdlib_module_names):
        raise InputError(f"{path}: this name would hide a module from the script; choose another")
    script = brian2_script(code.exported(circuit, "Brian2", options))
    with replacing(path) as scratch:
        scratch.write_text(script, encoding="utf-8")


_WRITERS = {".onnx": _write_onnx, ".nir": _write_nir, ".py": _write_brian2}
