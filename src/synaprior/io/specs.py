"""TOML files, checked against a schema."""

import tomllib
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, StrictInt, ValidationError

from synaprior.errors import InputError
from synaprior.io.files import PathLike, decode, naming, read_bytes

Schema = TypeVar("Schema", bound=BaseModel)


class SweepSpec(BaseModel):
    model_config = ConfigDict(extra="forbid")
    experiment: str
    seeds: StrictInt | list[StrictInt] = 1
    missing: Any = ()
    settings: dict[str, Any] = {}
    grid: dict[str, Any] = {}


def read_toml(path: PathLike, schema: type[Schema]) -> Schema:
    data = read_bytes(path)
    with naming(path):
        try:
            text = decode(data).replace("\u00a0", " ")  # As pasted from a web page or Word.
            return schema.model_validate(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f"not valid TOML: {error}; write decimals with a point, and put text and "
                'percentages in straight quotes, as in "15%"'
            ) from None
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg'].lower()}" for e in error.errors()]
            raise InputError("; ".join(faults[:5])) from None
