"""Long work is cut up, or moved off the main thread, so that Ctrl-C is heard."""

import signal
import threading

import numpy as np
import pytest

import synaprior as sp
from synaprior.sdcc import growth
from synaprior.sdcc.problems import module_1
from synaprior.support import interrupts


@pytest.mark.parametrize("solver", ["fast", "quickprop"])
def test_short_calls_on_another_thread_grow_the_same_network(solver, monkeypatch):
    (inputs, posteriors), _ = module_1()
    net = sp.SDCCRegressor(solver, max_units=3, random_state=0)
    whole = net.fit(inputs, posteriors).predict(inputs)
    monkeypatch.setattr(growth, "_WORK_PER_CALL", 1)
    monkeypatch.setattr(interrupts, "_LONG", 0)
    np.testing.assert_array_equal(net.fit(inputs, posteriors).predict(inputs), whole)


def test_ctrl_c_is_heard_in_the_middle_of_a_call_and_ends_the_job():
    heard, ended, went_on = threading.Event(), threading.Event(), []

    def job():
        try:
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            heard.wait(60)
            went_on.append(True)
        finally:
            ended.set()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interrupts.interruptibly(job, np.inf)
    finally:
        signal.signal(signal.SIGINT, before)
    heard.set()
    assert ended.wait(60) and not went_on


def test_an_error_on_the_other_thread_is_raised_here():
    with pytest.raises(ZeroDivisionError):
        interrupts.interruptibly(lambda: 1 / 0, np.inf)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_too_many_classes_are_refused_before_they_take_memory():
    with pytest.raises(sp.InputError, match="limit of 5,000"):
        sp.SDCCClassifier().fit(np.zeros((300_000, 1)), np.arange(300_000))
