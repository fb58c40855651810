"""Exact discrete answers, against the whole joint table and against pgmpy."""

import gzip
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from discrete_helpers import discrete_cases, enumerated, marginals_of, random_discrete
from helpers import FARM, SHARED, needs_shared

import synaprior as sp
from synaprior.models.discrete.network import DiscreteNetwork, DiscreteNode
from synaprior.models.kinds import as_model
from synaprior.reference.discrete import elimination

YES_NO = ("yes", "no")
COIN = DiscreteNode(YES_NO, [0.5, 0.5])
GATE = DiscreteNetwork.from_nodes(
    {
        "other": COIN,
        "a": COIN,
        "b": COIN,
        "never": DiscreteNode(YES_NO, [0, 1]),
        "either": DiscreteNode(YES_NO, [[[1, 0], [1, 0]], [[1, 0], [0, 1]]], ["a", "b"]),
    }
)


def assert_matches(model, result, row, joint, named):
    total = joint.sum()
    np.testing.assert_allclose(result.probabilities.iloc[row], marginals_of(joint), atol=1e-13)
    assert result.log_evidence.iloc[row] == pytest.approx(math.log(total), abs=1e-12)
    *states, log_probability = result.most_probable.iloc[row]
    chosen = joint[tuple(own.index(s) for own, s in zip(model.states, states, strict=True))]
    assert chosen == pytest.approx(joint.max(), rel=1e-12)
    assert log_probability == pytest.approx(math.log(joint.max() / total), abs=1e-12)
    part = np.einsum(joint, range(joint.ndim), named) / total
    found = result.joint([model.names[i] for i in named]).iloc[row]
    for codes in np.ndindex(part.shape):
        label = tuple(model.states[i][k] for i, k in zip(named, codes, strict=True))
        assert found[label] == pytest.approx(part[codes], abs=1e-13)


@pytest.mark.parametrize("seed", range(20))
def test_every_answer_matches_enumeration(seed, monkeypatch):
    monkeypatch.setattr(elimination, "_ENTRIES_PER_BATCH", 300)
    model = random_discrete(seed, 7, zero_share=0.4 * (seed % 2))
    cases = discrete_cases(model, 4, [0, 0.3, 0.6, 0.9, 1][seed % 5], seed)
    result = sp.exact(model, cases)
    for row in range(len(cases)):
        assert_matches(model, result, row, enumerated(model, cases.iloc[row]), [5, 0, 3])


@pytest.mark.parametrize("seed", range(20))
def test_interventions_and_likelihoods_match_enumeration(seed):
    model, rng = random_discrete(seed, 7), np.random.default_rng(seed)
    names, drawn = list(model.names), discrete_cases(model, 3, 0.7, seed)
    cases, do = drawn[names[:3]], drawn[names[3:5]]
    likelihood = {names[5]: 3 * rng.random(len(model.states[5]))}
    result = sp.exact(model, cases, do=do, likelihood=likelihood)
    for row in range(3):
        joint = enumerated(model, cases.iloc[row], do.iloc[row], likelihood)
        assert_matches(model, result, row, joint, [6, 3])


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_impossible_cases_are_refused(seed):
    model, rng = random_discrete(seed, 6, 0.6), np.random.default_rng(seed)
    case = {name: rng.choice(own) for name, own in zip(model.names[:4], model.states, strict=False)}
    if enumerated(model, case).any():
        assert np.isfinite(sp.exact(model, case).log_evidence[0])
    else:
        with pytest.raises(sp.InputError, match="row 1: the evidence has probability zero"):
            sp.exact(model, case)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"cases": pd.DataFrame({"other": "no", "a": ["no", "yes"], "either": "no"})},
            "row 2: .* either=no is impossible given a=yes;",
        ),
        ({"cases": {"a": "no", "never": "yes"}}, "never=yes is impossible in this model;"),
        ({"cases": {"either": "no"}, "do": {"a": "yes"}}, "given the intervention;"),
        (
            {"cases": {"a": "no", "b": "no"}, "likelihood": {"either": [2, 0]}},
            "the likelihood of 'either' is impossible given b=no, a=no;",
        ),
    ],
)
def test_a_conflict_is_named(arguments, message):
    with pytest.raises(sp.InputError, match=message):
        sp.exact(GATE, **arguments)


def test_an_intervention_can_set_what_never_happens():
    result = sp.exact(GATE, do={"never": "yes"})
    assert result.probabilities["never"]["yes"][0] == 1
    assert result.log_evidence[0] == pytest.approx(0, abs=1e-15)


def test_thousands_of_observations_that_cancel_leave_the_prior():
    witness = DiscreteNode(YES_NO, [[0.9, 0.1], [0.1, 0.9]], ["cause"])
    witnesses = {f"w{k}": witness for k in range(2000)}
    model = DiscreteNetwork.from_nodes({"cause": DiscreteNode(YES_NO, [0.3, 0.7])} | witnesses)
    case = {name: YES_NO[k < 1000] for k, name in enumerate(witnesses)}
    result = sp.exact(model, pd.DataFrame([case, {}]))
    np.testing.assert_allclose(result.probabilities["cause"], [[0.3, 0.7]] * 2, atol=1e-9)
    assert result.log_evidence[0] == pytest.approx(1000 * math.log(0.09))


def test_a_network_too_large_is_refused_before_memory_is_taken():
    table = np.full((2, 2, 2), 0.5)
    roots = {f"r{i}": COIN for i in range(32)}
    pairs = {a + b: DiscreteNode(YES_NO, table, [a, b]) for a in roots for b in roots if a < b}
    model = DiscreteNetwork.from_nodes(roots | pairs)
    tracemalloc.start()
    with pytest.raises(sp.InputError, match="more than 60,000,000 .*'loopy'"):
        sp.exact(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    result = sp.exact(model, dict.fromkeys(list(roots)[:28], "yes"))
    assert result.log_evidence[0] == pytest.approx(28 * math.log(0.5))
    with pytest.raises(sp.InputError, match="joint states.*name fewer"):
        result.joint(list(roots))


def test_results_keep_the_labels_and_may_be_empty():
    cases = pd.DataFrame({"a": ["yes", None]}, index=["p", "q"])
    for table in (cases, cases.iloc[:0]):
        result = sp.exact(GATE, table)
        parts = result.probabilities, result.log_evidence, result.most_probable, result.joint("b")
        assert all(part.index.equals(table.index) for part in parts)


def test_each_kind_has_only_its_own_arguments_and_answers():
    assert sp.exact(GATE).mean is sp.exact(GATE).sd is sp.exact(FARM).probabilities is None
    with pytest.raises(sp.InputError, match="evidence_sd does not apply .* likelihood="):
        sp.exact(GATE, {"a": "yes"}, evidence_sd={"a": 1})
    with pytest.raises(sp.InputError, match="likelihood does not apply .* evidence_sd="):
        sp.exact(FARM, likelihood={"rain": [1, 2]})


@needs_shared
def test_a_published_network_matches_pgmpy():
    readwrite = pytest.importorskip("pgmpy.readwrite")
    from pgmpy.inference import VariableElimination

    text = gzip.decompress((SHARED / "networks/bif/alarm.bif.gz").read_bytes()).decode()
    network = readwrite.BIFReader(string=text).get_model()
    oracle = VariableElimination(network)
    cases = discrete_cases(as_model(network), 2, 0.4)
    found = sp.exact(network, cases).probabilities
    for row, case in cases.iterrows():
        for variable in case.index[case.isna()]:
            right = oracle.query([variable], case.dropna().to_dict(), show_progress=False)
            ours = found[variable].loc[row, right.state_names[variable]]
            np.testing.assert_allclose(ours, right.values, atol=1e-6)
