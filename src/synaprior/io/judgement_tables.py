"""Reading a file of judgements."""

from collections.abc import Mapping

import pandas as pd

from synaprior.io.files import PathLike
from synaprior.io.summaries import read_pooled_table
from synaprior.judgements.trials import LABELS, STIMULUS, column_names


def read_judgements(path: PathLike, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The file's table, with the columns that play a role read as labels or numbers."""
    names = column_names(columns)
    table = read_pooled_table(path, names.values())
    roles = {table.find(name): role for role, name in names.items() if table.has(name)}
    found: dict[str, object] = {}
    for name, cells in table.columns.items():
        if name not in roles:
            found[name] = cells
        elif roles[name] in LABELS:
            found[name] = table.categories(name)
        else:
            is_answer = roles[name] == "response"
            percent = is_answer or roles[name] in STIMULUS
            found[name] = table.numbers(name, blanks=is_answer, percent=percent)
    return pd.DataFrame(found)
