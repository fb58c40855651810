"""Printing a circuit's answers."""

import math

import click
import pandas as pd

from synaprior.cli.circuit_inputs import Question
from synaprior.cli.common import emit, emit_json, records
from synaprior.inference.comparison import beside_exact
from synaprior.inference.settled import Settled
from synaprior.models.gaussian.network import GaussianNetwork

_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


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
            click.echo("\n" * (row > 0) + f"{title}\n{_aligned(table)}")


def _aligned(table: pd.DataFrame) -> str:
    """What ``emit`` prints for a table, without pandas' millisecond of setup for each case."""
    columns = []
    for name, cells in zip(table.columns.tolist(), table.to_numpy().T.tolist(), strict=True):
        if isinstance(cells[0], str):
            texts = [name, *(cell.translate(_ESCAPES) for cell in cells)]
        else:
            texts = [f" {name}", *("-" if math.isnan(cell) else f"{cell:.6g}" for cell in cells)]
        width = max(map(len, texts))
        columns.append([text.rjust(width) for text in texts])
    return "\n".join(map(" ".join, zip(*columns, strict=True)))
