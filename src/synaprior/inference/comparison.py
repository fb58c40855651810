"""A circuit's answers set beside the exact ones. No circuit uses this to find an answer."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from synaprior.inference.settled import Settled
from synaprior.models.gaussian.evidence import Evidence, prepare_evidence
from synaprior.models.gaussian.exact import ExactPosterior, exact_sd
from synaprior.models.gaussian.network import GaussianNetwork
from synaprior.support.checks import Array


def beside_exact(
    model: GaussianNetwork,
    result: Settled,
    cases: pd.DataFrame,
    labels: pd.DataFrame,
    conditions: Mapping[str, Any],
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A title and a table for each case. ``conditions`` holds ``do`` and ``evidence_sd``."""
    evidence = prepare_evidence(model, cases, **conditions)
    return case_tables(evidence, ExactPosterior(evidence).mean, result, labels, len(result.mean))


def case_tables(
    evidence: Evidence, exact_means: pd.DataFrame, result: Settled, labels: pd.DataFrame, most: int
) -> Iterator[tuple[str, pd.DataFrame]]:
    """A title and a table for each of the first few cases."""
    sd = exact_sd(evidence, 0 if result.sd is None else most)
    for row in range(min(most, len(exact_means))):
        found, right = result.mean.iloc[row].to_numpy(), exact_means.iloc[row].to_numpy()
        table = pd.DataFrame(
            {
                "variable": exact_means.columns,
                "role": _roles(evidence, evidence.pattern_of_case[row]),
                "circuit": found,
                "exact": right,
                "difference": [float(f"{gap:.1e}") for gap in found - right],
            }
        )
        if result.sd is not None:
            table["circuit sd"] = result.sd.iloc[row].to_numpy()
            table["exact sd"] = sd[row]
        label = labels.iloc[row if len(labels) > 1 else 0]  # A lone case may be repeated.
        named = "".join(f", {name} = {value}" for name, value in label.items())
        yield f"Case {row + 1}{named}: {result.summary(row)}", table


def _roles(evidence: Evidence, pattern: int) -> Array:
    clamped, n = evidence.clamped[pattern], len(evidence.model.names) - len(evidence.measured)
    roles = np.where(clamped[:n], "observed", "inferred")
    roles[evidence.measured[clamped[n:]]] = "measured"
    roles[evidence.intervened[pattern, :n]] = "set"
    return roles
