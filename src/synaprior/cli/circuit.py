"""``synaprior circuit``: Barber and Clark's circuits."""

import warnings
from pathlib import Path
from typing import Any

import click

import synaprior as sp
from synaprior.cli import common
from synaprior.cli.circuit_inputs import (
    build_circuit,
    circuit_options,
    given_option,
    question_options,
    read_question,
    values_for,
)
from synaprior.cli.common import FILE
from synaprior.errors import SynapriorWarning


@click.group()
def circuit() -> None:
    """Compile Gaussian Bayesian networks into neural circuits, and run them.

    MODEL is pgmpy JSON, a bnlearn fit, GeNIe's .xdsl, equation text or a saved circuit.
    """


@circuit.command()
@circuit_options
@question_options
@click.option("--sd", is_flag=True, help="Also read the posterior sd from the circuit.")
@click.option("--duration", type=float, help="Seconds, for a spiking or noisy one.  [default: 5]")
@click.option("--tolerance", type=float, help="In posterior sd.  [default: 1e-5; if noisy, 0.1]")
@click.option("--max-steps", type=int, help="Give up here.  [default: 5000000]")
@click.option(
    "--on-failure",
    type=click.Choice(["raise", "flag"]),
    default="raise",
    show_default=True,
    help="'flag' prints an answer that did not settle, with a warning.",
)
@common.id_option
@common.format_option
@common.report_option
def infer(
    evidence: Path | None,
    given: tuple[str, ...],
    do: tuple[str, ...],
    evidence_sd: tuple[str | Path, ...],
    missing: tuple[str, ...],
    ids: tuple[str, ...],
    style: str,
    report: Path | None,
    **building: Any,
) -> None:
    """Find posterior means with neurons, and print them beside the exact ones."""
    from synaprior.cli.answers import print_answers

    keys = ("sd", "duration", "tolerance", "max_steps", "on_failure")
    running = {key: building.pop(key) for key in keys}
    neurons = build_circuit(**building)
    question = read_question(neurons.model, evidence, given, do, evidence_sd, missing, ids)
    result = sp.settle(neurons, question.cases, **question.conditions, **running)
    if unsettled := (result.status != "settled").sum():
        message = f"{unsettled} of {len(result.status)} cases did not settle on the exact answer"
        warnings.warn(message, SynapriorWarning, stacklevel=1)
    print_answers(neurons.model, question, result, style)
    if report:
        from synaprior.cli.reporting import write_report
        from synaprior.report.circuits import circuit_page

        write_report(circuit_page(neurons, result, *question), report)


@circuit.command()
@circuit_options
@question_options
@click.option("--steps", type=int, help="Steps for each row.  [default: until it settles]")
@click.option("--every", type=int, default=1, show_default=True, help="Steps between records.")
@click.option("--record", multiple=True, metavar="NAME", help="Record only these variables.")
@click.option("-o", "--output", type=FILE, help="Write the CSV here instead of printing it.")
@common.plot_option
@click.option("--raster", type=FILE, help="Draw the recorded neurons' spikes or rates here.")
def simulate(
    evidence: Path | None,
    given: tuple[str, ...],
    do: tuple[str, ...],
    evidence_sd: tuple[str | Path, ...],
    missing: tuple[str, ...],
    steps: int | None,
    every: int,
    record: tuple[str, ...],
    output: Path | None,
    plot: Path | None,
    raster: Path | None,
    **building: Any,
) -> None:
    """Write the decoded means over time as CSV. Rows of evidence are shown in turn."""
    neurons = build_circuit(**building)
    cases, _, conditions = read_question(neurons.model, evidence, given, do, evidence_sd, missing)
    recording: dict[str, Any] = {"every": every, "record": record or None, "rates": bool(raster)}
    course = sp.simulate(neurons, cases, steps=steps, **recording, **conditions)
    common.emit(course.mean.reset_index(allow_duplicates=True), "csv", output)
    if plot:
        sp.plot.save(sp.plot.time_course(course), plot)
    if raster:
        sp.plot.save(sp.plot.raster(course), raster)


@circuit.command()
@click.argument("structure", type=FILE)
@click.argument("table", type=FILE)
@common.object_option
@common.missing_option
@click.option("--discrete", is_flag=True, default=None, help="Take numbers as states too.")
@click.option("--pseudo-count", type=float, help="Add this to each cell of each table.")
@click.option("--iss", type=float, help="Share this among a table's cells, as bnlearn does.")
@click.option("-o", "--output", type=FILE, help="Write it here: .bif, pgmpy's .json, or text.")
def fit(structure: Path, table: Path, output: Path | None, **options: Any) -> None:
    """Fit a model to TABLE, and print it as equation text or, if it is discrete, as BIF.

    STRUCTURE is a file of equation text, dagitty or DOT text, a bnlearn model string or network,
    a list of arcs, or an adjacency matrix.
    """
    from synaprior.io.bif_writer import to_bif
    from synaprior.io.equation_writer import to_equations

    model = sp.fit_model(structure, table, **options)
    if output:
        sp.write_model(model, output)
    else:
        text = to_bif(model) if isinstance(model, sp.DiscreteNetwork) else to_equations(model)
        click.echo(text, nl=False)


@circuit.command(name="compile")
@circuit_options
@click.option("-o", "--output", type=FILE, required=True, help="Save the circuit here.")
def compile_(output: Path, **building: Any) -> None:
    """Save a circuit, with any damage, for the other commands to take as MODEL."""
    neurons = build_circuit(**building)
    sp.save(neurons, output)
    click.echo(f"Saved {neurons!r} in {output}", err=True)


@circuit.command()
@circuit_options
@given_option
@click.option("-o", "--output", type=FILE, required=True, help="An .onnx or .nir file.")
def export(given: tuple[str, ...], output: Path, **building: Any) -> None:
    """Write a rate circuit as ONNX, or a spiking one as NIR.

    The file takes any evidence. --given is a typical case, needed only for flat priors.
    """
    neurons = build_circuit(**building)
    sp.export(neurons, output, case=values_for(neurons.model, given, "--given"))
