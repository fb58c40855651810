"""Drawing from each case's chains until they settle."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from synaprior.codes.chains import Chains, Sampling
from synaprior.codes.circuit import Circuit
from synaprior.codes.draws import verdicts
from synaprior.codes.draws.precision import Precision, precision_of
from synaprior.codes.draws.tallies import BatchMeans, Measures, Moments
from synaprior.codes.draws.verdicts import Estimates
from synaprior.codes.failures import PASS_FLAG
from synaprior.codes.question import Fields, Question
from synaprior.codes.settling import Settings
from synaprior.errors import NotSettledError
from synaprior.support import limits, promises
from synaprior.support.batches import Watch, in_batches
from synaprior.support.checks import Floats, Indices

_BLOCK_VALUES = 200_000
# Without n_draws, the draws double until they settle, or until one of these budgets is spent.
FIRST_DRAWS, _MOST_DRAWS, _MOST_VALUES, _MOST_EFFORT = 4000, 512_000, 20_000_000, 1e9
_AIM = 0.7  # Of the tolerance, since stopping at the first pass favours an estimate that is low.


class Errors(NamedTuple):
    """Monte Carlo standard errors, each a table like the one that it is named after."""

    mean: Any
    probabilities: Any


class _Case(NamedTuple):
    estimates: Estimates
    error: float
    reason: str
    n_draws: int
    n_chains: int
    kept: Floats | None


def drawn(
    circuit: Circuit,
    question: Question,
    chains_for: Callable[..., Chains],
    sampling: Sampling,
    settings: Settings,
    seed: int,
    *,
    is_open: bool,
    keep: bool = False,
    starts: Floats | None = None,
) -> Fields:
    """If the number of draws ``is_open``, that in ``sampling`` is only the first to try."""
    model, index, measures = circuit.model, question.index, Measures(circuit.model)
    room = min(_MOST_VALUES, limits.RESULT_VALUES // max(len(index), 1)) // len(model.names)
    most, done = min(_MOST_DRAWS, room) if is_open else 0, dict[int, _Case]()
    tolerance = settings.tolerance or promises.tolerance_for(circuit.wiring.neuron.spiking)

    def judge(row: int, reasons: list[str]) -> str:
        reason = ". Also, ".join(reasons)
        if reasons and settings.on_failure == "raise":
            raise NotSettledError(
                f"row {row + 1}: the draws did not settle: {reason}. To see them anyway, "
                f"{PASS_FLAG}"
            )
        return reason

    def sample_case(rows: Indices, watch: Watch) -> None:
        row, job = int(rows[0]), question.job(len(index) * sampling.n_draws, watch)
        own = sampling if starts is None else sampling._replace(start=starts[row])
        chains = chains_for(question, row, own, np.random.default_rng([seed, row]), job)
        judge(row, reasons := verdicts.foregone(circuit, own, chains))
        length, budget = math.ceil(own.n_draws / chains.n_chains), 0 if reasons else most
        # Whether to draw on must not depend on keep, so the chains are judged by their ranks.
        ranked = keep or (budget >= 2 * own.n_draws and not chains.independent)
        tally = _Tally(chains, measures, length, ranked, watch)
        while True:
            estimates, precision = tally.estimates()
            total, faults = tally.moments.n, chains.faults()
            shown = verdicts.observed(model.names, measures, estimates, chains, total)
            is_lost = np.isnan(estimates.mean).any()
            if 2 * total > budget or chains.effort > _MOST_EFFORT or is_lost:
                break
            if faults and chains.mend():
                tally = _Tally(chains, measures, length, ranked, watch)
            elif not faults and (shown or precision().worst > _AIM * tolerance):
                tally.draw(total // chains.n_chains)
            else:
                break
        error = np.nan
        if not (reasons := reasons + faults + shown):
            # The sd of a variable with two states restates a probability, and needs 40,000 draws.
            left_out = (measures.sizes[measures.variables] == 2) & (not is_open)
            judged = precision().but_for_sds(left_out)
            error, reasons = (
                judged.worst,
                verdicts.imprecise(model.names, measures, judged, tolerance),
            )
        kept = tally.kept if keep else None
        done[row] = _Case(estimates, error, judge(row, reasons), total, chains.n_chains, kept)

    in_batches(np.arange(len(index)), 1, sample_case, settings.n_threads, "sampling")
    return _gathered(measures, index, [done[row] for row in range(len(index))])


class _Tally:
    """A case's draws so far. The blocks are the same whether or not they are kept."""

    def __init__(
        self, chains: Chains, measures: Measures, length: int, keep: bool, watch: Watch
    ) -> None:
        self.chains, self.measures, self.watch = chains, measures, watch
        n_chains, is_batched = chains.n_chains, not (keep or chains.independent)
        self.moments = Moments(measures, n_chains, chains.n_outermost)
        self.kept = np.empty((n_chains, 0, len(measures.sizes))) if keep else None
        self.batches = BatchMeans(measures, n_chains, length) if is_batched else None
        self.draw(length)

    def draw(self, length: int) -> None:
        size = max(1, _BLOCK_VALUES // (self.chains.n_chains * len(self.measures.sizes)))
        if self.kept is not None:
            self.kept = np.pad(self.kept, [(0, 0), (0, length), (0, 0)])
        for left in range(length, 0, -size):
            block = self.chains.draw(min(size, left))
            with np.errstate(invalid="ignore", over="ignore"):  # A chain that ran off is reported.
                self.moments.add(block)
                if self.batches:
                    self.batches.add(block)
            if self.kept is not None:
                self.kept[:, -left:][:, :size] = block
            self.watch()

    @np.errstate(invalid="ignore", over="ignore")
    def estimates(self) -> tuple[Estimates, Callable[[], Precision]]:
        """The precision may take scouts, so it is found only if it is asked for."""
        mean, sd = self.moments.mean_and_sd()
        if self.batches:
            found = self.batches.diagnose()
        elif self.kept is not None and not self.chains.independent:
            found = self.measures.diagnose(self.kept)
        else:
            found = np.array([[1.0], [self.moments.n], [self.moments.n]])
        r_hat, ess, mean_ess = np.where(np.isnan(mean), np.nan, found)
        estimates = Estimates(mean, sd, r_hat, ess, sd / np.sqrt(mean_ess))
        return estimates, cache(partial(precision_of, self.moments, mean_ess, self.chains))


def _gathered(measures: Measures, index: pd.Index, cases: list[_Case]) -> Fields:
    shape = len(cases), len(Estimates._fields), len(measures.variables)
    found = Estimates(*np.reshape([case.estimates for case in cases], shape).swapaxes(0, 1))
    moments, (cosines, sines) = measures.on_circles(found.mean, found.sd), measures.pairs
    error, length = (np.hypot(own[:, cosines], own[:, sines]) for own in (found.mcse, found.mean))
    found.mcse[:, cosines] = error / length
    mean, shares = measures.tables(moments[0], index)

    def worst(values: Floats, combine: np.ufunc) -> pd.DataFrame:
        order = np.argsort(measures.variables, kind="stable")
        firsts = np.unique(measures.variables[order], return_index=True)[1]
        found = combine.reduceat(values[:, order], firsts, 1)
        return pd.DataFrame(found, index, measures.model.columns)

    return {
        "mean": mean,
        "sd": measures.tables(moments[1], index)[0],
        "probabilities": shares,
        "mcse": Errors(*measures.tables(found.mcse, index)),
        "r_hat": worst(found.r_hat, np.maximum),
        "ess": worst(found.ess, np.minimum),
        "status": pd.Series(["unsettled" if case.reason else "settled" for case in cases], index),
        "kept": [case.kept for case in cases],
    } | {
        name: pd.Series([getattr(case, name) for case in cases], index)
        for name in ("error", "reason", "n_draws", "n_chains")
    }
