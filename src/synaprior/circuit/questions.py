"""Checking a question against a circuit, and wiring in a sensor for each uncertain observation."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from synaprior._checks import Array
from synaprior.circuit.circuit import Circuit, Tissue, check_circuit
from synaprior.errors import InputError
from synaprior.gaussian.evidence import Cases, Evidence, gather_evidence
from synaprior.gaussian.sensors import add_sensors


def pose(
    circuit: Circuit, cases: Cases, do: Cases = None, evidence_sd: Mapping[str, float] | None = None
) -> tuple[Circuit, Evidence]:
    """The circuit to run and its evidence. Any sensors come after the model's own variables."""
    check_circuit(circuit)
    model, cases, measured = add_sensors(circuit.model, cases, evidence_sd)
    if measured:
        sensor_ranges = 4 * np.sqrt(model.variances[-len(measured) :])
        centres = np.r_[circuit.centres, circuit.centres[measured]]
        ranges = np.r_[circuit.ranges, np.maximum(circuit.ranges[measured], sensor_ranges)]
        whole = replace(circuit, model=model, centres=centres, ranges=ranges, damage=None)
        damage = circuit.damage and _grafted(circuit.damage, whole.tissue)
        circuit = replace(whole, damage=damage)
    return circuit, gather_evidence(model, cases, do)


def pose_one(
    circuit: Circuit, case: Cases, do: Cases = None, evidence_sd: Mapping[str, float] | None = None
) -> tuple[Circuit, Evidence]:
    circuit, evidence = pose(circuit, case, do, evidence_sd)
    if len(evidence.values) != 1:
        raise InputError(f"there are {len(evidence.values)} cases; give exactly one")
    return circuit, evidence


def _grafted(old: Tissue, fresh: Tissue) -> Tissue:
    """The old tissue, damage and all, with the fresh tissue's sensors added."""
    n, total = old.to_errors.shape[0], fresh.to_errors.shape[0]

    def cells(kept: Array, new: Array) -> Array:
        joined = np.array(new)
        joined[np.arange(len(new)) % total < n] = kept
        return joined

    def links(kept: sparse.csr_array, new: sparse.csr_array) -> sparse.csr_array:
        return sparse.block_array([[kept, new[:n, n:]], [new[n:, :n], new[n:, n:]]], format="csr")

    return Tissue(
        cells(old.gains, fresh.gains),
        cells(old.decoders, fresh.decoders),
        cells(old.alive, fresh.alive),
        links(old.to_errors, fresh.to_errors),
        links(old.to_values, fresh.to_values),
        old.rate_noise,
    )
