"""The two accounts whose answers run through grown modules, and a control with none."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from synaprior.errors import InputError
from synaprior.judgements.account import Account, LinearAccount
from synaprior.judgements.trials import Trials
from synaprior.observer import teaching
from synaprior.observer.modules import NEAREST_TO_EDGE, CurveModule, PlainModule
from synaprior.observer.observations import Column
from synaprior.observer.readouts import LogReadout
from synaprior.sdcc.growth import Settings
from synaprior.sdcc.network import CascadeNetwork
from synaprior.sdcc.problems import bayes_grid
from synaprior.sdcc.training import grow
from synaprior.support.checks import Array

_MODULE_1_UNITS = 6
# Observers whose prior and likelihood modules have kept these shares of their weights. The
# last has had them strengthened, and so is overconfident.
_RETENTIONS = [(1, 1), (0, 1), (1, 0), (0.5, 1), (1, 0.5), (0.4, 0.4), (0.15, 0.15), (3, 3)]
CHANNELS = [
    *(f"prior_{prior:g}_likelihood_{likelihood:g}" for prior, likelihood in _RETENTIONS),
    *("hit_rate", "false_alarm_rate", "joint", "bias"),
    *(f"unit_{k + 1}" for k in range(_MODULE_1_UNITS)),
]
# People who follow one exact rule put all their weight on one of these channels.
_RULE_CHANNELS = [0, 1, 2, CHANNELS.index("hit_rate"), CHANNELS.index("joint")]
# What the control has in place of the hidden units.
_PRODUCTS = ("prior", "prior_false_alarm", "hit_false_alarm", "prior_2", "hit_2", "false_alarm_2")


@dataclass(frozen=True, eq=False)
class JudgementModules:
    """The networks that everyone shares. They are grown on mathematics, never on answers.

    ``reader`` is modules 2 and 3 for a stated problem: it learns the log of a probability that
    it is told. ``combiner`` is the log readout's module 1, and ``module_1`` is the paper's.
    """

    reader: CurveModule
    combiner: PlainModule
    module_1: CascadeNetwork

    def read(self, trials: Trials) -> tuple[Array, Array]:
        """Log priors and log likelihoods, a column per hypothesis."""
        return trials.once(self.read_priors), trials.once(self.read_likelihoods)

    def read_priors(self, trials: Trials) -> Array:
        return self._logs(trials.priors)

    def read_likelihoods(self, trials: Trials) -> Array:
        scale = trials.likelihoods.max(axis=1, keepdims=True)  # Keeps long sequences in range.
        return self._logs(trials.likelihoods / scale) + self._logs(scale)

    def posteriors(self, priors: Array, likelihoods: Array) -> Array:
        """The modules' outputs are linear in their output weights, so decay just scales them."""
        joint = self.combiner(np.column_stack([priors.ravel(), likelihoods.ravel()]))
        joint = joint.reshape(priors.shape)
        return LogReadout.values(joint - np.logaddexp.reduce(joint, axis=1, keepdims=True))

    def channels(self, trials: Trials) -> Array:
        """The signals that a person's output weights read, in the order of ``CHANNELS``."""
        priors, likelihoods = self.read(trials)
        decayed = [self.posteriors(priors * p, likelihoods * q)[:, 0] for p, q in _RETENTIONS]
        joint = self.combiner(np.column_stack([priors[:, 0], likelihoods[:, 0]]))
        inputs = np.exp(np.column_stack([priors[:, 0], likelihoods]))
        hidden = self.module_1.activations(inputs)[-_MODULE_1_UNITS:]
        return np.column_stack(
            [*decayed, inputs[:, 1:], np.exp(joint), np.ones(len(joint)), *hidden]
        )

    def _logs(self, probabilities: Array) -> Array:
        values, places = np.unique(probabilities.clip(NEAREST_TO_EDGE, 1), return_inverse=True)
        return self.reader(values[:, None])[places.reshape(probabilities.shape)]


@cache
def grow_modules(seed: int) -> JudgementModules:
    inputs, posteriors = bayes_grid(np.linspace(0.05, 0.95, 10))
    settings = Settings(max_units=_MODULE_1_UNITS, cessation=False)
    return JudgementModules(
        teaching.curve_module(lambda p: p[:, 0], Column("probability", 0, 1), "reader", seed),
        teaching.bayes_module("log", "fast", seed),
        grow(inputs, posteriors[:, None], settings, seed),
    )


def decay_account(modules: JudgementModules, timed: bool) -> Account:
    """The paper's account: Bayes' rule with a prior module whose weights have decayed."""

    def retention(trials: Trials, values: dict[str, Array]) -> Array:
        return ((1 - values["rate"]) ** trials.delay if timed else values["retention"])[:, None]

    def decayed(trials: Trials, **values: Array) -> Array:
        priors, likelihoods = modules.read(trials)
        return modules.posteriors(priors * retention(trials, values), likelihoods)

    def exact(trials: Trials, **values: Array) -> Array:
        priors = trials.log_priors * retention(trials, values)
        return softmax(priors + trials.log_likelihoods, axis=1)

    parameters = {"rate": (0.01, 0, 1)} if timed else {"retention": (1, 0, 1)}
    kinds = [[0.9]] if timed else [[0.0]]
    control = Account("weighted_prior", exact, parameters, kinds=kinds)
    return Account("decay", decayed, parameters, control=control, kinds=kinds)


class _WeightedChannels(LinearAccount):
    """``formula`` gives the channels, and the parameters are each person's weights on them."""

    def guessed(self, seen: Trials, scored: Array, asked: Trials) -> Array:
        """The channels overlap by design, and the prior on their weights is part of the account."""
        return np.zeros(len(asked.unit), bool)

    def answers(self, trials: Trials, values: Array) -> Array:
        return np.einsum("thp,tp->th", self.slopes(trials, values, values), values[trials.unit])

    def slopes(self, trials: Trials, values: Array, answers: Array) -> Array:
        if trials.n_hypotheses > 2:
            raise InputError(f"account '{self.name}' weighs h1 against h2 alone; try 'decay'")
        assert self.formula is not None
        return trials.once(self.formula)[:, None]


def neural_account(modules: JudgementModules) -> Account:
    """Personal output weights over the shared modules."""
    return _over(CHANNELS, "neural", modules.channels, pooled_formulas())


def pooled_formulas() -> Account:
    """The control for the neural account: as many weights, over exact formulas and no network."""
    return _over([*CHANNELS[:-_MODULE_1_UNITS], *_PRODUCTS], "pooled_formulas", _exact_channels)


def _over(channels: list[str], name: str, formula: Any, control: Account | None = None) -> Account:
    weights, rules = dict.fromkeys(channels, (0, -np.inf, np.inf)), np.eye(len(channels))
    return _WeightedChannels(
        name, formula, weights, control=control, kinds=rules[_RULE_CHANNELS].tolist()
    )


def _exact_channels(trials: Trials) -> Array:
    odds, first, second = trials.log_terms
    posteriors = [expit(p * odds + q * (first - second)) for p, q in _RETENTIONS]
    hit, false_alarm = trials.likelihood_h1, trials.likelihood_h2
    prior, ones = trials.prior, np.ones(len(hit))
    products = prior, prior * false_alarm, hit * false_alarm, prior**2, hit**2, false_alarm**2
    return np.column_stack([*posteriors, hit, false_alarm, prior * hit, ones, *products])
