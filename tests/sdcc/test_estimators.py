import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import synaprior as sp
from synaprior.sdcc import candidates, fast
from synaprior.sdcc.problems import module_1, two_spirals
from synaprior.sdcc.quickprop import _present_rows, quickprop

(GRID, POSTERIOR), TEST_GRID = module_1()
both_solvers = pytest.mark.parametrize("solver", ["fast", "quickprop"])


@pytest.mark.filterwarnings("ignore:the 27 rows are copies")
@parametrize_with_checks(
    [
        cls(solver)
        for cls in (sp.SDCCRegressor, sp.SDCCClassifier)
        for solver in ("fast", "quickprop")
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_the_fast_solver_learns_bayes_rule_with_eight_units():
    nets = [sp.SDCCRegressor(max_units=8, random_state=s).fit(GRID, POSTERIOR) for s in range(50)]
    scores = [net.score(*TEST_GRID) for net in nets]
    assert np.median(scores) >= 0.997
    assert min(scores) >= 0.99


def test_quickprop_solves_the_spirals_as_published():
    def grown(**settings):
        nets = [sp.SDCCClassifier("quickprop", random_state=s, **settings) for s in range(10)]
        assert sum(net.fit(*two_spirals()).score(*two_spirals()) == 1 for net in nets) >= 9
        return np.mean([(n.n_units_, n.n_layers_, n.history_["epochs"].max()) for n in nets], 0)

    units, layers, _ = grown()
    plain_units, plain_layers, plain_epochs = grown(siblings=False)
    assert 12 <= units <= 19 and 12 <= plain_units <= 19
    assert layers < 0.7 * plain_layers
    assert plain_layers == plain_units
    assert plain_epochs == pytest.approx(1700, rel=0.15)


def test_the_fast_solver_solves_the_spirals_untuned():
    assert sp.SDCCClassifier(random_state=0).fit(*two_spirals()).score(*two_spirals()) == 1


@pytest.mark.parametrize(
    ("last_step", "last_slope", "slope", "step"),
    [(0, 0, 2, -0.2), (-1, 4, 1, -0.1 - 1 / 3), (-1, 4, 3, -2.3), (1, -4, 4, -0.5), (1, 0, 0, 2)],
)
def test_the_quickprop_rule(last_step, last_slope, slope, step):
    state = np.array([0.0, last_step, last_slope]).reshape(3, 1, 1)
    quickprop(state, 0, 0, float(slope), 0.1)
    assert state.ravel() == pytest.approx([step, step, slope])


@both_solvers
def test_siblings_do_not_read_their_own_layer(solver):
    net = sp.SDCCRegressor(solver, max_units=10, random_state=0).fit(GRID, POSTERIOR).network_
    assert net.n_layers < net.n_units
    reads = net.hidden_weights[:, 4:] != 0
    np.testing.assert_array_equal(reads, net.layers[:, None] > net.layers)


@both_solvers
def test_an_earlier_stage_is_the_smaller_network(solver):
    small, large = (
        sp.SDCCRegressor(solver, max_units=n, random_state=1).fit(GRID, POSTERIOR) for n in (2, 5)
    )
    np.testing.assert_allclose(list(large.staged_predict(GRID))[2], small.predict(GRID))
    rms = np.sqrt(np.mean((large.predict(GRID) - POSTERIOR) ** 2))
    assert large.history_["error"].iloc[-1] == pytest.approx(rms)


def test_a_small_noisy_table_is_not_overfitted():
    X, y = datasets.load_diabetes(return_X_y=True)
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 3)))
    ours, theirs = (
        cross_val_score(m, X, y).mean() for m in (sp.SDCCRegressor(random_state=0), ridge)
    )
    assert ours > theirs - 0.01


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), sp.SDCCClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"sdccclassifier__max_units": [0, 6]}, cv=3)
    search.fit(*datasets.make_circles(200, noise=0.1, factor=0.4, random_state=0))
    assert search.best_params_ == {"sdccclassifier__max_units": 6}


def test_probabilities_match_frequencies_whatever_the_weights_sum_to():
    X, y, weights = [[0], [0], [1], [1]], ["a", "b", "a", "b"], [900, 100, 300, 700]
    net = sp.SDCCClassifier(random_state=0).fit(X, y, weights)
    assert net.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.1, 0.7], abs=0.005)
    shares = np.full(len(GRID), 1 / len(GRID))
    assert sp.SDCCRegressor(max_units=8).fit(GRID, POSTERIOR, shares).score(GRID, POSTERIOR) > 0.99


@pytest.mark.parametrize(("cell", "message"), [(np.nan, "is blank"), ("high", "holds 'high'")])
def test_a_bad_cell_is_located(cell, message):
    X = pd.DataFrame({"age": [1, 2, 3], "dose": [1, cell, 3]})
    with pytest.raises(sp.InputError, match=f"column 'dose', row 2 {message}"):
        sp.SDCCRegressor().fit(X, [1, 2, 3])


@both_solvers
class TestFaultsReportedInOtherSoftware:
    def test_constant_column_constant_target_and_one_row(self, solver):
        net, x = sp.SDCCRegressor(solver, random_state=0), np.linspace(0, 1, 30)
        X = np.column_stack([x, np.full(30, 0.1), np.zeros(30)])
        assert net.fit(X, 3 * x).score(X, 3 * x) > 0.99
        assert net.fit(X, np.full(30, 7.0)).predict(X) == pytest.approx(7, rel=0.05)
        assert net.fit([[1, 2]], [5]).predict([[1, 2]]) == pytest.approx(5, rel=0.05)

    def test_predict_before_fit(self, solver):
        with pytest.raises(NotFittedError):
            sp.SDCCRegressor(solver).predict(GRID)

    def test_same_seed_same_network_and_no_global_state(self, solver):
        before = np.random.get_state()
        nets = [sp.SDCCRegressor(solver, max_units=3, random_state=s) for s in (1, 1, 2, None)]
        a, b, c = (net.fit(GRID, POSTERIOR).predict(GRID) for net in nets[:3])
        assert (a == b).all() and (a != c).any()
        np.testing.assert_equal(np.random.get_state()[1:3], before[1:3])
        # None takes one seed from the global state, as in scikit-learn, and nothing more.
        one_draw_on = np.random.RandomState()
        one_draw_on.set_state(before)
        one_draw_on.randint(2**31 - 1)
        nets[3].fit(GRID, POSTERIOR).predict(GRID)
        np.testing.assert_equal(np.random.get_state()[1:3], one_draw_on.get_state()[1:3])

    def test_save_load_and_keep_growing(self, solver, tmp_path):
        net = sp.SDCCRegressor(solver, max_units=4, warm_start=True, random_state=0)
        sp.save(net.fit(GRID, POSTERIOR), tmp_path / "net")
        again = sp.load(tmp_path / "net")
        np.testing.assert_array_equal(again.predict(GRID), net.predict(GRID))
        errors = again.set_params(max_units=8).fit(GRID, POSTERIOR).history_["error"]
        assert errors[8] < errors[4] <= 1.01 * net.history_["error"][4]
        np.testing.assert_array_equal(
            again.network_.hidden_weights[:4, :8], net.network_.hidden_weights
        )

    def test_predicting_mid_training_changes_nothing(self, solver):
        results = []
        for peek in (False, True):
            net = sp.SDCCRegressor(solver, max_units=2, warm_start=True, random_state=0)
            net.fit(GRID, POSTERIOR)
            if peek:
                net.predict(TEST_GRID[0])
            results.append(net.set_params(max_units=4).fit(GRID, POSTERIOR).predict(GRID))
        np.testing.assert_array_equal(*results)

    def test_several_outputs_with_different_offsets_and_a_large_batch(self, solver):
        def targets(x):
            return np.hstack([np.sin(3 * x), 1000 + x**2, -5e6 + 1e3 * x])

        x, many = np.linspace(-1, 1, 60)[:, None], np.linspace(-1, 1, 50_000)[:, None]
        assert (
            sp.SDCCRegressor(solver, random_state=0).fit(x, targets(x)).score(many, targets(many))
            > 0.98
        )

    def test_two_hundred_inputs(self, solver):
        X = np.random.default_rng(0).normal(size=(1000, 200))
        net = sp.SDCCRegressor(solver, max_units=2, random_state=0).fit(X[:800], X[:800, 7])
        assert net.score(X[800:], X[800:, 7]) > 0.95

    def test_pure_noise_ends_by_itself(self, solver):
        rng = np.random.default_rng(0)
        net = sp.SDCCRegressor(solver, random_state=0)
        net.fit(rng.normal(size=(2000, 2)), rng.normal(size=2000))
        assert net.n_units_ <= {"fast": 0, "quickprop": 6}[solver]

    def test_a_density_with_five_modes(self, solver):
        x = np.linspace(-10, 10, 400)[:, None]
        density = np.exp(-2 * (x - [-8, -4, 0, 4, 8]) ** 2).sum(axis=1)
        net = sp.SDCCRegressor(solver, cessation=solver == "fast", random_state=0).fit(x, density)
        assert net.score(x, density) > {"fast": 0.999, "quickprop": 0.8}[solver]
        unceasing = sp.SDCCRegressor(cessation=False, random_state=1).fit(x, density)
        assert unceasing.score(x, density) > 0.999


@pytest.mark.parametrize("bits", [2, 3, 5])
def test_parity_is_learned_though_no_unit_repays_itself(bits):
    X = np.array(list(itertools.product([0, 1], repeat=bits)))
    assert sp.SDCCClassifier(random_state=0).fit(X, X.sum(1) % 2).score(X, X.sum(1) % 2) == 1


def test_a_lightly_weighted_class_is_not_mistaken_for_structure(monkeypatch):
    recruited = []
    recruit = fast.recruit
    monkeypatch.setattr(fast, "recruit", lambda *given: recruited.append(recruit(*given)))
    x = np.random.default_rng(0).random((1000, 1))
    rare = np.arange(1000) < 700
    net = sp.SDCCClassifier(random_state=0).fit(x, rare, sample_weight=np.where(rare, 1, 200))
    assert (net.n_units_, len(recruited)) == (0, 3)


def test_cutting_rows_into_blocks_changes_nothing(monkeypatch):
    x = np.random.default_rng(0).normal(size=(501, 3))
    y = np.sin(x[:, :2] * x[:, 1:])
    net = sp.SDCCRegressor(max_units=3, cessation=False, random_state=0)
    whole = net.fit(x, y).predict(x)
    monkeypatch.setattr(candidates, "_BLOCK", 64)
    np.testing.assert_allclose(net.fit(x, y).predict(x), whole, atol=1e-7)


def test_quickprop_sums_every_block_of_rows():
    rng = np.random.default_rng(0)
    weights, values, errors = (rng.normal(size=s) for s in [(2, 3), (3, 2500), (2, 2500)])
    signs, covariances, slopes = np.array([[1.0, -1], [-1, -1]]), np.ones((2, 2)), np.ones((2, 3))
    _present_rows(weights, values, errors, np.array([3, 3]), signs, covariances, slopes)
    activity = 1 / (1 + np.exp(-weights @ values)) - 0.5
    np.testing.assert_allclose(covariances, activity @ errors.T)
    np.testing.assert_allclose(slopes, -(signs @ errors * (0.25 - activity**2)) @ values.T)
