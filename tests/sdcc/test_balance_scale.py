from dataclasses import replace

import numpy as np
import pytest
from helpers import cli

from synaprior.examples.balance_scale import CASCADE, TARGETS
from synaprior.sdcc import balance_scale as scale
from synaprior.sdcc.curriculum import develop
from synaprior.sdcc.training import grow


def test_the_problems_are_those_of_the_uci_table():
    assert np.bincount(scale.SIDE + 1).tolist() == [288, 49, 288]
    assert [kind.sum() for kind in scale.TYPES.values()] == [25, 100, 100, 88, 88, 24]


def test_children_who_follow_a_rule_are_diagnosed_with_it():
    left_weight, left_distance, right_weight, right_distance = scale.PROBLEMS.T
    first = np.sign(left_weight - right_weight)
    second = np.where(first == 0, np.sign(left_distance - right_distance), first)
    fourth = np.sign(left_weight * left_distance - right_weight * right_distance)
    test = scale.draw_test(np.random.default_rng(0))
    scores = [(answers == fourth)[test].sum(axis=1) for answers in (first, second, fourth, -fourth)]
    guessing = [4, 4, 4, 1, 2, 1]
    assert scale.diagnose(np.array([*scores, guessing])).tolist() == [1, 2, 4, 0, 3]


def test_the_training_set_grows_by_one_and_keeps_its_bias():
    counts = scale.lessons(0.9, 2000, np.random.default_rng(0))
    assert counts.sum(axis=1).tolist() == list(range(100, 2100)) and counts[0].max() == 1
    assert (
        0.88 < np.average(scale.PROBLEMS[:, 1] == scale.PROBLEMS[:, 3], weights=counts[-1]) < 0.92
    )


def test_one_lesson_repeated_is_ordinary_training_on_its_rows():
    counts = scale.lessons(0.9, 1, np.random.default_rng(0))[0]
    settings = replace(CASCADE, max_units=1, max_epochs=8)
    *_, (outputs, units) = develop(scale.PROBLEMS, TARGETS, np.tile(counts, (16, 1)), settings, 3)
    network = grow(scale.PROBLEMS, TARGETS + 0.5, settings, 3, classes=True, weights=counts)
    assert units == network.n_units == 1
    np.testing.assert_allclose(outputs + 0.5, network(scale.PROBLEMS), atol=1e-6)


@pytest.mark.slow
def test_rule_one_needs_the_bias_and_no_hidden_units():
    rows = cli("example", "balance-scale").stdout.splitlines()[-6:-2]
    biased, fair, biased_control, fair_control = (int(row.split()[-8]) for row in rows)
    assert min(biased, biased_control) >= 8 and max(fair, fair_control) <= 3
