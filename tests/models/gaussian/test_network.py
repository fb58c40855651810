import numpy as np
import pytest
from helpers import FARM, random_model

import synaprior as sp


def test_a_huge_sample_is_refused():
    with pytest.raises(sp.InputError, match="1,000,000,000 cases of 3 variables pass the limit"):
        FARM.sample(10**9)


@pytest.mark.parametrize("seed", range(5))
def test_parents_come_first_and_depth_counts_the_longest_chain(seed):
    model = random_model(seed, 20)
    arcs = model.slopes.toarray()[np.ix_(model.order, model.order)] != 0
    assert sorted(model.order) == list(range(20))
    assert not np.triu(arcs).any()
    assert np.linalg.matrix_power(arcs, model.depth - 1).any()
    assert not np.linalg.matrix_power(arcs, model.depth).any()


def test_a_cycle_is_named_without_its_descendants():
    parents = {"leaf": "a", "a": "c", "b": "a", "c": "b"}
    with pytest.raises(sp.InputError, match="cycle: a -> b -> c -> a;"):
        sp.GaussianNetwork.from_nodes({name: sp.Node({p: 1}) for name, p in parents.items()})
