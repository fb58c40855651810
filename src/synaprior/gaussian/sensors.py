"""Uncertain evidence, as exact evidence about a noisy child of the variable."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from synaprior._checks import check_number
from synaprior.errors import InputError
from synaprior.gaussian.evidence import Cases, as_table
from synaprior.gaussian.network import GaussianNetwork


def add_sensors(
    model: GaussianNetwork, cases: Cases, evidence_sd: Mapping[str, float] | None
) -> tuple[GaussianNetwork, Cases, list[int]]:
    """The model with sensors appended, the cases addressed to them, and what each measures."""
    if not evidence_sd:
        return model, cases, []
    table = as_table(cases)
    observed = model.index.find_each(table.columns)
    noise = {}
    for i, sd in zip(
        model.index.find_each(evidence_sd, "variable"), evidence_sd.values(), strict=True
    ):
        check_number(f"the evidence sd of '{model.names[i]}'", sd)
        if i not in observed:
            raise InputError(f"'{model.names[i]}' has an evidence sd but no evidence; give a value")
        if sd > 0:
            noise[i] = sd**2
    n, measured = len(model.names), list(noise)
    sensors = {i: f"{model.names[i]} (as measured)" for i in measured}
    arcs = model.slopes.tocoo()
    ends = np.r_[arcs.row, n : n + len(measured)], np.r_[arcs.col, measured].astype(int)
    slopes = sparse.csr_array(
        (np.r_[arcs.data, np.ones(len(measured))], ends), (n + len(measured),) * 2
    )
    extended = GaussianNetwork(
        (*model.names, *sensors.values()),
        slopes,
        np.r_[model.intercepts, np.zeros(len(measured))],
        np.r_[model.variances, list(noise.values())],
    )
    return (
        extended,
        table.set_axis([sensors.get(i, model.names[i]) for i in observed], axis=1),
        measured,
    )
