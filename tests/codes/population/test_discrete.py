"""Discrete circuits, against variable elimination and pyAgrum."""

import numpy as np
import pandas as pd
import pytest
from discrete_helpers import random_discrete
from helpers import FARM, SHARED, assert_kernel_matches_reference, needs_shared

import synaprior as sp

YES_NO = ("yes", "no")
CAB = sp.DiscreteNetwork.from_nodes(
    {
        "cab": sp.DiscreteNode(("blue", "green"), [0.15, 0.85]),
        "witness": sp.DiscreteNode(("blue", "green"), [[0.8, 0.2], [0.2, 0.8]], ("cab",)),
    }
)
MODEL = random_discrete(3, 12, 0.2)
PUBLISHED = sorted([*SHARED.glob("networks/discrete/*.rda"), *SHARED.glob("networks/bif/*.gz")])


def cases_of(model, n_cases, share, seed=0):
    cases = model.sample(n_cases, rng=seed).astype(object)
    return cases.mask(np.random.default_rng(seed).random(cases.shape) > share)


def variation(found, right):
    gaps = (found - np.asarray(right)).abs().T
    return gaps.groupby(level=0).sum(min_count=1).max(skipna=False) / 2


def chain(n, stay, last_parent=lambda i: i - 1):
    table = [[stay, 1 - stay], [1 - stay, stay]]
    links = {f"x{i}": sp.DiscreteNode(YES_NO, table, (f"x{last_parent(i)}",)) for i in range(1, n)}
    return sp.DiscreteNetwork.from_nodes({"x0": sp.DiscreteNode(YES_NO, [0.5, 0.5])} | links)


CASES = cases_of(MODEL, 6, 0.3)
RIGHT = sp.exact(MODEL, CASES)


@pytest.mark.parametrize("seed", range(30))
def test_marginals_and_log_evidence_are_exact(seed):
    model = random_discrete(seed, 1 + seed, 0.3 * (seed % 2))
    cases = cases_of(model, 5, 0.4, seed)
    result, right = sp.settle(sp.compile_circuit(model), cases), sp.exact(model, cases)
    assert (result.status == "settled").all() and result.mean is None
    np.testing.assert_allclose(result.probabilities, right.probabilities, atol=1e-12)
    np.testing.assert_allclose(result.log_evidence, right.log_evidence, atol=1e-10)


def pyagrum_marginals(model, cases):
    import pyagrum as gum

    net, labels = gum.BayesNet(), range(len(model.names))
    for i in labels:
        net.add(gum.RangeVariable(f"v{i}", "", 0, len(model.states[i]) - 1))
    for i in labels:
        for parent in model.parents[i][::-1]:
            net.addArc(parent, i)
        net.cpt(i).fillWith(model.tables[i].ravel().tolist())
    engine, rows = gum.LazyPropagation(net), []
    for case in cases.to_numpy():
        engine.setEvidence({i: model.states[i].index(s) for i, s in enumerate(case) if s == s})
        rows.append(np.concatenate([engine.posterior(i).toarray() for i in labels]))
    return rows


@needs_shared
@pytest.mark.filterwarnings("ignore::synaprior.SynapriorWarning")
@pytest.mark.parametrize("path", PUBLISHED[::3] or [None], ids=lambda path: path and path.name)
@pytest.mark.slow
def test_published_networks_agree_with_pyagrum(path):
    model = sp.read_model(path)
    cases = pd.concat([cases_of(model, 2, 0.2), cases_of(model, 2, 0.6, 1)])
    found = sp.settle(sp.compile_circuit(model), cases).probabilities
    assert variation(found, pyagrum_marginals(model, cases)).max() < 1e-5


@pytest.mark.parametrize(
    ("circuit", "n_steps"),
    [
        (sp.compile_circuit(MODEL), 6),
        (sp.compile_circuit(MODEL), 70),
        (sp.compile_circuit(MODEL, dynamics="loopy"), 70),
        (sp.lesion(sp.compile_circuit(MODEL, 5), 0.3, rng=0), 70),
        (sp.lesion(sp.compile_circuit(MODEL, 10, "spiking"), 0.1, rng=0), 40),
        (sp.add_rate_noise(sp.compile_circuit(MODEL, 5), 0.01), 40),
        (sp.decay(sp.compile_circuit(MODEL, 10, "spiking"), 0.1, 1, synapses="all"), 40),
    ],
    ids=repr,
)
def test_the_kernel_matches_the_reference(circuit, n_steps):
    assert_kernel_matches_reference(circuit, CASES, n_steps, -1)


def test_the_cab_problem_with_an_intervention_and_an_unsure_witness():
    circuit = sp.compile_circuit(CAB)

    def blue(**question):
        return sp.settle(circuit, **question).probabilities["cab"]["blue"].item()

    assert blue(cases={"witness": "blue"}) == pytest.approx(0.12 / 0.29)
    assert blue(do={"witness": "blue"}) == pytest.approx(0.15)
    unsure = {"witness": {"blue": 3, "green": 1}}
    assert blue(likelihood=unsure) == pytest.approx(0.15 * 2.6 / (0.15 * 2.6 + 0.85 * 1.4))


def test_decay_flattens_the_prior():
    faded = sp.decay(sp.compile_circuit(CAB), 0.5, 2)
    result = sp.settle(faded, {"witness": "blue"}, on_failure="flag")
    odds = 4 * (0.15 / 0.85) ** 0.25
    assert result.probabilities.at[0, ("cab", "blue")] == pytest.approx(odds / (1 + odds))
    assert result.error[0] == pytest.approx(odds / (1 + odds) - 0.12 / 0.29)


@pytest.mark.parametrize("seed", range(8))
def test_joint_probabilities_and_explanations(seed):
    model = random_discrete(seed, 9, 0.3)
    circuit, cases = sp.compile_circuit(model), cases_of(model, 4, 0.3, seed)
    right, names = sp.exact(model, cases), model.names[-1:] + model.names[: seed % 3]
    np.testing.assert_allclose(
        sp.joint(circuit, cases, names).probabilities, right.joint(names), atol=1e-12
    )
    best = sp.most_probable(circuit, cases)
    np.testing.assert_allclose(
        best.log_probability, right.most_probable["log_probability"], atol=1e-9
    )
    scored = sp.exact(model, best.states).log_evidence - right.log_evidence
    np.testing.assert_allclose(best.log_probability, scored, atol=1e-9)


def test_tied_explanations_are_not_mixed():
    assert sp.most_probable(sp.compile_circuit(chain(6, 0.0))).log_probability[0] == pytest.approx(
        np.log(0.5)
    )


@pytest.mark.parametrize("dynamics", ["fast", "loopy", "spiking"])
def test_impossible_evidence_is_named(dynamics):
    cases = pd.DataFrame({"x1": "yes", "x7": ["yes", "no"], "x8": [None, "no"]})
    with pytest.raises(sp.InputError, match="row 2: .* zero, .* x7=no is impossible given x1=yes"):
        sp.settle(sp.compile_circuit(chain(9, 1.0), dynamics=dynamics), cases, on_failure="flag")


def test_thousands_of_conflicting_observations_do_not_underflow():
    model = chain(2002, 0.9, lambda i: 0)
    case = {f"x{i}": YES_NO[i > 1001] for i in range(1, 2002)}
    result = sp.settle(sp.compile_circuit(model), case)
    assert result.probabilities.at[0, ("x0", "yes")] == pytest.approx(0.9)
    assert result.log_evidence[0] == pytest.approx(1000 * np.log(0.09) + np.log(0.5))


def test_a_loopy_circuit_is_approximate_even_when_it_is_right():
    result = sp.settle(sp.compile_circuit(chain(5, 0.8), dynamics="loopy"), {"x4": "yes"})
    assert result.status[0] == "approximate" and np.isnan(result.error[0])
    assert result.probabilities.at[0, ("x0", "yes")] == pytest.approx(0.5 + 0.6**4 / 2, abs=1e-4)


@pytest.mark.slow
def test_a_tree_that_is_too_large_points_to_the_loopy_option():
    nodes = {}
    for row, column in np.ndindex(40, 40):
        parents = tuple(
            f"{r},{c}" for r, c in [(row - 1, column), (row, column - 1)] if min(r, c) >= 0
        )
        nodes[f"{row},{column}"] = sp.DiscreteNode(
            YES_NO, np.full([2] * (1 + len(parents)), 0.5), parents
        )
    grid = sp.DiscreteNetwork.from_nodes(nodes)
    with pytest.raises(sp.InputError, match="limit of 20,000,000 neurons; use dynamics='loopy'"):
        sp.compile_circuit(grid)
    assert sp.settle(sp.compile_circuit(grid, dynamics="loopy")).status[0] == "approximate"


def test_an_unfinished_wave_is_not_settled():
    with pytest.raises(sp.NotSettledError, match="raise max_steps"):
        sp.settle(sp.compile_circuit(chain(30, 0.9)), {"x29": "yes"}, max_steps=20)


@pytest.mark.parametrize("dynamics", ["fast", "spiking"])
def test_the_answer_goes_with_the_neurons(dynamics):
    dead = sp.lesion(sp.compile_circuit(MODEL, dynamics=dynamics), 1.0)
    result = sp.settle(dead, CASES, on_failure="flag")
    assert (result.status == "unsettled").all()
    assert result.probabilities.isna().all(axis=None) and result.log_evidence.isna().all()


@pytest.mark.parametrize(
    "harm",
    [
        lambda c: sp.lesion(c, 0.1, rng=0),
        lambda c: sp.lesion(c, 0.5, variables=MODEL.names[:1], rng=0),
        lambda c: sp.add_weight_noise(c, 0.01, rng=0),
        lambda c: sp.add_rate_noise(c, 0.02, rng=0),
        lambda c: sp.quantise(c, 4),
        lambda c: sp.decay(c, 0.1, 1, synapses="all"),
    ],
)
def test_damage_is_felt_measured_and_saved(harm, tmp_path):
    hurt = harm(sp.compile_circuit(MODEL, 10))
    sp.save(hurt, tmp_path / "c.npz")
    result, again = (
        sp.settle(circuit, CASES, on_failure="flag", max_steps=300)
        for circuit in (hurt, sp.load(tmp_path / "c.npz"))
    )
    true = variation(result.probabilities, RIGHT.probabilities)
    assert 1e-4 < true.max() < 0.7
    np.testing.assert_allclose(result.error, true, atol=1e-9)
    assert result.probabilities.equals(again.probabilities)


@pytest.mark.slow
def test_more_spikes_give_a_better_answer():
    errors = []
    for n_neurons, duration in [(5, 0.3), (40, 1.0), (100, 10.0)]:
        circuit = sp.compile_circuit(MODEL, n_neurons, "spiking")
        result = sp.settle(circuit, CASES[:3], duration=duration, on_failure="flag")
        true = variation(result.probabilities, RIGHT.probabilities[:3])
        np.testing.assert_allclose(result.error, true, atol=1e-9)
        errors.append(true.mean())
    assert errors[0] > 2 * errors[1] > 4 * errors[2]
    np.testing.assert_allclose(result.log_evidence, RIGHT.log_evidence[:3], atol=0.05)


@needs_shared
@pytest.mark.parametrize("name", ["asia", "alarm"])
def test_five_seconds_of_spikes(name):
    model = sp.read_model(SHARED / f"networks/bif/{name}.bif.gz")
    cases = pd.concat([cases_of(model, 2, 0.2), cases_of(model, 2, 0.6, 1)])
    result = sp.settle(sp.compile_circuit(model, dynamics="spiking"), cases)
    assert variation(result.probabilities, pyagrum_marginals(model, cases)).max() < 0.02


def test_a_recording_follows_changing_evidence_and_holds_every_cell():
    circuit = sp.compile_circuit(MODEL)
    course = sp.simulate(circuit, CASES, steps=100, rates=True)
    np.testing.assert_allclose(course.probabilities.loc[100::100], RIGHT.probabilities, atol=1e-9)
    pools = [cells for role in course.cells.values() for cells in role.values()]
    assert sum(cells.shape[1] for cells in pools) == circuit.n_neurons
    np.testing.assert_allclose([cells.loc[100].sum() for cells in pools], 1)


def test_batches_and_threads_change_nothing():
    circuit, cases = sp.compile_circuit(MODEL), cases_of(MODEL, 3000, 0.3)
    one, two = (sp.settle(circuit, cases, n_jobs=n).probabilities for n in (1, 2))
    assert one.equals(two) and sp.settle(circuit, cases[:0]).probabilities.shape == (
        0,
        one.shape[1],
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: sp.settle(c, {"witness": "blu"}), "did you mean 'blue'"),
        (lambda c: sp.settle(c, sd=True), "no sd"),
        (lambda c: sp.settle(c, {"cab": "blue"}, evidence_sd={"cab": 1}), "use likelihood"),
        (lambda c: sp.covariance(c, {}, ["cab"]), "this one is discrete"),
        (lambda c: sp.synapses(c), "this one is discrete"),
        (lambda c: sp.to_nengo(c), "which a discrete circuit needs"),
        (lambda c: sp.paper_weights(c), "dynamics 'paper'"),
        (lambda c: sp.most_probable(sp.compile_circuit(FARM)), "this one is linear-Gaussian"),
        (lambda c: sp.compile_circuit(CAB, dynamics="paper"), "choose from fast, spiking, loopy"),
        (lambda c: sp.compile_circuit(CAB, activation="tanh"), "exponential"),
    ],
)
def test_what_does_not_suit_the_kind_is_refused(call, message):
    with pytest.raises(sp.InputError, match=message):
        call(sp.compile_circuit(CAB))


@pytest.mark.parametrize("n_cases", [1, 3000], ids=["numpy", "kernel"])
def test_loopy_cliques_that_agree_by_lagging_alike_are_not_at_rest(n_cases):
    nodes = {
        "a": sp.DiscreteNode(YES_NO, [0.8, 0.2]),
        "b": sp.DiscreteNode(YES_NO, [[0.8, 0.2], [0.2, 0.8]], ("a",)),
    }
    circuit = sp.compile_circuit(sp.DiscreteNetwork.from_nodes(nodes), dynamics="loopy")
    result = sp.settle(circuit, pd.DataFrame({"b": ["yes"] * n_cases}))
    np.testing.assert_allclose(result.probabilities["a"]["yes"], 0.64 / 0.68, atol=1e-4)
    np.testing.assert_allclose(result.log_evidence, np.log(0.68), atol=1e-4)


def test_loopy_log_evidence_does_not_wait_on_the_scale_of_messages():
    result = sp.settle(sp.compile_circuit(chain(5, 0.5), dynamics="loopy"))
    assert result.log_evidence[0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("dynamics", ["fast", "loopy", "spiking"])
def test_a_conflict_with_several_ways_out_is_still_impossible(dynamics):
    allows = [[[0, 1], [1, 0], [1, 0]], [[1, 0], [0, 1], [1, 0]], [[1, 0], [1, 0], [0, 1]]]
    nodes = {f"t{i}": sp.DiscreteNode(YES_NO, table, ("x",)) for i, table in enumerate(allows)}
    hub = {"x": sp.DiscreteNode(("a", "b", "c"), [1 / 3] * 3)}
    tail = {f"u{i}": sp.DiscreteNode(YES_NO, [[0.5, 0.5]] * 3, ("x",)) for i in range(2)}
    model = sp.DiscreteNetwork.from_nodes(hub | nodes | tail)
    with pytest.raises(sp.InputError, match="probability zero"):
        sp.settle(sp.compile_circuit(model, dynamics=dynamics), dict.fromkeys(nodes, "yes"))


def test_an_impossible_joint_state_gets_no_share_however_unlikely_the_evidence():
    faint = {f"x{i}": {"yes": 1e-300, "no": 1} for i in (1, 2, 3)}
    found = sp.joint(
        sp.compile_circuit(chain(9, 1.0)), {"x8": "yes"}, ["x0", "x4"], likelihood=faint
    )
    np.testing.assert_allclose(found.probabilities, [[1, 0, 0, 0]], atol=1e-100)
    assert found.status[0] == "settled"


def test_a_clique_may_hold_more_one_state_variables_than_numpy_has_axes():
    nodes = {f"r{i}": sp.DiscreteNode(("only",), [1.0]) for i in range(70)}
    groups = [tuple(f"r{i}" for i in range(start, start + 14)) for start in range(0, 70, 14)]
    for i, j in zip(*np.triu_indices(5, 1), strict=True):
        table = np.reshape([0.3, 0.7], [1] * 28 + [2])
        nodes[f"c{i}{j}"] = sp.DiscreteNode(YES_NO, table, groups[i] + groups[j])
    circuit = sp.compile_circuit(sp.DiscreteNetwork.from_nodes(nodes))
    assert sp.settle(circuit).probabilities.at[0, ("c01", "yes")] == pytest.approx(0.3)
    assert sp.most_probable(circuit).log_probability[0] == pytest.approx(10 * np.log(0.7))


def test_evidence_that_pulls_beyond_the_reach_of_rates_is_not_settled():
    faint = {f"x{i}": {"yes": 1e-300, "no": 1} for i in range(1, 30)}
    with pytest.raises(sp.NotSettledError, match="further apart than rates reach; use exact"):
        sp.settle(sp.compile_circuit(chain(40, 1.0)), {"x0": "yes"}, likelihood=faint)


def test_a_joint_state_too_unlikely_to_settle_does_not_spoil_the_rest():
    faint = {f"x{i}": {"yes": 1e-300, "no": 1} for i in range(1, 30)}
    found = sp.joint(sp.compile_circuit(chain(40, 1.0)), None, ["x0", "x39"], likelihood=faint)
    np.testing.assert_allclose(found.probabilities, [[0, 0, 0, 1]], atol=1e-100)


def test_states_that_are_numbers_have_a_mean():
    model = sp.parse_equations("a ~ bernoulli(0.3); b ~ bernoulli(0.1 + 0.7*a); s = 0.1*a + 0.2")
    circuit, p = sp.compile_circuit(model), 0.24 / 0.31
    draws = sp.sample(circuit, {"b": 1}, n_draws=40_000, rng=0)
    for result in (sp.settle(circuit, {"b": 1}, sd=True), sp.exact(model, {"b": 1}), draws):
        assert result.mean.loc[0, ["a", "s"]].tolist() == pytest.approx([p, 0.2 + p / 10], 0.01)
        assert result.sd.at[0, "s"] == pytest.approx(0.1 * np.sqrt(p * (1 - p)), 0.02)
    assert sp.settle(circuit, {"s": 0.1 + 0.2}).mean.at[0, "a"] == pytest.approx(1)
    pytest.importorskip("arviz")
    assert float(draws.to_arviz().posterior["s"].mean()) == pytest.approx(0.2 + p / 10, 0.01)
