"""The options that build a circuit and put a question to it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import synaprior as sp
from synaprior.cli import common
from synaprior.cli.common import FILE
from synaprior.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_COMPILING = ("n_neurons", "dynamics", "noise", "activation")


def _pairs_and_files(_: Any, __: Any, values: tuple[str, ...]) -> tuple[str | Path, ...]:
    """A file's name may hold an equals sign, so whatever exists is a file."""
    if unknown := [value for value in values if "=" not in value and not os.path.exists(value)]:
        raise InputError(
            f"--evidence-sd {unknown[0]}: write it as NAME=VALUE, or name a table that exists"
        )
    return tuple(Path(value) if os.path.exists(value) else value for value in values)


circuit_options = common.options(
    click.argument("model", type=FILE),
    common.object_option,
    click.option("--neurons", "n_neurons", type=int, help="In each population.  [default: 20]"),
    click.option(
        "--dynamics",
        type=click.Choice(["fast", "paper", "spiking"]),
        help="'paper' is Barber and Clark's Eq. 13.  [default: fast]",
    ),
    click.option("--noise", type=float, metavar="SD", help="Build it to bear this rate noise."),
    click.option(
        "--activation",
        type=click.Choice(["logistic", "tanh", "relu", "softplus"]),
        help="[default: logistic]",
    ),
    click.option("--lesion", type=float, metavar="SHARE", help="Damage: silence neurons."),
    click.option("--rate-noise", type=float, metavar="SD", help="Damage: noise on every rate."),
    click.option("--weight-noise", type=float, metavar="SD", help="Damage: relative, on weights."),
    click.option("--bits", type=int, help="Damage: round the weights to this many bits."),
    click.option("--prior-decay", type=float, metavar="SHARE", help="Damage: weaken root priors."),
    common.seed_option,
)
given_option = click.option(
    "--given", multiple=True, metavar="NAME=VALUE", help="One observed value."
)
question_options = common.options(
    click.option("--evidence", type=FILE, help="A table with a row per case; blank = unobserved."),
    given_option,
    click.option("--do", multiple=True, metavar="NAME=VALUE", help="Set by intervention."),
    click.option(
        "--evidence-sd",
        multiple=True,
        metavar="NAME=SD|FILE",
        callback=_pairs_and_files,
        help="Measurement noise, or a table of it with a row per case; blank = exact.",
    ),
    common.missing_option,
)


class Question(NamedTuple):
    """Cases, the identifier columns that go with them, and ``do`` and ``evidence_sd``."""

    cases: pd.DataFrame
    labels: pd.DataFrame
    conditions: dict[str, Any]


def build_circuit(model: Path, name: str | None, seed: int, **settings: Any) -> sp.Circuit:
    """Compile MODEL, or load it if it is a saved circuit, then apply any damage."""
    from synaprior.inference.damage import damaged
    from synaprior.io.models import read_model_or_circuit

    compiling = {key: value for key in _COMPILING if (value := settings.pop(key)) is not None}
    circuit = read_model_or_circuit(model, name)
    if not isinstance(circuit, sp.Circuit):
        circuit = sp.compile_circuit(circuit, **compiling, rng=seed)
    elif compiling:
        raise InputError(
            f"{model}: it is already compiled; drop --neurons, --dynamics, --noise and "
            "--activation, or give the model itself"
        )
    return damaged(circuit, settings, seed)


def read_question(
    model: sp.GaussianNetwork,
    evidence: Path | None,
    given: tuple[str, ...],
    do: tuple[str, ...],
    evidence_sd: tuple[str | Path, ...],
    missing: tuple[str, ...],
    ids: tuple[str, ...] = (),
) -> Question:
    import pandas as pd

    from synaprior.cli.circuit_tables import read_cases, read_sd

    files = [value for value in evidence_sd if isinstance(value, Path)]
    pairs = tuple(value for value in evidence_sd if isinstance(value, str))
    forced, sd = values_for(model, do, "--do"), values_for(model, pairs, "--evidence-sd")
    if len(files) > 1:
        raise InputError(f"--evidence-sd {files[1]}: this is a second table; join them into one")
    if evidence is not None:
        if given:
            raise InputError("--evidence and --given cannot be combined; use one")
        cases, labels = read_cases(model, evidence, ids, missing)
    elif ids:
        raise InputError("--id names a column of the evidence table; give --evidence too")
    elif missing and not files:
        raise InputError("--missing names a code in the evidence table; give --evidence too")
    else:
        cases = pd.DataFrame([values_for(model, given, "--given") or {}], index=[0])
        labels = pd.DataFrame(index=[0])
    if not files:
        return Question(cases, labels, {"do": forced, "evidence_sd": sd})

    table = read_sd(model, files[0], labels, missing, sd or {})
    if len(cases) == 1:  # A lone case is asked once for each row of noise.
        cases, labels = (f.loc[[0] * len(table)].reset_index(drop=True) for f in (cases, labels))
    return Question(cases, labels, {"do": forced, "evidence_sd": table})


def values_for(
    model: sp.GaussianNetwork, pairs: tuple[str, ...], flag: str
) -> dict[str, float] | None:
    values = common.numbers_by_name(pairs, flag)
    model.index.find_each(values, flag)
    return values or None
