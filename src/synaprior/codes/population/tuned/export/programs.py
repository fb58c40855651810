"""The circuit beside an undamaged twin with every second cell, by which its error is judged."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from synaprior.cells.population import designed_population
from synaprior.codes.circuit import Circuit
from synaprior.codes.exporting import Exports, OnnxProgram, Options
from synaprior.codes.population.dynamics.pools import Pools, marginals
from synaprior.codes.population.dynamics.propagation import VETO, Expected, in_rate_cells
from synaprior.codes.population.tuned.export.formulas import atan2
from synaprior.codes.population.tuned.export.inputs import Inputs, gathering
from synaprior.codes.population.tuned.factors import Factors
from synaprior.codes.population.tuned.readout import BEYOND, EDGE
from synaprior.codes.population.tuned.streams.compiler import wired
from synaprior.codes.population.tuned.streams.pool import Pool, efficacy_of
from synaprior.codes.population.tuned.streams.row import Row
from synaprior.codes.population.tuned.streams.stages import Stages
from synaprior.errors import InputError
from synaprior.models.nonlinear.evidence import prepare_evidence
from synaprior.models.nonlinear.reduction import as_equations
from synaprior.program.assignment import assign
from synaprior.program.signals import Signal, project, signal
from synaprior.program.wiring import Wiring
from synaprior.run.stopping import ResidualBound
from synaprior.support import circular, promises


class _Twin(NamedTuple):
    inputs: Inputs
    rates: dict[int, Any]  # Of each pool.
    log_evidence: Any


def _settling(circuit: Circuit, options: Options) -> OnnxProgram:
    options.refuse("stream")
    factors, values, stage = Factors(as_equations(circuit.model)), _values(circuit), list[Any]()
    grids, model = circuit.layout.grids(factors), factors.model
    is_seen = ~np.isnan(prepare_evidence(model, options.case).values)
    given = tuple(i for i in grids if is_seen[:, i].mean() == 1 and not model.states[i])
    own, probe = (
        _settled(circuit.rule, wiring, Inputs(factors, grids, values, stage, probing, given))
        for wiring, probing in ((circuit.wiring, False), (in_rate_cells(circuit.design), True))
    )
    return _judged(circuit, own, probe)[0]


def _settled(rule: Any, wiring: Wiring, inputs: Inputs) -> _Twin:
    pools, stopping, first = Pools(wiring), ResidualBound(), 0
    for i, equation in enumerate(inputs.factors.model.equations):
        scope, gate = inputs.factors.scopes[i], 1.0
        if (grid := inputs.grids.get(i)) is None:
            logs = inputs.likelihood(i)
        elif i in inputs.given:
            logs, gate = inputs.likelihood(i) + inputs.clamp(i, scope), 0.0
        elif inputs.is_told(i):
            logs, gate = inputs.chances(i) + inputs.clamp(i, scope), 0.0
        elif equation.states:
            gate = 1 - inputs.is_seen(i)
            logs = np.where(gate, 0.0, inputs.chances(i) + inputs.clamp(i, scope))
        else:
            logs = inputs.spread(grid.log_widths, (i,), scope)
        if grid and inputs.probing and not (equation.is_discrete or i in inputs.given):
            logs = logs + np.where(inputs.sources((i,), scope) % 2, VETO, np.log(2))
        cells = slice(first, first := first + len(inputs.sources((), scope)))
        inputs.stage.extend(assign({pools.likelihoods[cells]: logs, pools.gates[i]: gate}))
    needed = stopping.step_limits(rule.steps_needed(wiring, Expected(np.zeros((1, 0)))))
    n_waves = max(1, int(needed[0]) // rule.steps_per_check(wiring))
    inputs.stage.extend(assign({pools.state.error: np.inf}) + pools.take_input())
    inputs.stage.extend(rule.until_settled(pools, n_waves, stopping.tolerance, None))
    total: Any = pools.inhibition[pools.cliques].sum()
    ends = wiring.answer_layer.starts.tolist()
    found = inputs.held(marginals(wiring, pools.rates), ends[-1])
    if inputs.probing:
        total = np.where(pools.state.error <= stopping.tolerance, total, np.nan)
    hidden = (i for i in sorted(inputs.grids) if i not in inputs.given)
    return _Twin(inputs, {i: found[ends[i] : ends[i + 1]] for i in hidden}, total)


def _tracking(circuit: Circuit, options: Options) -> OnnxProgram:
    """One call takes one row of each stream. The state is 1 once a row has been taken, and then
    the twins' beliefs.
    """
    stages, values, stage = Stages(circuit.model), _values(circuit), list[Any]()
    half = circuit.layout.thinned(stages, 2)
    coarse = wired(stages, half, designed_population("exponential", 1, 0))
    pools = [
        Pool(stages, circuit.layout, circuit.wiring, efficacy_of(circuit.wiring, circuit.design)),
        Pool(stages, half, coarse, probing=True),
    ]
    firsts = [pool.first_belief() for pool in pools]
    state = signal("state", 1 + sum(map(len, firsts)))
    twins, beliefs = [], {state[:1]: 1.0}
    places = state[1 : 1 + len(firsts[0])], state[1 + len(firsts[0]) :]
    for pool, first, place in zip(pools, firsts, places, strict=True):
        row = Row(pool.wiring, pool.form(stages.is_always_gated))
        stage += assign({row.belief: np.where(state[:1], place, first)})
        twins.append(
            _followed(pool, row, Inputs(stages.factors, pool.grids, values, stage, pool.probing))
        )
        beliefs[place] = row.belief  # type: ignore[assignment]
    program, is_taken = _judged(circuit, *twins)
    stage += assign({old: np.where(is_taken, new, old) for old, new in beliefs.items()})
    inputs, outputs = {**program.inputs, "state": state}, {**program.outputs, "next_state": state}
    return OnnxProgram(stage, inputs, outputs, program.metadata, "streams")


def _followed(pool: Pool, row: Row, inputs: Inputs) -> _Twin:
    stages, peaks = pool.stages, []
    heard: dict[str, Any] = dict.fromkeys(("joint", "lags", "pairs"), 0.0)
    for i, scope in enumerate(stages.factors.scopes[: stages.n_own]):
        home = "pairs" if i in stages.crossing else stages.home(scope)
        if home != "pairs" or row.form.is_gated:
            logs = inputs.chances(i) if i in pool.grids else inputs.likelihood(i)
            heard[home] = heard[home] + inputs.spread(logs, scope, getattr(stages, home))
        if i in pool.grids:
            heard["joint"] = heard["joint"] + inputs.clamp(i, stages.joint)
    targets = {row.heard: heard["joint"]}
    for home, target in (("lags", row.heard_by_lags), ("pairs", row.table)):
        if target is not None and target.size:
            logs = inputs.held(heard[home], target.size)
            peaks.append(inputs.held(logs.max()))  # So that the exponentials are in range.
            logs = logs - peaks[-1]
            own = logs if home == "lags" else np.exp(logs) * np.ravel(pool.efficacy)
            targets[target.reshaped(target.size, 1)] = own
    inputs.stage.extend(assign(targets) + row.forward())
    rates = {}
    for i in sorted(stages.joint):
        spread = gathering(inputs.sources((i,), stages.joint), len(pool.grids[i].values))
        rates[i] = inputs.held(project(sparse.csr_array(spread.T), row.rates), spread.shape[1])
    return _Twin(inputs, rates, row.log_evidence + sum(peaks))


def _values(circuit: Circuit) -> Signal:
    if circuit.is_noisy:
        raise InputError(
            "ONNX has no spikes or rate noise; export it with dynamics 'fast' and none"
        )
    return signal("values", len(circuit.model.names))


def _judged(circuit: Circuit, own: _Twin, probe: _Twin) -> tuple[OnnxProgram, Any]:
    """And whether the evidence could be taken. A damaged circuit's answers stand at any error."""
    model, grids = own.inputs.factors.model, own.inputs.grids
    gaps, doubts = [abs(own.log_evidence - probe.log_evidence)], [0.0]
    parts: dict[str, list[Any]] = {"mean": [], "sd": [], "density": [], "probabilities": []}
    for i, rates in own.rates.items():
        if model.states[i]:
            due = probe.rates[i]
            unit = np.maximum(np.sqrt(abs(due * (1 - due))), promises.LEAST_SD)
            gaps.append((abs(rates - due) / unit).max())
            parts["probabilities"].append(rates)
            continue
        *moments, gap, doubt = (_on_a_ring if grids[i].is_ring else _on_a_line)(i, own, probe)
        gaps, doubts = [*gaps, gap], [*doubts, doubt]
        for name, part in zip(parts, (*moments, rates), strict=False):
            parts[name].append(part)
    is_heard = math.prod(twin.log_evidence > VETO / 2 for twin in (own, probe))
    is_heard *= math.prod(rates.sum() > 0.5 for rates in own.rates.values())
    is_taken = own.inputs.held(own.inputs.is_usable() * is_heard)
    error = reduce(np.maximum, gaps) + reduce(np.maximum, doubts)
    error = own.inputs.held(np.where(is_taken * (sum(gaps + doubts) >= 0), error, np.inf))
    is_shown = is_taken if circuit.damage else error <= promises.tolerance_for(False)
    outputs = {}
    for name, each in (parts | {"log_evidence": [own.log_evidence]}).items():
        ends = np.cumsum([0, *(part.rows for part in each)]).tolist()
        if each:
            outputs[name + ":" * (name in parts)] = whole = signal(name, ends[-1])
        for part, first, end in zip(each, ends, ends[1:], strict=False):
            own.inputs.stage.extend(assign({whole[first:end]: np.where(is_shown, part, np.nan)}))
    metadata = {
        "variables": circuit.model.names,
        "preferred": {
            model.names[i]: grids[i].values.tolist() for i in own.rates if not model.states[i]
        },
        "states": {model.names[i]: model.states[i] for i in own.rates if model.states[i]},
    }
    inputs = {"values": own.inputs.values}
    return OnnxProgram(own.inputs.stage, inputs, outputs | {"error": error}, metadata), is_taken


def _on_a_line(i: int, *twins: _Twin) -> tuple[Any, ...]:
    """The mean, the sd, their gap from the probe's, and how much rests on the edges."""
    found = []
    for inputs, rates, _ in twins:
        mean = (rates[i] * inputs.grids[i].values).sum()
        squares = (inputs.grids[i].values - mean) ** 2
        found.append((mean, np.sqrt((rates[i] * squares).sum()), squares))
    (mean, sd, squares), (due_mean, due_sd, _) = found
    is_count, n = inputs.factors.model.equations[i].is_discrete, squares.rows
    unit = np.maximum(due_sd, promises.LEAST_SD * is_count + 1e-300)
    places, width = np.arange(n), max(2, EDGE * n)
    is_outer = (places >= n - width) | ((places < width) & (not is_count))
    doubt = BEYOND * (twins[0].rates[i] * is_outer * (1 + squares / (sd * sd + 1e-300))).sum()
    return mean, sd, np.maximum(abs(mean - due_mean), abs(sd - due_sd)) / unit, doubt


def _on_a_ring(i: int, *twins: _Twin) -> tuple[Any, ...]:
    """The same. A vague angle is judged by its resultant, as in ``circular.gaps``."""
    found = []
    for inputs, rates, _ in twins:
        x, y = ((rates[i] * wave(inputs.grids[i].values)).sum() for wave in (np.cos, np.sin))
        found.append((x, y, np.sqrt(abs(np.log(x * x + y * y)))))
    (x, y, sd), (due_x, due_y, due_sd) = found
    unit, is_even = np.minimum(due_sd, circular.WIDEST), x * x + y * y < 1e-12
    turned = np.sqrt((x - due_x) ** 2 + (y - due_y) ** 2) * np.exp(unit * unit / 2)
    gap = np.maximum(turned, abs(np.minimum(sd, circular.WIDEST) - unit)) / unit
    return np.where(is_even, 0.0, atan2(y, x)), np.where(is_even, np.inf, sd), gap, 0.0


_NEEDS, _REMEDY = (
    "exponential cell or divisive normalisation",
    "export it to .onnx, with dynamics 'fast'",
)
STATIC, TEMPORAL = (Exports({"ONNX": own}, _NEEDS, _REMEDY) for own in (_settling, _tracking))
