from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import synaprior as sp

X = np.random.default_rng(0).normal(size=(120, 2))
Y = np.sin(2 * X[:, 0]) * X[:, 1]
both_solvers = pytest.mark.parametrize("solver", ["fast", "quickprop"])
both_tasks = pytest.mark.parametrize(
    ("cls", "y"), [(sp.SDCCRegressor, Y), (sp.SDCCClassifier, np.digitize(Y, [-0.2, 0.2]))]
)


def answers(fitted, **when):
    return getattr(fitted, "predict_proba", fitted.predict)(X, **when)


def grown(solver="quickprop", y=Y, **settings):
    settings = {"snapshots": True, "max_units": 2, "random_state": 0} | settings
    return sp.SDCCRegressor(solver, **settings).fit(X, y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the 27 rows are copies")
@parametrize_with_checks(
    [sp.SDCCRegressor(snapshots=True), sp.SDCCClassifier("quickprop", snapshots=True)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@both_solvers
@both_tasks
def test_the_fit_is_unchanged_and_each_stage_is_at_its_epoch(solver, cls, y, tmp_path):
    plain = cls(solver, max_units=3, random_state=0).fit(X, y)
    sp.save(clone(plain).set_params(snapshots=True).fit(X, y), tmp_path / "n.npz")
    kept = sp.load(tmp_path / "n.npz")
    assert kept.snapshots and kept.history_.equals(plain.history_)
    for stage, epoch in enumerate(plain.history_["epochs"]):
        assert np.array_equal(answers(kept, epoch=epoch), answers(plain, stage=stage))
    assert not np.allclose(answers(kept, epoch=1), answers(kept, epoch=0))


def test_an_epoch_is_what_a_fit_stopped_there_gives():
    every = list((kept := grown()).staged_predict(X, by="epoch"))
    assert len(every) == kept.history_["epochs"].iloc[-1] + 1
    for epoch in (1, 2, 7):
        stopped = grown(snapshots=False, max_units=0, max_epochs=epoch)
        assert np.array_equal(every[epoch], stopped.predict(X))
    recruiting = kept.history_["epochs"][0]
    assert np.array_equal(every[recruiting + 5], every[recruiting])


def test_epochs_of_dropped_units_are_dropped():
    fitted = grown("fast", np.random.default_rng(1).normal(size=len(X)), max_units=9)
    assert fitted.n_units_ == 0
    assert len(list(fitted.staged_predict(X, by="epoch"))) == 2


@both_solvers
def test_a_warm_start_keeps_the_earlier_epochs(solver):
    fitted = grown(solver, warm_start=True)
    before = list(fitted.staged_predict(X, by="epoch"))
    after = list(fitted.set_params(max_units=4).fit(X, Y).staged_predict(X, by="epoch"))
    assert np.array_equal(after[: len(before)], before)
    assert np.array_equal(after[-1], fitted.predict(X))
    with pytest.raises(sp.InputError, match="kept no epochs"):
        fitted.set_params(snapshots=False).fit(X, Y).predict(X, epoch=1)
    with pytest.raises(sp.InputError, match="epoch is 1; give a whole number of at least"):
        fitted.set_params(snapshots=True).fit(X, Y).predict(X, epoch=1)
    with pytest.raises(sp.InputError, match="began with the warm start"):
        fitted.staged_predict(X, by="epoch")


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ({"epoch": -1}, "epoch is -1"),
        ({"epoch": 1.5}, "epoch is 1.5"),
        ({"epoch": 10**6}, "at most"),
        ({"epoch": 1, "stage": 0}, "only one"),
    ],
)
def test_an_epoch_that_never_was_is_refused(when, message):
    with pytest.raises(sp.InputError, match=message):
        grown().predict(X, **when)


def test_too_many_snapshots_are_refused_before_training():
    with pytest.raises(sp.InputError, match="lower max_units or max_epochs"):
        grown(max_epochs=10**7)


def test_snapshots_of_another_network_do_not_load(tmp_path):
    fitted = grown()
    fitted.snapshots_ = replace(fitted.snapshots_, weights=fitted.snapshots_.weights[1:])
    sp.save(fitted, tmp_path / "n.npz")
    with pytest.raises(sp.InputError, match="do not fit their network"):
        sp.load(tmp_path / "n.npz")
