"""Printing a circuit's answers."""

import click
import pandas as pd

from synaprior.circuit.comparison import beside_exact
from synaprior.circuit.settling import Settled
from synaprior.cli.common import emit, emit_json
from synaprior.gaussian.network import GaussianNetwork


def print_answers(
    model: GaussianNetwork, cases: pd.DataFrame, labels: pd.DataFrame, result: Settled, style: str
) -> None:
    if style == "csv":
        emit(pd.concat([labels, result.mean], axis=1))
    elif style == "json":
        emit_json([_record(labels, result, row) for row in range(len(cases))])
    else:
        for row, table in enumerate(beside_exact(model, cases, result)):
            named = "".join(f", {name} = {value}" for name, value in labels.iloc[row].items())
            click.echo("\n" * (row > 0) + f"Case {row + 1}{named}: {result.summary(row)}")
            emit(table, "table")


def _record(labels: pd.DataFrame, result: Settled, row: int) -> dict[str, object]:
    return {
        "id": labels.iloc[row].to_dict(),
        "status": result.status.iloc[row],
        "steps": int(result.steps.iloc[row]),
        "error": float(result.error.iloc[row]),
        "mean": result.mean.iloc[row].to_dict(),
    }
