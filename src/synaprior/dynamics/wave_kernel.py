"""The step of ``waves.py`` as machine code: read that first.

A pool's rates are worked out only when they are read, so a wave costs as much as the tree is large.
"""

from typing import NamedTuple

import numpy as np

from synaprior.dynamics.propagation import VETO
from synaprior.dynamics.run import Run, State
from synaprior.support.checks import Floats, Indices, Mask
from synaprior.support.fast_math import exp_as_ratio
from synaprior.support.jit import kernel_part, lean_kernel
from synaprior.wiring.connection import Rows, row_times
from synaprior.wiring.wiring import Wiring

# A separator passes on at least this, so that a message stays finite and can be taken off again.
LEAST_RATE = 1e-130
_SILENT = -700.0


class Wave(NamedTuple):
    relaxation: float
    maximise: bool
    period: int


class _Circuit(NamedTuple):
    tables: Rows
    vetoes: Rows
    evidence: Rows
    messages: Rows
    sums: Rows
    strengths: Floats
    starts: Indices  # Of each pool's cells: the cliques, then the separators.
    n_cliques: int
    n_likelihoods: int
    senders: Indices  # For each edge up, then each edge down.
    by_turn: Indices
    turn_starts: Indices


class _Case(NamedTuple):
    currents: Floats
    decoded: Floats
    steady: Floats  # Each clique cell's input from tables and evidence.
    stale: Mask  # Cliques whose input has changed since their rates were worked out.
    sent: Floats


def advance(run: Run, wave: Wave, n_steps: int, tolerance: float) -> None:
    wiring = run.wiring
    if "waves" not in wiring.prepared:
        wiring.prepared["waves"] = _prepared(wiring)
    circuit, state = wiring.prepared["waves"], run.state
    if "waves" not in run.workspace:
        steady, sent = np.empty((2, wiring.spans["clique"].stop))
        run.workspace["waves"] = steady, np.empty(circuit.n_cliques, bool), sent
    scratch, judged = run.workspace["waves"], not run.parameters.marginals.size
    _advance(circuit, wave, state, scratch, int(n_steps), float(tolerance), judged)


def _prepared(wiring: Wiring) -> _Circuit:
    cliques, separators, messages, _ = wiring.layers
    names = ("tables", "vetoes", "evidence", "messages", "sums")
    tables, vetoes, evidence, incoming, sums = (wiring.connections[name].rows for name in names)
    by_turn = np.argsort(wiring.order, kind="stable")
    return _Circuit(
        tables,
        vetoes,
        evidence,
        incoming,
        sums,
        np.array(wiring.strengths),
        np.concatenate([cliques.starts, cliques.starts[-1] + separators.starts[1:]]),
        len(cliques.starts) - 1,
        len(wiring.answer_layer.pool),
        cliques.pool[sums.columns[sums.starts[messages.starts[:-1]]]],
        by_turn,
        np.searchsorted(wiring.order[by_turn], np.arange(wiring.depth + 1)),
    )


@lean_kernel
def _advance(
    circuit: _Circuit,
    wave: Wave,
    state: State,
    scratch: tuple[Floats, Mask, Floats],
    n_steps: int,
    tolerance: float,
    judged: bool,
) -> None:
    for row in range(len(state.steps)):
        last = min(state.steps[row] + n_steps, state.step_limit[row])
        if not (state.steps[row] < last and tolerance < state.error[row]):
            continue
        case = _Case(
            state.currents[row], state.decoded[row], *scratch
        )
        likelihoods, gates = state.probe[row], state.probe[row, circuit.n_likelihoods :]
        for i in range(len(case.steady)):
            case.steady[i] = row_times(circuit.tables, i, gates) + row_times(circuit.vetoes, i, gates)
            case.steady[i] += row_times(circuit.evidence, i, likelihoods)
        case.stale[:] = True
        if state.steps[row] == 0:
            for pool in range(circuit.n_cliques, len(circuit.starts) - 1):
                _fire(circuit, case, pool)

        while state.steps[row] < last and tolerance < state.error[row]:
            clock = state.steps[row] - state.onset[row]
            phase = clock % wave.period
            if phase > 0:
                turn = (phase - 1) // 2
                for k in range(circuit.turn_starts[turn], circuit.turn_starts[turn + 1]):
                    if phase % 2:
                        _sum(circuit, wave, case, circuit.by_turn[k])
                    else:
                        _send(circuit, wave, case, circuit.by_turn[k])
            state.steps[row] += 1
            if phase == wave.period - 1 or state.steps[row] == last:
                for clique in range(circuit.n_cliques):
                    _refresh(circuit, case, clique)
                if judged:
                    early = clock + 1 < wave.period
                    state.error[row] = 1.0 if early else _disagreement(circuit, wave, case)


@kernel_part
def _edge(circuit: _Circuit, message: int) -> tuple[int, int, int, int]:
    """Its separator's pool, that pool's first cell and size, and its first row among messages."""
    n_edges, first_separator = len(circuit.senders) // 2, circuit.starts[circuit.n_cliques]
    pool = circuit.n_cliques + message % n_edges
    first = circuit.starts[pool]
    row = first - first_separator + (message >= n_edges) * (circuit.starts[-1] - first_separator)
    return pool, first, circuit.starts[pool + 1] - first, row


@kernel_part
def _pool_rates(circuit: _Circuit, wave: Wave, case: _Case, row: int, size: int) -> None:
    sums = circuit.sums
    for k in range(size):
        if wave.maximise:
            case.sent[k] = 0.0
            for arc in range(sums.starts[row + k], sums.starts[row + k + 1]):
                case.sent[k] = max(case.sent[k], sums.values[arc] * case.decoded[sums.columns[arc]])
        else:
            case.sent[k] = row_times(sums, row + k, case.decoded)


@kernel_part
def _sum(circuit: _Circuit, wave: Wave, case: _Case, message: int) -> None:
    pool, first, size, row = _edge(circuit, message)
    _refresh(circuit, case, circuit.senders[message])
    _pool_rates(circuit, wave, case, row, size)
    for k in range(size):
        case.currents[first + k] = np.log(max(case.sent[k], LEAST_RATE))
    _fire(circuit, case, pool)
    _inhibit(circuit, case, pool, 0.0)  # By the next step, it hears only its normalised self.


@kernel_part
def _send(circuit: _Circuit, wave: Wave, case: _Case, message: int) -> None:
    opposite = (message + len(circuit.senders) // 2) % len(circuit.senders)
    _, first, size, row = _edge(circuit, message)
    own, other = circuit.starts[-1] + row, circuit.starts[-1] + _edge(circuit, opposite)[3]
    for k in range(size):
        news = np.log(max(case.decoded[first + k], LEAST_RATE)) - case.currents[other + k]
        case.currents[own + k] += wave.relaxation * (news - case.currents[own + k])
        case.decoded[own + k] = case.currents[own + k]
    case.stale[circuit.senders[opposite]] = True


@kernel_part
def _refresh(circuit: _Circuit, case: _Case, clique: int) -> None:
    if case.stale[clique]:
        case.stale[clique], messages = False, case.currents[circuit.starts[-1] :]
        for i in range(circuit.starts[clique], circuit.starts[clique + 1]):
            case.currents[i] = case.steady[i] + row_times(circuit.messages, i, messages)
        _fire(circuit, case, clique)


@kernel_part
def _fire(circuit: _Circuit, case: _Case, pool: int) -> None:
    """From a pool's potentials, in ``currents``, to its normalised currents and rates."""
    cells = slice(circuit.starts[pool], circuit.starts[pool + 1])
    currents, rates, strengths = case.currents[cells], case.decoded[cells], circuit.strengths[cells]
    peak, total = -np.inf, 0.0
    for i in range(len(currents)):
        peak = max(peak, currents[i])
    for i in range(len(currents)):
        above, below = exp_as_ratio(max(currents[i] - peak, _SILENT))
        rates[i] = (currents[i] - peak > _SILENT) * strengths[i] * above / below
    for i in range(len(currents)):
        total += rates[i]
    total = total if total > 0 else 1.0
    divisor, share = np.log(total), 1 / total
    for i in range(len(currents)):
        currents[i], rates[i] = currents[i] - peak - divisor, rates[i] * share
    _inhibit(circuit, case, pool, peak + divisor)


@kernel_part
def _inhibit(circuit: _Circuit, case: _Case, pool: int, level: float) -> None:
    place = len(case.currents) - (len(circuit.starts) - 1) + pool
    case.currents[place] = case.decoded[place] = level


@kernel_part
def _disagreement(circuit: _Circuit, wave: Wave, case: _Case) -> float:
    worst = 0.0
    for message in range(len(circuit.senders)):
        _, first, size, row = _edge(circuit, message)
        _pool_rates(circuit, wave, case, row, size)
        total = gap = 0.0
        for k in range(size):
            total += case.sent[k]
        for k in range(size):
            gap += abs(case.sent[k] / total - case.decoded[first + k])
        worst = max(worst, gap / 2)
    for level in case.decoded[len(case.decoded) - (len(circuit.starts) - 1) :]:
        worst = 1.0 if level < VETO / 2 else worst
    return worst
