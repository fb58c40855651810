"""Each verb takes a kind of model, or refuses it in words."""

import pytest

import synaprior as sp

MODELS = {
    "gaussian": "x ~~ 1*x; y ~ 1*x; y ~~ 1*y",
    "discrete": "x ~ bernoulli(0.5); y ~ bernoulli(0.2 + 0.6*x)",
    "nonlinear": "x ~ normal(3, 1); y ~ normal(x^2, 1)",
}
VERBS = {  # The call, and the kinds that it takes.
    "onnx": (lambda c: sp.export(c, "c.onnx"), "gaussian discrete"),
    "synapses": (sp.synapses, "gaussian"),
    "paper_weights": (sp.paper_weights, "gaussian"),
    "covariance": (lambda c: sp.covariance(c, {"y": 1}, ["x"]), "gaussian"),
    "joint": (lambda c: sp.joint(c, None, ["x"]), "discrete"),
    "most_probable": (sp.most_probable, "discrete"),
    "fit_model": (lambda c: sp.fit_model(c.model, c.model.sample(50, rng=0)), "gaussian discrete"),
    "bif": (lambda c: sp.write_model(c.model, "m.bif"), "discrete"),
    "json": (lambda c: sp.write_model(c.model, "m.json"), "gaussian"),
    "text": (lambda c: sp.write_model(c.model, "m.txt"), "gaussian nonlinear"),
    "graph": (lambda c: sp.plot.graph(c.model), "gaussian discrete nonlinear"),
}


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("verb", VERBS)
def test_a_verb_takes_a_kind_or_names_it(verb, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dynamics = "paper" if kind == "gaussian" else "fast"
    circuit = sp.compile_circuit(sp.parse_equations(MODELS[kind]), dynamics=dynamics)
    call, kinds = VERBS[verb]
    if kind not in kinds:
        with pytest.raises(sp.InputError, match=f"(?i){kind}"):
            call(circuit)
        assert not list(tmp_path.iterdir())
        return
    if verb == "onnx":
        pytest.importorskip("onnx")
    call(circuit)
