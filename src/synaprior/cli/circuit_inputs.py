"""The options that build a circuit and put a question to it."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import synaprior as sp
from synaprior.cli import common
from synaprior.cli.common import FILE
from synaprior.errors import InputError, SynapriorWarning

if TYPE_CHECKING:
    import pandas as pd

_COMPILING = ("n_neurons", "dynamics", "noise", "activation")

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
    click.option("--evidence-sd", multiple=True, metavar="NAME=SD", help="Measurement noise."),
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
    evidence_sd: tuple[str, ...],
    missing: tuple[str, ...],
    ids: tuple[str, ...] = (),
) -> Question:
    import pandas as pd

    conditions = {
        "do": values_for(model, do, "--do"),
        "evidence_sd": values_for(model, evidence_sd, "--evidence-sd"),
    }
    if evidence is not None:
        if given:
            raise InputError("--evidence and --given cannot be combined; use one")
        return Question(*_read_cases(model, evidence, ids, missing), conditions)
    if ids:
        raise InputError("--id names a column of the evidence table; give --evidence too")
    if missing:
        raise InputError("--missing names a code in the evidence table; give --evidence too")
    cases = pd.DataFrame([values_for(model, given, "--given") or {}], index=[0])
    return Question(cases, pd.DataFrame(index=[0]), conditions)


def values_for(
    model: sp.GaussianNetwork, pairs: tuple[str, ...], flag: str
) -> dict[str, float] | None:
    values = common.numbers_by_name(pairs, flag)
    model.index.find_each(values, flag)
    return values or None


def _read_cases(
    model: sp.GaussianNetwork, evidence: Path, ids: tuple[str, ...], missing: tuple[str, ...]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    from synaprior.io.files import naming
    from synaprior.io.tables import read_table

    table = read_table(evidence, model.names, labels=ids, blank_rows=True, missing=missing)
    labels = common.identifiers(table, ids)
    if len(both := labels.columns.intersection(model.columns)):
        raise InputError(f"--id {both[0]} is a variable of the model, and is in the output anyway")
    columns = [table.find(column) for column in table.columns if column not in labels]
    with naming(evidence):
        try:
            model.index.find_each(columns)
        except InputError as error:
            raise InputError(f"{error} (an identifier column needs --id)") from None
    cases = table.frame(columns, blanks=True)
    if len(cases) > 1 and cases.iloc[-1].isna().all():
        message = f"{evidence}: line {table.lines[-1]} observes nothing, so its answer is the prior"
        warnings.warn(message, SynapriorWarning, stacklevel=1)
    return cases, labels
