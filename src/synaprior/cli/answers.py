"""Printing a circuit's answers."""

import click
import pandas as pd

from synaprior.cli.circuit_inputs import Question
from synaprior.cli.common import emit, emit_json, records
from synaprior.inference.comparison import beside_exact
from synaprior.inference.settling import Settled
from synaprior.models.gaussian.network import GaussianNetwork


def print_answers(model: GaussianNetwork, question: Question, result: Settled, style: str) -> None:
    labels = question.labels
    if style == "csv":
        spreads = None if result.sd is None else result.sd.add_prefix("sd ")
        emit(pd.concat([labels, result.mean, spreads], axis=1))
    elif style == "json":
        parts = {"id": labels, "mean": result.mean, "sd": result.sd}
        nested = {key: records(part) for key, part in parts.items() if part is not None}
        rows = enumerate(records(result.statistics))
        emit_json([own | {key: part[row] for key, part in nested.items()} for row, own in rows])
    else:
        for row, (title, table) in enumerate(beside_exact(model, result, *question)):
            click.echo("\n" * (row > 0) + title)
            emit(table, "table")
