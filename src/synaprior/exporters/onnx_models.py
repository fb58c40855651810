"""Rate circuits and cascade networks as ONNX models, in float64."""

from typing import Any

import numpy as np

from synaprior._checks import Array
from synaprior.circuit import engine
from synaprior.circuit.circuit import Circuit
from synaprior.circuit.gains import Gains
from synaprior.circuit.linear import step_matrices
from synaprior.circuit.twin import widening_of
from synaprior.errors import InputError
from synaprior.exporters.any_mask import gains_for_any_mask
from synaprior.exporters.onnx_graph import COUNT, REAL, TRUTH, Graph
from synaprior.gaussian.evidence import Cases

_OPERATORS = {"logistic": "Sigmoid", "tanh": "Tanh", "relu": "Relu"}


def circuit_model(circuit: Circuit, case: Cases) -> Any:
    """From ``evidence`` and ``mask`` to ``mean`` and ``error``, with a row per case.

    An undamaged circuit's means are NaN for a case that did not settle.
    """
    if circuit.dynamics == "spiking":
        raise InputError("ONNX has no spiking neuron; export to .nir, or use dynamics 'fast'")
    if circuit.population.activation not in _OPERATORS:
        raise InputError("ONNX cannot take this neuron; compile with logistic, tanh or relu")
    if widening_of(circuit) == 0:
        raise InputError("a damaged precise circuit has ranges for one case only; use to_nengo")
    gains, n = gains_for_any_mask(circuit, case), len(circuit.ranges)

    graph = Graph("circuit")
    evidence = graph.input("evidence", REAL, ["cases", n])
    mask = graph.input("mask", TRUTH, ["cases", n])
    distances = graph("Where", mask, graph("Sub", evidence, circuit.centres), 0.0)
    given = graph("MatMul", distances, np.eye(n, circuit.n_states))
    flags = graph("MatMul", graph("Cast", mask, to=REAL), np.eye(n, circuit.n_states))
    clamped = graph("Cast", flags, to=TRUTH)
    decoded = _first(graph, given, circuit.n_populations)
    ranges = graph("Max", graph("Abs", decoded), np.resize(circuit.ranges, circuit.n_populations))
    unknown = graph("Add", graph("ReduceSum", given, [1]), np.inf)
    step = _step(circuit, gains, given, clamped).finished()
    n_steps = int(engine.step_limits(circuit, gains, engine.MAX_STEPS))
    _, decoded, _, error = graph.several(
        4, "Loop", n_steps, True, given, decoded, ranges, unknown, body=step
    )

    mean = graph("Where", mask, evidence, graph("Add", _first(graph, decoded, n), circuit.centres))
    left_out = graph(
        "MatMul", graph("Cast", graph("Not", mask), to=REAL), gains.clamped[:, None] * 1.0
    )
    error = graph("Where", graph("Greater", left_out, 0.0), np.inf, error)
    if circuit.damage is None:
        mean = graph("Where", graph("LessOrEqual", error, engine.TOLERANCE), mean, np.nan)
    graph.output("mean", mean, REAL, ["cases", n])
    graph.output("error", graph("Squeeze", error, [1]), REAL, ["cases"])
    return graph.model({"variables": circuit.model.names})


def _step(circuit: Circuit, gains: Gains, given: str, clamped: str) -> Graph:
    """The loop's body, which is ``twin.advance`` for a batch."""
    widths = {
        "currents": circuit.n_states,
        "decoded": circuit.n_populations,
        "ranges": circuit.n_populations,
        "estimate": 1,
    }
    step, tissue, coded = Graph("step"), circuit.tissue, circuit.n_populations
    step.input("count", COUNT, [])
    step.input("running", TRUTH, [])
    currents, decoded, ranges, _ = (step.input(k, REAL, ["cases", w]) for k, w in widths.items())

    def weighted_sum(of_currents: Array, of_decoded: Array) -> str:
        heard = step("MatMul", decoded, of_decoded.T)
        return (
            step("Add", heard, step("MatMul", currents, of_currents.T))
            if of_currents.any()
            else heard
        )

    held, heard = step_matrices(circuit, gains)
    currents = step("Where", clamped, given, weighted_sum(held.toarray(), heard.toarray()))
    drive = _first(step, currents, coded)
    need = step("Abs", drive)
    ranges = step(
        "Where", step("Greater", need, ranges), step("Mul", need, widening_of(circuit)), ranges
    )
    inputs = step("Mul", step("Unsqueeze", step("Div", drive, ranges), [2]), tissue.gains)
    operator = _OPERATORS[str(circuit.population.activation)]
    rates = step(operator, step("Add", inputs, circuit.population.biases))
    read = step("ReduceSum", step("Mul", rates, tissue.decoders), [2], keepdims=0)
    decoded = step("Where", _first(step, clamped, coded), drive, step("Mul", read, ranges))

    residual = step("Where", clamped, 0.0, weighted_sum(*_residual_matrices(circuit, gains)))
    error = step("Sqrt", step("ReduceSumSquare", residual, axes=[1]))
    unsettled = step("Cast", step("Greater", error, engine.TOLERANCE), to=REAL)
    step.output("go_on", step("Greater", step("ReduceSum", unsettled, keepdims=0), 0.0), TRUTH, [])
    for (name, width), value in zip(
        widths.items(), (currents, decoded, ranges, error), strict=True
    ):
        step.output(f"next_{name}", value, REAL, ["cases", width])
    return step


def _residual_matrices(circuit: Circuit, gains: Gains) -> tuple[Array, Array]:
    """From currents and from decoded values to the terms of ``twin.error_estimate``."""
    n, matrix = len(gains.step), circuit.model.error_matrix
    surprise = matrix @ np.eye(n, circuit.n_states)
    errors = np.eye(n, circuit.n_states, n)
    constraint = (gains.leak < gains.friction)[:, None]
    violation = constraint * (surprise - gains.leak[:, None] * errors)
    pull = gains.weight[:, None] * np.where(
        constraint, violation + gains.friction * errors, surprise
    )
    terms = np.vstack(
        [
            np.sqrt(gains.step / gains.slowest)[:, None] * (matrix.T @ pull),
            np.sqrt(gains.weight / gains.slowest_constraint)[:, None] * violation,
        ]
    )[: circuit.n_states]
    is_decoded = np.arange(circuit.n_states) < circuit.n_populations
    return terms * ~is_decoded, terms[:, is_decoded]


def _first(graph: Graph, values: str, count: int) -> str:
    return graph("Slice", values, [0], [count], [1])


def cascade_model(estimator: Any) -> Any:
    """From ``inputs`` to a regressor's ``prediction``, or a classifier's ``probabilities``."""
    network, graph = estimator.network_, Graph("cascade")

    def net_input(units: str, weights: Array) -> str:
        return graph("Add", graph("MatMul", units, weights[:, 1:].T), weights[:, 0])

    def sigmoid(values: str) -> str:
        return graph("Sub", graph("Sigmoid", values), 0.5)

    inputs = graph.input("inputs", REAL, ["rows", network.n_inputs])
    units = graph("Div", graph("Sub", inputs, network.input_centres), network.input_scales)
    for width, weights in enumerate(network.hidden_weights, 1 + network.n_inputs):
        units = graph("Concat", units, sigmoid(net_input(units, weights[None, :width])), axis=1)
    outputs = net_input(units, network.output_weights[-1])
    if network.output != "linear":
        outputs = sigmoid(outputs) if network.output == "sigmoid" else graph("Softmax", outputs)
    outputs = graph("Add", graph("Mul", outputs, network.output_scales), network.output_centres)

    name, columns = "prediction", list(estimator.target_names_)
    if hasattr(estimator, "classes_"):
        name, columns = "probabilities", estimator.classes_.tolist()
        outputs = graph("Max", outputs, 1e-300)
        if len(network.output_centres) < len(columns):
            outputs = graph("Concat", graph("Sub", 1.0, outputs), outputs, axis=1)
        outputs = graph("Div", outputs, graph("ReduceSum", outputs, [1]))
    graph.output(name, outputs, REAL, ["rows", len(columns)])
    return graph.model({"inputs": list(getattr(estimator, "feature_names_in_", [])), name: columns})
