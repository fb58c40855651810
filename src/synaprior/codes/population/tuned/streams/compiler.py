"""From a continuous or mixed model with lag() to one pool, and the weights that feed it back."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from synaprior.cells.population import Population, designed_population
from synaprior.codes.compiler import Plan, Request
from synaprior.codes.population.compiling import static
from synaprior.codes.population.compiling.cells import Cells
from synaprior.codes.population.tuned.compiler import outline_of
from synaprior.codes.population.tuned.placing import too_large
from synaprior.codes.population.tuned.stimulus import Stimulus
from synaprior.codes.population.tuned.streams.lattices import Lattices, bounds_of
from synaprior.codes.population.tuned.streams.placing import placed
from synaprior.codes.population.tuned.streams.stages import Stages
from synaprior.codes.population.tuned.streams.suiting import check_suited
from synaprior.codes.population.tuned.streams.tables import log_transitions
from synaprior.models.nonlinear.angles import Angles
from synaprior.models.nonlinear.expressions import variables_in
from synaprior.program.connection import Connection
from synaprior.program.wiring import Wiring
from synaprior.support import limits
from synaprior.support.checks import Floats

LEAST_WEIGHT = 1e-290


def plan(model: Any, rule: Any, request: Request, rng: np.random.Generator) -> Plan:
    static.check_cells(request)
    if (n := len(model.step.names)) > limits.TUNED_VARIABLES:
        raise too_large(f"the model has {n:,} variables, past its {limits.TUNED_VARIABLES:,}")
    stages, n_neurons = Stages(model), request.n_neurons or rule.n_neurons
    _check_pools(stages)
    room = min(limits.TRACKED_CELLS, limits.TUNED_SPIKING_CELLS // n_neurons)
    places, log_steps, middles = zip(*placed(stages, room), strict=True)
    others = (i for i in range(stages.n_own) if i not in stages.joint)
    clique = ((*stages.joint, *others),), (), (), (0,) * stages.n_own
    lattices = Lattices(*clique, places, log_steps, np.array(middles))
    for i, grid in lattices.grids(stages).items():
        if not (np.diff(grid.values) > 0).all():
            raise too_large(f"'{stages.step.names[i]}' varies too little beside its own size")
    if request.has_fallback:
        check_suited(stages, lattices)
    return Plan(
        population=designed_population(rule.neuron, n_neurons, 0),
        integrating=rule.integrating,
        layout=lattices,
    )


def wire(model: Any, rule: Any, plan: Plan) -> Wiring:
    return wired(Stages(model), plan.layout, plan.population)


def wired(stages: Stages, lattices: Lattices, population: Population) -> Wiring:
    """The pool's rates are summed into the belief. That passes through the transition, and the
    logarithm of what arrives is spread over the pool again.
    """
    names, grids = stages.step.names[: stages.n_own], lattices.grids(stages)
    outline = outline_of(names, stages.step.states[: stages.n_own], [()] * stages.n_own, grids)
    none = [np.zeros(table.shape) for table in outline.tables]
    wiring = static.wired(outline, none, Plan(population=population, layout=lattices))
    pool = Cells(outline, lattices.clusters)
    spread, sums = (
        pool.matching([(0, group)], Cells(outline, [group]).starts)
        for group in (stages.reached, stages.carried)
    )
    return wiring.reconnected(
        evidence=Connection.uncentred("prediction", "clique", spread),
        readout=Connection.uncentred("clique", "belief", sums.T),
        transition=Connection.uncentred(
            "belief", "prediction", in_runs(transition(stages, lattices))
        ),
    )


def transition(stages: Stages, lattices: Lattices) -> Floats:
    """[reached value, lags' value], with nothing given, and any known input at 0."""
    blank = blank_row(stages, lattices)
    weights = np.exp(log_transitions(stages, blank)[0])
    n_lags = np.prod([len(blank.grids[k].values) for k in stages.lags])
    return np.where(weights > LEAST_WEIGHT, weights, 0.0).reshape(-1, n_lags)


def with_transition(wiring: Wiring, weights: Floats) -> Wiring:
    link = replace(wiring.connections["transition"], weights=in_runs(weights))
    return wiring.reconnected(transition=link)


def blank_row(stages: Stages, lattices: Lattices) -> Stimulus:
    values = np.where(stages.step.is_flat, 0.0, np.nan)[None]
    return Stimulus(stages.factors, lattices.grids(stages), values, values > 0, {})


def in_runs(weights: Floats) -> sparse.csr_array:
    """Each row keeps all from its first weight to its last, since such a run is quickest to sum."""
    is_used, each = weights != 0, np.arange(weights.shape[1], dtype=np.int32)
    first, last = is_used.argmax(axis=1), len(each) - is_used[:, ::-1].argmax(axis=1)
    kept = (first[:, None] <= each) & (each < last[:, None])
    starts = np.r_[0, (last - first).cumsum()].astype(np.int32)
    return sparse.csr_array(
        (weights[kept], np.broadcast_to(each, kept.shape)[kept], starts), kept.shape
    )


def _check_pools(stages: Stages) -> None:
    step = stages.step
    for i in stages.carried:
        if step.is_flat[i] or (step.is_exact[i] and not stages.only_walks(i)):
            raise too_large(f"'{step.names[i]}' is lagged, and has no noise of its own")
    for i in stages.joint:
        if (own := stages.drawn_as(i)).support == "interval" and variables_in(*own.arguments):
            raise too_large(f"'{step.names[i]}' is uniform between limits that vary")
    for lag, i in zip(stages.lags, stages.carried, strict=True):
        start, own, name = step.equations[lag], stages.drawn_as(i), step.names[lag]
        (low, high), (least, most) = step.supports[name], bounds_of(stages, i)
        fits = start.is_discrete == own.is_discrete and least <= low and high <= most
        if own.support == "circle" and start.support != "circle":
            fits = fits and name not in Angles(step.parents_first, [name]).seen_wrapped
        if not (fits or (step.is_exact[lag] and not step.parents[lag])):
            raise too_large(f"'{name}' starts at values that '{step.names[i]}' has no cells for")
