"""What the README says of observers, and their limits."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import synaprior as sp

TEST = {"ill": {"positive": 0.8, "negative": 0.2}, "well": {"positive": 0.1, "negative": 0.9}}
PRIOR = {"ill": 0.1, "well": 0.9}


def test_only_the_papers_bayes_module_has_hidden_units():
    default, papers = (sp.learn_observer(PRIOR, TEST, readout=r, rng=0) for r in ("log", "linear"))
    assert default.bayes_module.network.n_units == 0 < papers.bayes_module.network.n_units


@pytest.mark.slow
def test_the_benchmarks_worst_family_stays_within_the_stated_distance_of_bayes():
    """Four neighbours among the benchmark's dozen, each of which takes seconds to learn."""
    rng = np.random.default_rng(0)
    family, prior = [stats.laplace(s / 11) for s in range(4)], rng.dirichlet(np.ones(4))
    observer = sp.learn_observer(dict(enumerate(prior)), dict(enumerate(family)), (-15, 15), rng=0)
    for truth in family:
        xs = truth.rvs(50, random_state=rng)
        logs = np.cumsum([each.logpdf(xs) for each in family], axis=1).T + np.log(prior)
        gaps = np.abs(observer.posterior(xs, sequential=True) - softmax(logs, axis=1))
        assert gaps.sum(axis=1).max() / 2 < 0.006


def test_endless_input_is_refused():
    observer = sp.learn_observer(PRIOR, TEST, rng=0)
    with pytest.raises(sp.InputError, match="at most 100,000"):
        observer.forgetting(0.1, 10**9)
    with pytest.raises(sp.InputError, match="the rehearsals pass the limit"):
        observer.decayed(0.1, 5, rehearsals=itertools.count(1))
    with pytest.raises(sp.InputError, match="1,000,000,000 categories, past the limit"):
        sp.learn_observer(PRIOR, dict.fromkeys(PRIOR, stats.poisson(2)), range(10**9))
