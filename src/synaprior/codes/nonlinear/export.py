"""A nonlinear circuit for Nengo: its climb to one case's mode, with ranges and step sizes that
never change.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from synaprior.cells.functions import EXP, LOG, LOGISTIC, SQUARE
from synaprior.cells.windows import WINDOWS, covering
from synaprior.codes.circuit import Circuit
from synaprior.codes.exporting import NengoProgram, Options
from synaprior.codes.nonlinear.clamping import Clamping
from synaprior.codes.nonlinear.forward_pass import heard_by
from synaprior.codes.nonlinear.landscape import Landscape
from synaprior.codes.nonlinear.modes.question import NonlinearQuestion
from synaprior.codes.question import Conditions
from synaprior.errors import InputError, NotSettledError
from synaprior.models.nonlinear.distributions.real import Shifted
from synaprior.program.assignment import assign
from synaprior.program.operations import Fire, Program, Stage
from synaprior.program.signals import Signal, constant, project, signal
from synaprior.program.wiring import Wiring
from synaprior.run.machine import Machine
from synaprior.support.checks import Floats, Indices, Mask
from synaprior.support.circular import wrapped

_STEP_SIZES = 0.6 / 2.0 ** np.arange(8)  # Shares of the way to the top, tried side by side.
_MOST_STEPS, _OTHER_STARTS = 5_000, 16
_AT_REST, _SAME_MODE = 1e-5, 1e-2  # In sd at the mode.


class _Sums(NamedTuple):
    """Of the states: every population's decoded output, and then the slow currents."""

    weights: sparse.csr_array
    bias: Floats


class _Peak(NamedTuple):
    currents: Floats
    moving: Indices
    is_circling: Mask
    root: Floats  # ``root @ root.T`` is the covariance that the curvature there implies.

    def holds(self, currents: Floats) -> bool:
        gaps = abs(wrapped((currents - self.currents)[self.moving], self.is_circling))
        return bool((gaps <= _SAME_MODE * np.linalg.norm(self.root, axis=1)).all())


def nengo_program(circuit: Circuit, options: Options) -> NengoProgram:
    """From the first of ``settle``'s starts that fixed weights can take to its answer."""
    options.refuse("duration")
    if options.stream:
        raise InputError(
            "stream is for linear-Gaussian circuits, since a nonlinear one's weights are "
            "fixed for one case; leave it out, and give the case"
        )
    question, wiring = NonlinearQuestion(circuit, Conditions(options.case)), circuit.wiring
    if len(question.index) != 1:
        raise InputError(f"there are {len(question.index)} cases; give exactly one")
    clamping = question.clamping(0)
    _refuse_what_needs_the_simulator(clamping)
    landscape = clamping.landscape(jacobians=False)
    peak = _peak(question, landscape)
    uphill, following, readout = _uphill(landscape, peak), _following(clamping), _readout(clamping)
    mode = signal("mode", len(clamping.known))
    others = clamping.dispersed_starts(_OTHER_STARTS, np.random.default_rng(circuit.seed))
    for start in np.hstack([clamping.typical_start(), others]).T:
        with np.errstate(all="ignore"):
            change, inputs = _trial(landscape, peak, start, uphill, following)
            if change is not None:
                step = _step(wiring, _ranges(wiring, *inputs), start, change, readout, mode)
                if n_steps := _steps_to(peak, start, step):
                    return NengoProgram(step, mode, n_steps)
    raise InputError(
        "no fixed ranges and step sizes take this circuit to where it settles, as happens with "
        "damaged neurons or a mode on a boundary; use settle, which adjusts them as it goes"
    )


def _refuse_what_needs_the_simulator(clamping: Clamping) -> None:
    model = clamping.model
    for i in np.flatnonzero(~clamping.known):
        name, equation = model.names[i], model.equations[i]
        if equation.is_discrete:
            raise InputError(
                f"'{name}' is discrete and hidden, and fixed weights cannot offer it other "
                "states; observe it, or use settle or sample"
            )
        if clamping.following[i] and not isinstance(equation.distribution, Shifted):
            raise InputError(
                f"'{name}' has no evidence below it, and fixed weights cannot set a "
                f"{equation.family} variable to its mode; observe it, or drop it from the model"
            )


def _peak(question: NonlinearQuestion, landscape: Landscape) -> _Peak:
    circuit, rows, stopping = question.circuit, np.arange(1), question.stopping()
    run = question.start(rows, question.job(1))
    stopping.finish(run)
    question.read(run, rows, np.ones(1, bool))  # This moves the run to the highest mode.
    if not circuit.damage and not run.state.error[0] <= stopping.tolerance:
        raise NotSettledError("the circuit does not settle on this case; settle will say why")
    currents = run.state.decoded[0, circuit.n_populations :]
    sd = circuit.design.layers[-1].ranges[None, landscape.moving] / 16
    for _ in range(2):  # The first measurement finds the scale for the second.
        root, sd, _ = landscape._replace(wiring=circuit.design).curvature(currents[:, None], sd)
    return _Peak(currents, landscape.moving, question.clamping(0).is_circling, root[0])


def _uphill(landscape: Landscape, peak: _Peak) -> _Sums:
    """The gated force through the lateral weights, which near the peak is the way to it."""
    links = landscape.wiring.connections
    gates = links["force_gates"].carry(links["gates"].carry(landscape.gates[None]))[0]
    pushes, forces = links["pushes"], links["forces"]
    moving = sparse.eye_array(len(peak.currents), format="csr")[peak.moving]
    lateral = moving.T @ sparse.csr_array(peak.root @ peak.root.T) @ moving
    gated = lateral @ pushes.weights @ sparse.diags_array(gates)
    return _sums(gated @ forces.weights, gated @ forces.offset + lateral @ pushes.offset)


def _following(clamping: Clamping) -> _Sums:
    """The change that takes each follower to the centre that its parents give it."""
    wiring, followers = clamping.circuit.wiring, np.flatnonzero(clamping.following)
    link, slots = wiring.connections["arguments"], clamping.first_slots[followers]
    rows = clamping.first_arguments[followers + 1] - 2  # The location comes last but one.
    states = sparse.eye_array(wiring.n_states).tocsr()
    into = sparse.eye_array(len(clamping.owners), format="csr")[slots].T
    gaps = link.weights[rows] - states[wiring.n_populations + slots]
    return _sums(into @ gaps, into @ link.offset[rows])


def _readout(clamping: Clamping) -> _Sums:
    link, known = clamping.circuit.wiring.connections["values"], clamping.known
    weights = sparse.diags_array(1.0 * ~known) @ link.weights
    return _sums(weights, np.where(known, clamping.values, link.offset))


def _trial(
    landscape: Landscape, peak: _Peak, start: Floats, uphill: _Sums, following: _Sums
) -> tuple[_Sums | None, Floats]:
    """The step that reaches the peak soonest and never goes downhill, if any does, and each
    population's [least, greatest, last] input on the way.
    """
    link, n_copies = landscape.wiring.connections["inputs"], len(_STEP_SIZES)
    currents, heights = np.repeat(start[:, None], n_copies, axis=1), np.full(n_copies, -np.inf)
    least, greatest, climbing = np.inf, -np.inf, np.ones(n_copies, bool)
    for _ in range(_MOST_STEPS):
        response = landscape.at(currents)
        states = response.copies["states"]
        inputs = link.carry(states.T)
        least, greatest = np.minimum(least, inputs), np.maximum(greatest, inputs)
        climbing &= response.log_density > heights - 1e-6
        heights, resting = response.log_density, climbing & _at_rest(peak, response.force)
        rise, lag = (part.weights @ states + part.bias[:, None] for part in (uphill, following))
        resting &= (np.abs(lag) <= 1e-6 * (1e-3 + np.abs(currents))).all(axis=0)
        for copy in np.flatnonzero(resting):
            if peak.holds(currents[:, copy]):
                change = (_STEP_SIZES[copy] * a + b for a, b in zip(uphill, following, strict=True))
                return _sums(*change), np.array([least, greatest, inputs])[:, copy]
        if resting.any() or not climbing.any():
            break
        currents = currents + climbing * (_STEP_SIZES * rise + lag)
    return None, np.zeros(0)


def _at_rest(peak: _Peak, force: Floats) -> Floats:
    return np.linalg.norm(peak.root.T @ force, axis=0) <= _AT_REST


def _ranges(wiring: Wiring, least: Floats, greatest: Floats, last: Floats) -> Floats:
    """Those that hold all these inputs, or failing that the last, which decides the answer."""
    kind, (low, high) = wiring.functions, WINDOWS[LOG]
    stretched = np.fmax(wiring.ranges, 1.25 * np.fmax(-least, greatest))
    middle = np.sqrt(least * greatest / (low * high)).clip(1.05 * last / high, 0.95 * last / low)
    shifted = covering(kind, np.where(kind == EXP, greatest, last), 1.0)
    return np.select(
        [kind <= SQUARE, kind == LOG, kind == LOGISTIC], [stretched, middle, 0], shifted
    )


def _step(
    wiring: Wiring, ranges: Floats, start: Floats, change: _Sums, readout: _Sums, mode: Signal
) -> Stage:
    """The populations that are needed fire, a level at a time, and the slow currents change."""
    link, depths = wiring.connections["inputs"], np.zeros(wiring.n_states, np.int64)
    for j in heard_by(wiring, np.r_[change.weights.indices, readout.weights.indices]):
        sources = link.weights.indices[slice(*link.weights.indptr[j : j + 2])]
        depths[j] = 1 + depths[sources].max(initial=0)
    levels = [np.flatnonzero(depths == depth) for depth in range(1, depths.max() + 1)]
    order = np.concatenate([wiring.n_populations + np.arange(len(start)), *levels])
    states, moved = signal("states", len(order)), signal("moved", len(start))

    def summed(weights: sparse.csr_array, bias: Floats) -> Any:
        return project(weights[:, order], states) + bias

    step, first = assign({states[: len(start)]: moved + start}), len(start)
    for own in levels:
        names = "gains", "biases", "decoders", "functions"
        cells = replace(wiring.cells, **{name: getattr(wiring.cells, name)[own] for name in names})
        heard, decoded = signal("", len(own)), states[first : (first := first + len(own))]
        step += assign({heard: summed(link.weights[own], link.offset[own])})
        step.append(Fire(decoded, cells, heard, ranges=constant(ranges[own])))
    step += assign(
        {(rise := signal("change", len(start))): summed(*change), mode: summed(*readout)}
    )
    return step + assign({moved: moved + rise})


def _steps_to(peak: _Peak, start: Floats, step: Stage) -> int:
    """Run the fixed weights themselves. Returns 0 if they do not come to rest at the peak."""
    machine, sd = Machine(Program({"step": step})), np.linalg.norm(peak.root, axis=1)
    currents, change = machine["states"][0, : len(start), 0], machine["change"][0, :, 0]
    previous = np.inf
    for count in range(1, 2 * _MOST_STEPS):
        machine.run("step")
        if not np.isfinite(change).all():
            break
        lag = np.delete(np.abs(change) / (1e-3 + np.abs(currents)), peak.moving)
        size = (np.abs(change[peak.moving]) / sd).max(initial=0)
        # Steps that shrink by a steady factor add up to this, which is the way still to go.
        if size <= _AT_REST * max(1 - size / previous, 1e-2) and (lag <= 1e-6).all():
            return count if peak.holds(currents) else 0
        previous = size or np.inf
    return 0


def _sums(weights: sparse.sparray, bias: Floats) -> _Sums:
    weights = sparse.csr_array(weights, copy=True)
    weights.eliminate_zeros()  # A shut gate hears nothing, not even a NaN.
    return _Sums(weights, bias)
