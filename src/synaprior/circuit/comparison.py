"""A circuit's answers set beside the exact ones. No circuit uses this to find an answer."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from synaprior.circuit.settling import Settled
from synaprior.gaussian.exact import exact
from synaprior.gaussian.network import GaussianNetwork


def beside_exact(
    model: GaussianNetwork, cases: pd.DataFrame, result: Settled
) -> Iterator[pd.DataFrame]:
    """A table for each case, with a row per variable."""
    reference = exact(model, cases)
    observed = np.zeros(result.mean.shape, bool)
    observed[:, model.index.find_each(cases.columns)] = cases.notna()
    for row in range(len(cases)):
        found, right = result.mean.iloc[row].to_numpy(), reference.mean.iloc[row].to_numpy()
        yield pd.DataFrame(
            {
                "variable": model.names,
                "role": np.where(observed[row], "observed", "inferred"),
                "circuit": found,
                "exact": right,
                "difference": [float(f"{gap:.1e}") for gap in found - right],
            }
        )
