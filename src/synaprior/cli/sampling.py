"""``synaprior circuit sample``."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import synaprior as sp
from synaprior.cli import common
from synaprior.cli.circuit_inputs import circuit_and_question, circuit_options, question_options
from synaprior.errors import SynapriorWarning

if TYPE_CHECKING:
    import pandas as pd

    from synaprior.inference.draws import Draws

_SAMPLING = ("n_draws", "sampler", "n_chains", "warm_up", "thin", "on_failure")


@click.command()
@circuit_options
@question_options
@click.option("--draws", "n_draws", default=4000, show_default=True, help="Over all chains.")
@click.option("--sampler", metavar="NAME", help="perturb or langevin; if discrete, tree or gibbs.")
@click.option("--chains", "n_chains", type=int, help="[default: several; with --start, 1]")
@click.option("--start", multiple=True, metavar="NAME=VALUE", help="Begin each chain here.")
@click.option("--warm-up", type=int, help="Steps before the first draw.")
@click.option("--thin", type=int, help="Steps from one draw to the next.")
@click.option("--sampling-noise", default=1.0, metavar="SCALE", help="1 gives the posterior.")
@click.option(
    "--on-failure",
    type=click.Choice(["raise", "flag"]),
    default="raise",
    show_default=True,
    help="'flag' prints draws that did not settle, with a warning.",
)
@common.id_option
@common.format_option
@click.option("-o", "--output", type=common.FILE, help="Write every draw here as CSV.")
def sample(
    start: tuple[str, ...], sampling_noise: float, style: str, output: Path | None, **options: Any
) -> None:
    """Draw from the posterior with noisy neurons, and print a summary of the draws."""
    import pandas as pd

    sampling = {key: options.pop(key) for key in _SAMPLING}
    neurons, question = circuit_and_question(**options)
    sampling |= {"start": _start(neurons.model, start), "noise": sampling_noise}
    sampling |= {"keep": output is not None, "rng": options["seed"]}
    draws = sp.sample(neurons, question.cases, **question.conditions, **sampling)
    if len(reasons := draws.reason[draws.status != "settled"]):
        message = f"{len(reasons)} of {len(draws.status)} cases did not settle: {reasons.iloc[0]}"
        warnings.warn(message, SynapriorWarning, stacklevel=1)

    def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
        """Each row follows its case's identifiers, or its number."""
        labels = question.labels
        if not len(labels.columns):
            labels = pd.DataFrame({"row": range(1, len(tables) + 1)})
        repeated = labels.iloc[[k for k, table in enumerate(tables) for _ in range(len(table))]]
        body = pd.concat(tables or [pd.DataFrame()], ignore_index=True)
        return pd.concat([repeated.reset_index(drop=True), body], axis=1)

    rows = range(len(draws.status))
    if output:
        tables = [draws.table(row).reset_index(allow_duplicates=True) for row in rows]
        common.emit(stacked(tables), "csv", output)
    if style != "table":
        tables = [_estimates(draws, row).assign(status=draws.status.iloc[row]) for row in rows]
        return common.emit(stacked(tables), style)
    for row in rows:
        title = ", ".join(map(str, question.labels.iloc[row])) or f"row {row + 1}"
        click.echo("\n" * (row > 0) + f"{title}: {draws.summary(row)}")
        common.emit(_estimates(draws, row), style)


def _start(model: Any, pairs: tuple[str, ...]) -> dict[str, Any] | None:
    from synaprior.inference.chains import states_of

    states, texts = states_of(model), common.assignments(pairs, "--start")
    return {
        name: text if states[i] else common.number(text, f"--start {name}")
        for i, (name, text) in zip(
            model.index.find_each(texts, "--start"), texts.items(), strict=True
        )
    } or None


def _estimates(draws: Draws, row: int) -> pd.DataFrame:
    """A line for each mean, and for each state's probability."""
    import pandas as pd

    parts, errors = [], draws.mcse
    if draws.mean is not None:
        columns = {"mean": draws.mean, "sd": draws.sd, "mcse": errors.mean}
        part = pd.DataFrame({key: table.iloc[row] for key, table in columns.items()})
        parts.append(part.reset_index(names="variable"))
    if draws.probabilities is not None:
        columns = {"probability": draws.probabilities, "mcse": errors.probabilities}
        part = pd.DataFrame({key: table.iloc[row] for key, table in columns.items()})
        parts.append(part.reset_index(names=["variable", "state"]))
    table = pd.concat(parts, ignore_index=True)
    table["r_hat"] = table["variable"].map(draws.r_hat.iloc[row])
    table["ess"] = table["variable"].map(draws.ess.iloc[row]).round()
    return table.filter(["variable", "state", "probability", "mean", "sd", "mcse", "r_hat", "ess"])
