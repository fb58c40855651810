"""A circuit's answers set beside the exact ones. No circuit uses this to find an answer."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from synaprior.circuit.settling import Settled
from synaprior.gaussian.exact import exact
from synaprior.gaussian.network import GaussianNetwork


def beside_exact(
    model: GaussianNetwork,
    result: Settled,
    cases: pd.DataFrame,
    labels: pd.DataFrame,
    conditions: Mapping[str, Any],
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A title and a table for each case. ``conditions`` holds ``do`` and ``evidence_sd``."""
    reference, find = exact(model, cases, **conditions), model.index.find_each
    observed, uncertain = np.zeros(result.mean.shape, bool), np.zeros(len(model.names), bool)
    observed[:, find(cases.columns)] = cases.notna()
    uncertain[find(name for name, sd in (conditions["evidence_sd"] or {}).items() if sd > 0)] = True
    forced = np.isin(np.arange(len(model.names)), find(conditions["do"] or {}))
    for row in range(len(cases)):
        found, right = result.mean.iloc[row].to_numpy(), reference.mean.iloc[row].to_numpy()
        roles = {"set": forced, "measured": observed[row] & uncertain, "observed": observed[row]}
        table = pd.DataFrame(
            {
                "variable": model.names,
                "role": np.select(list(roles.values()), list(roles), "inferred"),
                "circuit": found,
                "exact": right,
                "difference": [float(f"{gap:.1e}") for gap in found - right],
            }
        )
        if result.sd is not None:
            table["circuit sd"] = result.sd.iloc[row].to_numpy()
            table["exact sd"] = reference.sd.iloc[row].to_numpy()
        named = "".join(f", {name} = {value}" for name, value in labels.iloc[row].items())
        yield f"Case {row + 1}{named}: {result.summary(row)}", table
