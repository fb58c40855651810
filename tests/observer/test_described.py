import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import synaprior as sp

PRIOR = {"ill": 0.1, "well": 0.9}
LIKELIHOODS = {"ill": stats.norm(1, 1).pdf, "well": stats.norm(0, 1).pdf}
TEST = {"ill": {"positive": 0.8, "negative": 0.2}, "well": {"positive": 0.0, "negative": 1.0}}
XS = np.linspace(-2, 3, 21)
BAYES = 1 / (1 + 9 * np.exp(0.5 - XS))


@pytest.fixture(scope="module")
def observer():
    return sp.learn_observer(PRIOR, LIKELIHOODS, (-5, 5), rng=0)


@pytest.fixture(scope="module")
def papers():
    return sp.learn_observer(
        PRIOR, LIKELIHOODS, (-5, 5), readout="linear", solver="quickprop", rng=0
    )


def test_the_posterior_is_bayes_rule(observer):
    assert observer.prior().to_dict() == pytest.approx(PRIOR)
    np.testing.assert_allclose(observer.posterior(XS)["ill"], BAYES, atol=5e-4)
    assert observer.posterior(pd.Series([1.0], ["a"])).index.tolist() == ["a"]


@pytest.mark.parametrize(
    ("make", "support"),
    [
        (lambda s: stats.norm(2 * s, 0.7 + s), (-9, 11)),
        (lambda s: stats.gamma(0.7 + 3 * s), (-1, 30)),
        (lambda s: stats.beta(0.5 + 6 * s, 2), (0, 1)),
        (lambda s: stats.t(3, s), (-99, 99)),
    ],
    ids=["normal", "gamma", "beta", "t"],
)
def test_fifty_observations_stay_on_bayes(make, support):
    """The truth has a close rival on each side, and a far one that the prior favours."""
    family, prior = [make(s / 11) for s in (0, 6, 7, 8)], softmax([0, -6, -7, -8])
    observer = sp.learn_observer(dict(enumerate(prior)), dict(enumerate(family)), support, rng=0)
    xs = family[2].rvs(50, random_state=0)
    right = softmax(np.cumsum([f.logpdf(xs) for f in family], axis=1).T + np.log(prior), axis=1)
    assert np.abs(observer.posterior(xs, sequential=True) - right).sum(axis=1).max() / 2 < 0.006


def test_swapping_in_exact_modules_shows_where_the_papers_error_arises(papers):
    def error(**swaps):
        return np.abs(papers.with_exact(**swaps).posterior(XS)["ill"] - BAYES).max()

    assert error(prior=PRIOR, likelihoods=LIKELIHOODS, bayes=True) < 1e-12
    assert 1e-4 < error(prior=PRIOR, likelihoods=LIKELIHOODS) < 0.1
    assert 1e-4 < error(prior=PRIOR, bayes=True) < 0.15


def test_the_linear_wiring_is_bayes_rule_for_many_hypotheses():
    prior, family = {0: 0.2, 1: 0.5, 2: 0.3}, {h: stats.norm(h, 0.3).pdf for h in range(3)}
    observer = sp.learn_observer(prior, family, (-1, 3), readout="linear", rng=0)
    joint = np.array([prior[h] * family[h](0.6) * family[h](0.4) for h in prior])
    exact = observer.with_exact(prior=prior, likelihoods=family, bayes=True)
    np.testing.assert_allclose(
        exact.posterior([0.6, 0.4], sequential=True).iloc[1], joint / joint.sum()
    )


@pytest.mark.parametrize("seed", range(5))
def test_decay_raises_the_prior_to_a_power_and_entropy_to_its_ceiling(seed):
    prior = np.random.default_rng(seed).dirichlet(np.full(20, 0.3))
    stated = dict(enumerate(prior))
    observer = sp.learn_observer(stated, dict.fromkeys(stated, TEST["ill"]), rng=seed)
    np.testing.assert_allclose(
        observer.decayed(0.2, 6).prior(), softmax(0.8**6 * np.log(prior)), 1e-5
    )
    entropy = observer.forgetting(0.2, 80)["entropy"]
    assert (np.diff(entropy) > -1e-12).all()
    assert entropy.iloc[-1] == pytest.approx(np.log2(20))


def test_the_papers_decay_scales_every_weight():
    x = np.linspace(3, 9, 40)[:, None]
    net = sp.SDCCRegressor(max_units=1, random_state=0).fit(x, np.tanh(x[:, 0] - 5) + 7).network_
    (bias, slope, _), (out_bias, direct, via) = (
        net.decayed(1).hidden_weights[0],
        net.decayed(1).output_weights[-1, 0] * net.output_scales,
    )
    for kept in (1, 0.5):
        hidden = 1 / (1 + np.exp(-kept * (bias + slope * x))) - 0.5
        by_hand = kept * (out_bias + direct * x + via * hidden)
        np.testing.assert_allclose(net.decayed(kept, hidden=True)(x), by_hand)
    np.testing.assert_allclose(net.decayed(1)(x), net(x))


def test_older_unrehearsed_priors_are_neglected_more(observer):
    never, early, late = (observer.decayed(0.2, 10, rehearsals=r).entropy() for r in ([], [2], [8]))
    assert never > early > late > observer.entropy()
    assert observer.decayed(0.2, 2).decayed(0.2, 8).entropy() == pytest.approx(never)


def test_likelihoods_decay_only_when_asked(observer):
    assert observer.decayed(0.5, 1).likelihood(XS).equals(observer.likelihood(XS))
    decayed = observer.decayed(0.5, 1, likelihoods=True).likelihood(XS)
    np.testing.assert_allclose(decayed, np.sqrt(observer.likelihood(XS)))


def test_categories_counts_and_several_columns():
    assert sp.learn_observer(PRIOR, TEST).posterior(["positive", "NEGATIVE"])["ill"].tolist() == (
        pytest.approx([1, 0.02 / 0.92])
    )
    both = {h: {"x": LIKELIHOODS[h], "n": stats.poisson(m)} for h, m in (("ill", 4), ("well", 2))}
    observer = sp.learn_observer(PRIOR, both, {"x": (-5, 5), "n": range(20)}, rng=0)
    odds = np.exp(1.5 - 0.5) * 2**3 * np.exp(-2) / 9
    assert observer.posterior({"n": 3, "x": 1.5}).at[0, "ill"] == pytest.approx(
        odds / (1 + odds), abs=1e-3
    )


@pytest.mark.slow
def test_a_continuous_hypothesis_gives_the_conjugate_posterior_on_any_grid():
    observer = sp.learn_continuous_observer(stats.norm.pdf, stats.norm.pdf, (-5, 5), (-4, 4), rng=0)
    for grid in (np.linspace(-4, 4, 57), np.sinh(np.linspace(-2, 2, 90))):
        posterior = observer.on_grid(grid).posterior([1.0, 2.0], sequential=True).iloc[-1]
        assert posterior @ grid == pytest.approx(1, abs=0.01)
        assert posterior @ (grid - 1) ** 2 == pytest.approx(1 / 3, abs=0.01)


def test_nothing_is_extrapolated_and_the_impossible_is_named(observer):
    with pytest.raises(sp.InputError, match="row 2: 7 is outside the learned support"):
        observer.posterior([0, 7])
    apart = {"ill": stats.uniform(0, 1), "well": stats.uniform(2, 1)}
    gapped = sp.learn_observer(PRIOR, apart, (0, 3), rng=0)
    assert gapped.posterior([0.0, 3.0])["ill"].tolist() == [1, 0]
    with pytest.raises(sp.InputError, match="1.5 is impossible under every hypothesis"):
        gapped.posterior([1.5])
    with pytest.raises(sp.InputError, match="row 2: .* the earlier rows left possible"):
        gapped.posterior([0.5, 2.5], sequential=True)


def test_the_sliver_beside_a_jump_is_refused():
    steps = {"ill": lambda x: np.where(x < 0.5, 0.5, 1.5), "well": np.ones_like}
    observer = sp.learn_observer({"ill": 0.5, "well": 0.5}, steps, support=(0, 1), rng=0)
    np.testing.assert_allclose(observer.posterior([0.3, 0.8])["ill"], [1 / 3, 0.6], atol=0.01)
    with pytest.raises(sp.ComputationError, match="'ill' is too rough at this observation"):
        observer.posterior(np.linspace(0.499, 0.501, 99))


@pytest.mark.slow
def test_a_density_that_cannot_be_learned_is_refused():
    rough = {"ill": lambda x: 1 + 0.9 * np.sin(3000 * x), "well": np.ones_like}
    with pytest.raises(sp.ComputationError, match="too rough for 60 units"):
        sp.learn_observer({"ill": 0.5, "well": 0.5}, rough, support=(0, 1), rng=0)


def test_percentages_and_a_prior_of_zero():
    assert sp.learn_observer({"ill": 10, "well": 90}, TEST).prior()["ill"] == pytest.approx(0.1)
    assert sp.learn_observer({"ill": "0%", "well": "100%"}, TEST).prior()["ill"] == 0


@pytest.mark.parametrize(
    ("prior", "likelihoods", "message"),
    [
        ({"ill": 0.1, "well": 0.7}, LIKELIHOODS, "sum to 0.8"),
        ({"ill": -0.1, "well": 1.1}, LIKELIHOODS, "negative"),
        (PRIOR, {"ill": stats.norm.pdf}, "'well' has no likelihood"),
        (PRIOR, {"ill": stats.norm.logpdf, "well": stats.norm.pdf}, "cannot be negative"),
        (PRIOR, {"ill": stats.poisson(3).pmf, "well": stats.norm.pdf}, "for counts list"),
    ],
)
def test_bad_descriptions_are_named(prior, likelihoods, message):
    with pytest.raises(sp.InputError, match=message):
        sp.learn_observer(prior, likelihoods, (-5, 5))


def test_observers_survive_the_round_trip(observer, papers, tmp_path):
    for original in (observer.decayed(0.2, 3), papers):
        sp.save(original, tmp_path / "o")
        assert sp.load(tmp_path / "o").posterior(XS).equals(original.posterior(XS))
