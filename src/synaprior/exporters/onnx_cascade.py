"""Cascade networks as ONNX models, in float64."""

from typing import Any

from synaprior.exporters.onnx_graph import REAL, Graph
from synaprior.support.checks import Array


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
