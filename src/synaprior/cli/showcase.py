"""``synaprior reproduce`` and ``synaprior example``."""

import importlib
import textwrap
from pathlib import Path

import click

import synaprior as sp
from synaprior.cli.common import FOLDER, emit
from synaprior.errors import ComputationError
from synaprior.examples import EXAMPLES


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--check", is_flag=True, help="Exit with 1 if a documented result does not hold.")
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    default="reproduction",
    show_default=True,
    help="The folder for figures and tables.",
)
def reproduce(ids: tuple[str, ...], check: bool, output: Path) -> None:
    """Rerun the papers' figures and claims.

    IDs: bc-fig2, bc-table1, bc-examples, ks-fig4, ks-fig5, ks-fig6, ks-fig7.
    The default is all of them.
    """
    import pandas as pd

    from synaprior import papers

    findings, failed = papers.reproduce(ids, output), []
    for key, finding in findings.items():
        click.echo(f"[{key}] {finding.title}")
        if not key.startswith("ks-"):
            emit(finding.table, "table")
        for claim, held in finding.checks.items():
            click.echo(f"  {'holds' if held else 'FAILS'}: {claim}")
            failed += [] if held else [f"{key}: {claim}"]
        click.echo(textwrap.fill(finding.note, 96) + "\n")
    if tables := [finding.table for key, finding in findings.items() if key.startswith("ks-")]:
        click.echo("Kharratzadeh and Shultz over 50 networks. The printed text has lost its zeros.")
        emit(pd.concat(tables), "table")
        emit(pd.concat(tables), output=output / "ks-summary.csv")
    click.echo(f"Figures and tables are in {output}", err=True)
    if check and failed:
        raise ComputationError("these claims failed: " + "; ".join(failed))


@click.command(
    epilog="\b\n" + "\n".join(f"{name:13} {about}" for name, (_, about) in EXAMPLES.items())
)
@click.argument("name", type=click.Choice(list(EXAMPLES)), metavar="NAME")
@click.option("-o", "--output", type=FOLDER, help="Also write its figure to this folder.")
def example(name: str, output: Path | None) -> None:
    """Run a bundled example."""
    ax = importlib.import_module(f"synaprior.examples.{EXAMPLES[name][0]}").run(name)
    if output is not None:
        sp.plot.save(ax, output / f"{name}.png")
