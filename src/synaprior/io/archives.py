"""Saving and loading: an ``.npz`` of plain arrays with a versioned JSON header. No pickles."""

import dataclasses
import importlib
import io
import json
import math
import zipfile
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import synaprior
from synaprior._checks import Array, frozen
from synaprior.errors import InputError
from synaprior.io.files import PathLike, check_size, naming, read_bytes, replacing

FORMAT_VERSION = 1

# The only classes that an archive can name. The keys and the classes' fields are the format.
_CLASSES = {
    "GaussianNetwork": "gaussian.network",
    "Population": "circuit.population",
    "Circuit": "circuit.circuit",
    "Tissue": "circuit.circuit",
    "CascadeNetwork": "sdcc.network",
    "SDCCRegressor": "sdcc.estimators",
    "SDCCClassifier": "sdcc.estimators",
    "Observer": "observer.system",
    "Column": "observer.observations",
    "PlainModule": "observer.modules",
    "CurveModule": "observer.modules",
    "CategoryModule": "observer.modules",
    "ColumnsModule": "observer.modules",
    "FrequencyModule": "observer.matching",
    "EventModule": "observer.matching",
    "JudgementFit": "judgements.fitting",
    "JudgementModules": "judgements.neural",
    "Receptors": "observer.matching",
}


def save(thing: object, path: PathLike) -> None:
    """Write a model, circuit, cascade estimator, observer or judgement fit to ``path``."""
    if type(thing).__name__ not in _CLASSES:
        raise InputError(f"a {type(thing).__name__} cannot be saved; see the list in save's help")
    arrays: dict[str, Any] = {}
    header = {
        "format": "synaprior",
        "version": FORMAT_VERSION,
        "written_by": synaprior.__version__,
        "content": _encode(thing, arrays),
    }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as scratch, open(scratch, "wb") as file:
        np.savez_compressed(file, **arrays)


def load(path: PathLike) -> Any:
    """Read what ``save`` wrote."""
    data = read_bytes(path)
    with naming(path):
        try:
            arrays = _arrays(data)
            header = json.loads(arrays["header"].tobytes())
            if header["format"] != "synaprior":
                raise KeyError("format")
            if header["version"] != FORMAT_VERSION:
                raise InputError(
                    f"it has format version {header['version']}, and this release reads version "
                    f"{FORMAT_VERSION}; upgrade synaprior"
                )
            return _decode(header["content"], arrays)
        except InputError:
            raise
        except Exception as error:  # Damage shows up in the zip, NumPy, JSON or our own layer.
            raise InputError(
                f"not a synaprior archive, or one that is damaged or cut short ({error!r}); "
                "save it again"
            ) from None


def load_as(path: PathLike, *kinds: str) -> Any:
    """Load an archive that must hold one of these classes."""
    thing = load(path)
    if type(thing).__name__ not in kinds:
        raise InputError(f"{path}: it holds a {type(thing).__name__}; give a {' or '.join(kinds)}")
    return thing


def _arrays(data: bytes) -> dict[str, Array]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_size(sum(member.file_size for member in archive.infolist()), "once decompressed")
    arrays = {}
    for name in archive.namelist():
        stream = io.BytesIO(archive.read(name))
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        check_size(math.prod(shape) * dtype.itemsize, name)
        stream.seek(0)
        arrays[name.removesuffix(".npy")] = np.load(stream, allow_pickle=False)
    return arrays


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    def each(items: Any) -> dict[str, Any]:
        return {key: _encode(item, arrays) for key, item in items}

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": _encode(list(value.items()), arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return {"objects": _encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray):
        arrays[f"a{len(arrays)}"] = value
        return {"array": f"a{len(arrays) - 1}"}
    if isinstance(value, sparse.csr_array):
        return {"csr": _encode((value.data, value.indices, value.indptr, value.shape), arrays)}
    if isinstance(value, pd.DataFrame):
        columns = {name: column.to_numpy() for name, column in value.items()}
        return {"table": _encode((columns, value.index.to_numpy()), arrays)}
    kind = type(value).__name__
    if kind not in _CLASSES:
        raise InputError(f"a {kind} cannot be saved, since archives hold no code or live objects")
    if dataclasses.is_dataclass(value):
        fields = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {"class": kind, "fields": each(fields)}
    fitted = [(name, item) for name, item in vars(value).items() if name.endswith("_")]
    if not fitted:
        raise InputError(f"this {kind} is not fitted yet; call fit before save")
    parameters = value.get_params()
    if isinstance(value.random_state, np.random.RandomState | np.random.Generator):
        parameters["random_state"] = None  # Only later growth would draw on it.
    return {"class": kind, "fields": each(parameters.items()), "fitted": each(fitted)}


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return frozen(arrays[value["array"]], arrays[value["array"]].dtype)
    if "dict" in value:
        return dict(_decode(value["dict"], arrays))
    if "objects" in value:
        return np.array(_decode(value["objects"], arrays), dtype=object)
    if "csr" in value:
        *parts, shape = _decode(value["csr"], arrays)
        matrix = sparse.csr_array(tuple(parts), shape=shape, copy=True)
        matrix.check_format(full_check=True)
        return matrix
    if "table" in value:
        return pd.DataFrame(*_decode(value["table"], arrays))
    kind = value["class"]
    cls = getattr(importlib.import_module(f"synaprior.{_CLASSES[kind]}"), kind)
    thing = cls(**{key: _decode(item, arrays) for key, item in value["fields"].items()})
    if dataclasses.is_dataclass(thing):
        expected = {field.name for field in dataclasses.fields(thing)}
    else:
        expected = set(thing.get_params())
        vars(thing).update({key: _decode(item, arrays) for key, item in value["fitted"].items()})
        thing._check_fitted_state()
    for key in expected - value["fields"].keys():
        raise KeyError(key)
    return thing
