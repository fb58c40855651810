"""One row of the forward algorithm in tuned cells, and the way back."""

from typing import Any, NamedTuple

import numpy as np

from synaprior.codes.population.dynamics.pools import Pools
from synaprior.codes.population.dynamics.propagation import VETO
from synaprior.codes.population.tuned.streams.compiler import LEAST_WEIGHT, in_runs
from synaprior.program.assignment import assign, repeat
from synaprior.program.operations import Operation, Program
from synaprior.program.signals import Signal, project, signal
from synaprior.program.wiring import Wiring
from synaprior.run.loop import smoothing_program, streaming_program

_GAIN = 1 / LEAST_WEIGHT  # So that no product of a rate and a weight underflows.
_UNREACHED = -1e9  # The log probability of a cell that hears nothing.
_TAPE_VALUES, _MOST_ROWS = 400_000, 256


class Form(NamedTuple):
    is_gated: bool  # Whether the transition comes with each row's input.
    reads_lags: bool  # Whether anything is heard by the lags, or read from them,
    reads_pairs: bool  # and from each synapse of the transition.
    floor: float = 0.0  # What is added to each cell's prediction.


class Row:
    """The ``inputs`` are the pool's log likelihoods, any for the lags, and any transition. The
    ``results`` are the log evidence, the pool's rates, and any posterior of the lags and pairs.
    """

    def __init__(self, wiring: Wiring, form: Form) -> None:
        self.wiring, self.form, self.pools = wiring, form, Pools(wiring)
        (n_reached, n), cells = self.pools.weights["transition"].shape, wiring.n_populations
        self.currents, self.belief = self.pools.state.currents[:cells], signal("belief", n)
        sizes: tuple[int, ...] = cells, n * form.reads_lags, n_reached * n * form.is_gated
        self.inputs, (self.heard, self.heard_by_lags, table) = _parts("inputs", sizes)
        self.table: Any = table.reshaped(n_reached, n) if form.is_gated else None
        sizes = 1, cells, n * form.reads_lags, n_reached * n * form.reads_pairs
        self.results, (self.log_evidence, self.rates, self.lags, self.pairs) = _parts(
            "results", sizes
        )
        self.sent, self.predicted = signal("", n), signal("", n_reached)
        self.n_rows = int(np.clip(_TAPE_VALUES // self.inputs.rows, 1, _MOST_ROWS))

    def forward(self) -> list[Operation]:
        """After evidence that is impossible, the belief stays as it was."""
        stage = self._predicting() + self._firing()
        stage += self._looking_back(signal("", self.belief.rows)) if self.form.reads_lags else []
        carried = project(self.pools.weights["readout"], self.rates)
        return stage + assign(
            {
                self.belief: np.where(
                    self.log_evidence > VETO / 2, np.maximum(carried, 0), self.belief
                )
            }
        )

    def backward(self) -> list[Operation]:
        """The pool also hears the log likelihood of the ``later`` rows, and passes its own back."""
        later, returned = signal("later", self.belief.rows), signal("", self.belief.rows)
        hindsight = project(self.pools.weights["readout"].T.tocsr(), later)
        stage = self._predicting() + assign({self.currents: self.currents + hindsight})
        stage += self._firing() + self._looking_back(returned)
        return stage + assign({later: np.where(returned > 0, np.log(returned), _UNREACHED)})

    def _predicting(self) -> list[Operation]:
        sent, weights = self.sent, self.pools.weights
        stage = assign({sent: _GAIN * self.belief})
        if self.form.reads_lags:
            stage += assign({sent: sent * np.exp(self.heard_by_lags)})
        if self.form.is_gated:
            arriving = (self.table * sent.reshaped(1, sent.rows)).sum("copies")
        else:
            arriving = project(weights["transition"], sent)
        stage += assign({self.predicted: arriving + _GAIN * self.form.floor})
        logs: Any = np.where(self.predicted > 0, np.log(self.predicted) - np.log(_GAIN), _UNREACHED)
        return stage + assign({self.currents: project(weights["evidence"], logs) + self.heard})

    def _firing(self) -> list[Operation]:
        """Noisy cells are averaged over the row's ``n_steps``."""
        pools, rates = self.pools, self.rates
        normalising, *self.stepping = pools.fire(pools.cliques)
        stage = [normalising, *assign({self.log_evidence: pools.inhibition[0]})]
        if not self.wiring.is_noisy:
            stage += self.stepping + assign({rates: pools.rates})
        else:
            summing = self.stepping + assign({rates: rates + pools.rates})
            stage += assign({rates: 0.0}) + repeat(signal("n_steps"), summing)
        if not self.stepping:
            return stage
        kept: Any = np.maximum(rates, 0)
        return stage + assign({rates: kept / kept.sum()})

    def _looking_back(self, returned: Signal) -> list[Operation]:
        """Each value of the lags gets back its share in predicting the cells that fired."""
        weights, asked = self.pools.weights, signal("", self.predicted.rows)
        fired = project(weights["evidence"].T.tocsr(), self.rates)
        stage = assign(
            {asked: np.where(self.predicted > 1e-10, fired / (self.predicted / _GAIN), 0)}
        )
        if self.form.is_gated:
            stage += assign({returned.reshaped(1, returned.rows): (self.table * asked).sum()})
        else:
            stage += assign({returned: project(in_runs(weights["transition"].T.toarray()), asked)})
        if self.form.reads_pairs:
            sent = self.sent.reshaped(1, returned.rows) / _GAIN
            stage += assign(
                {self.pairs.reshaped(asked.rows, returned.rows): self.table * asked * sent}
            )
        if self.form.reads_lags:
            stage += assign({self.lags: self.sent / _GAIN * returned})
            stage += assign({returned: returned * np.exp(self.heard_by_lags)})
        return stage


def following(wiring: Wiring, form: Form, is_smoothing: bool = False) -> tuple[Program, int]:
    """The program, and the most rows that it takes at once. Its stage "step" fires once more."""
    if (key := (form, is_smoothing)) not in wiring.prepared:
        row = Row(wiring, form)
        if is_smoothing:
            parts = row.forward(), row.backward(), row.inputs, row.belief, row.results
            program = smoothing_program(*parts, row.n_rows)
        else:
            program = streaming_program(row.forward(), row.inputs, row.results, row.n_rows)
        wiring.prepared[key] = Program({**program.stages, "step": row.stepping}), row.n_rows
    return wiring.prepared[key]


def _parts(name: str, sizes: tuple[int, ...]) -> tuple[Signal, list[Signal]]:
    whole, ends = signal(name, sum(sizes)), np.cumsum(sizes).tolist()
    return whole, [whole[end - size : end] for size, end in zip(sizes, ends, strict=True)]
