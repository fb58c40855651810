"""``synaprior circuit``: Barber and Clark's circuits."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import synaprior as sp
from synaprior.cli import common
from synaprior.cli.common import FILE
from synaprior.errors import InputError, SynapriorWarning

if TYPE_CHECKING:
    import pandas as pd

_circuit_options = common.options(
    click.argument("model", type=FILE),
    click.option("--object", "name", help="Which network to take from an R workspace."),
    click.option("--neurons", type=int, help="Neurons in each population.  [default: 20]"),
    click.option(
        "--dynamics",
        type=click.Choice(["fast", "paper"]),
        help="'paper' is Barber and Clark's Eq. 13.  [default: fast]",
    ),
    common.seed_option,
)
_evidence_options = common.options(
    click.option("--evidence", type=FILE, help="A table with a row per case; blank = unobserved."),
    click.option("--given", multiple=True, metavar="NAME=VALUE", help="One observed value."),
)


@click.group()
def circuit() -> None:
    """Compile Gaussian Bayesian networks into neural circuits, and run them."""


@circuit.command()
@_circuit_options
@_evidence_options
@common.id_option
@common.format_option
@click.option("--tolerance", type=float, default=1e-5, show_default=True, help="In posterior sd.")
@click.option("--max-steps", type=int, default=5_000_000, show_default=True, help="Give up here.")
def infer(
    evidence: Path | None,
    given: tuple[str, ...],
    ids: tuple[str, ...],
    style: str,
    tolerance: float,
    max_steps: int,
    **building: Any,
) -> None:
    """Find posterior means with neurons. MODEL is pgmpy JSON, a bnlearn fit or equation text."""
    from synaprior.cli.answers import print_answers

    neurons = _build(**building)
    cases, labels = _read_cases(neurons.model, evidence, given, ids)
    result = sp.settle(neurons, cases, tolerance=tolerance, max_steps=max_steps)
    print_answers(neurons.model, cases, labels, result, style)


@circuit.command()
@_circuit_options
@_evidence_options
@click.option("--steps", type=int, help="Steps to run.  [default: until it settles]")
@click.option("--every", type=int, default=1, show_default=True, help="Steps between records.")
@click.option("--record", multiple=True, metavar="NAME", help="Record only these variables.")
@click.option("-o", "--output", type=FILE, help="Write the CSV here instead of printing it.")
@common.plot_option
def simulate(
    evidence: Path | None,
    given: tuple[str, ...],
    steps: int | None,
    every: int,
    record: tuple[str, ...],
    output: Path | None,
    plot: Path | None,
    **building: Any,
) -> None:
    """Write the time course of the decoded means as CSV."""
    neurons = _build(**building)
    cases, _ = _read_cases(neurons.model, evidence, given, ())
    course = sp.simulate(neurons, cases, steps=steps, every=every, record=record or None)
    common.emit(course.mean.reset_index(allow_duplicates=True), "csv", output)
    if plot:
        sp.plot.save(sp.plot.time_course(course), plot)


def _build(
    model: Path, name: str | None, neurons: int | None, dynamics: str | None, seed: int
) -> sp.Circuit:
    network = sp.read_model(model, name=name)
    return sp.compile_circuit(
        network, 20 if neurons is None else neurons, dynamics or "fast", rng=seed
    )


def _read_cases(
    model: sp.GaussianNetwork, evidence: Path | None, given: tuple[str, ...], ids: tuple[str, ...]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cases, and the identifier columns that go with them."""
    import pandas as pd

    from synaprior.io.files import naming
    from synaprior.io.tables import read_table

    if evidence is None:
        if ids:
            raise InputError("--id names a column of the evidence table; give --evidence too")
        values = common.numbers_by_name(given, "--given")
        model.index.find_each(values, "--given")
        return pd.DataFrame([values], index=[0]), pd.DataFrame(index=[0])
    if given:
        raise InputError("--evidence and --given cannot be combined; use one")
    table = read_table(evidence, [*model.names, *ids], blank_rows=True)
    labels = common.identifiers(table, ids)
    for column in labels.columns.intersection(model.columns):
        raise InputError(f"--id {column} is a variable of the model, and is in the output anyway")
    columns = [column for column in table.columns if column not in labels]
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
