"""A nonlinear circuit's chains: finding their step sizes, running them, and doubting them."""

from functools import partial

import numpy as np
from scipy import sparse

from synaprior.compilers.densities import IMPOSSIBLE
from synaprior.dynamics import cascade, langevin
from synaprior.dynamics.ascent import Climber
from synaprior.dynamics.cascade import Sums
from synaprior.dynamics.dynamics import Job
from synaprior.dynamics.langevin import DIVERGED, Flow, Motion, Trace
from synaprior.inference.chains import Chains, Sampling
from synaprior.inference.clamping import Clamping
from synaprior.inference.switches import summing, switches_for
from synaprior.support.checks import Floats

_N_CHAINS, _N_STARTS = 16, 32
_CLIMBING_STEPS = 64
_WINDOWS = np.array([1, 1, 2, 3, 5, 8]) / 20  # Shares of the warm-up, each with new step sizes.
_WARM_UP, _LONGEST_PILOT, _MOST_THINNING = 800, 5_000, 100
_LONGEST_STEP, _USUAL_STRAIN = 0.6, 0.8
_QUICK = 40  # A memory of fewer steps than this is good enough.
_SHORTER = 0.7  # Every other chain takes steps this much shorter, which would show a bias.
_MISREAD = 0.01  # The most that decoding may change the whitened force or the log density.
_RARE = 5e-4  # The most draws that may follow an unstable step.
_UPDATES_PER_SLICE, _VALUES_PER_SLICE = 100_000_000, 1_000_000


class LangevinChains(Chains):
    """The lateral weights that whiten the force, and the step size, are set while warming up."""

    def __init__(
        self, clamping: Clamping, sampling: Sampling, rng: np.random.Generator, job: Job
    ) -> None:
        self.clamping, self.rng, self.job, self.noise = clamping, rng, job, float(sampling.noise)
        self.wiring, self.gates = clamping.circuit.wiring, clamping.gates(jacobians=True)
        self.n_chains = n = sampling.n_chains or _N_CHAINS
        links, self.moving = self.wiring.connections, np.flatnonzero(self.gates.moving[0])
        terms = links["gates"].carry(self.gates.terms)
        open_rows = links["force_gates"].carry(terms)[0]
        pushes = links["pushes"].weights[self.moving] @ sparse.diags_array(open_rows)
        self.force = (
            sparse.csr_array(pushes @ links["forces"].weights),
            pushes @ links["forces"].offset,
        )
        self.force[0].eliminate_zeros()
        self.heard = cascade.heard_by(self.wiring, self.force[0].indices)
        self._switches_with = partial(switches_for, clamping, self.gates, terms[0])
        self.switches = self._switches_with(np.zeros((0, len(self.moving))))
        self.independent = not clamping.hidden.any()

        # Step sizes are found on dispersed chains, wherever the user's own are to start.
        self._begin(self._climbed(clamping.dispersed_starts(max(n, _N_STARTS), rng)))
        self.memory = 1.0 if self.independent else self._tune(_WARM_UP)
        if sampling.start is not None:
            self._begin(clamping.typical_start(sampling.start, n))
        elif sampling.warm_up is not None and sampling.warm_up < _WARM_UP:
            self._begin(clamping.dispersed_starts(n, rng))
        else:
            self._begin(self.activity.outputs[self.wiring.n_populations :, :n])
        usual = int(
            np.clip(
                np.ceil(self.memory / (1 if self.gates.switching.any() else 2.5)), 1, _MOST_THINNING
            )
        )
        self.thin = sampling.thin or (usual if sampling.start is None else 1)
        if sampling.warm_up:
            self._run(1, sampling.warm_up)
        self.n_drawn = self.n_unstable = 0
        self.decoding_gap = 0.0
        self.moments = np.zeros((2, len(self.moving), n))

    def draw(self, n: int) -> Floats:
        draws = np.empty((n, self.n_chains, len(self.clamping.values)))
        length = max(1, _VALUES_PER_SLICE // (7 * self.wiring.n_states * self.n_chains))
        for block in np.split(draws, range(length, n, length)):
            trace = self._run(len(block), self.thin)
            self.n_drawn += trace.strain.size
            self.n_unstable += int((trace.strain > 2).sum())
            offsets = trace.currents[:, self.moving] - self.centre
            self.moments += offsets.sum(axis=0), (offsets**2).sum(axis=0)
            currents = np.ascontiguousarray(trace.currents.transpose(1, 0, 2)).reshape(
                trace.currents.shape[1], -1
            )
            block[:] = self.clamping.completed(currents, self.rng).reshape(block.shape)
        for i, equation in enumerate(self.clamping.model.equations):
            if equation.states or equation.family == "poisson":
                highest = len(equation.states) - 1 if equation.states else np.inf
                draws[..., i] = draws[..., i].round().clip(0, highest) + 0.0
        currents = self.activity.outputs[self.wiring.n_populations :]
        felt, again = (self.climber.landscape.feel(currents, squeeze) for squeeze in (1, 1.7))
        draws[:, np.isnan(felt.log_density)] = np.nan
        gaps = np.vstack(
            [self.root.T @ (felt.force - again.force), felt.log_density - again.log_density]
        )
        self.decoding_gap = max(self.decoding_gap, np.median(np.abs(gaps).max(axis=0)))
        return draws[..., self.clamping.shown].swapaxes(0, 1)

    def faults(self) -> list[str]:
        found = []
        if self.n_unstable > _RARE * self.n_drawn:
            found.append(
                f"{self.n_unstable:,} draws followed a step that was too long for the place, or "
                "that left a function's decoding range, as in a funnel; write such a variable as "
                "location + scale * (a standard normal)"
            )
        if self.decoding_gap > _MISREAD:
            found.append(
                "the populations cannot decode signals that lie so far from their range under the "
                "prior; centre and rescale the variables, or use more neurons if there are under 20"
            )
        if self._shows_step_bias():
            found.append(
                "chains with shorter steps give another answer, so the step size biases it; "
                "write the model so that its scales vary less from place to place"
            )
        if self._is_impossible():
            found.append(
                "some chains have found no states that make the evidence possible; check it"
            )
        return found

    def _shows_step_bias(self) -> bool:
        if self.n_chains < 8 or not self.n_drawn:
            return False
        first, second = self.moments / (self.n_drawn / self.n_chains)
        sd = np.sqrt(np.abs(second.mean(axis=1) - first.mean(axis=1) ** 2))[:, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            by_chain = np.array([first / sd, second / sd**2 / 2])
        long, short = by_chain[..., ::2], by_chain[..., 1::2]
        gap = np.abs(long.mean(axis=-1) - short.mean(axis=-1))
        noise = np.sqrt((long.var(axis=-1, ddof=1) + short.var(axis=-1, ddof=1)) / short.shape[-1])
        return bool((gap > 0.02 + 5 * noise).any())

    def _is_impossible(self) -> bool:
        outputs = self.clamping.fired(
            self.wiring, self.activity.outputs[self.wiring.n_populations :]
        ).outputs
        tabled = self.clamping.heard & [bool(each.states) for each in self.clamping.model.equations]
        terms = self.wiring.connections["densities"].carry(outputs.T)[:, : len(tabled)]
        return bool((terms[:, tabled] < IMPOSSIBLE / 2).any())

    def _climbed(self, currents: Floats) -> Floats:
        """A few steps uphill take each chain from the prior's tails to its own nearest mode."""
        lanes = np.arange(currents.shape[1])
        self.climber = climber = Climber(
            self.wiring, self.clamping.circuit.design, self.gates, len(lanes)
        )
        for step in range(_CLIMBING_STEPS * (not self.independent)):
            far = climber.distance(currents, lanes) > 2 + 2 * np.sqrt(len(self.moving))
            if not len(going := lanes[far | (step < 2)]):
                break
            own = np.ascontiguousarray(currents[:, going])
            climber.step(own, going, step < 2 or step % 2 == 0)
            currents[:, going] = own
            self.job.watch()
        spreads = [np.linalg.slogdet(each.root)[1] for each in climber.curvatures]
        self.root, self.step = (
            climber.curvatures[np.argsort(spreads)[len(lanes) // 4]].root,
            _LONGEST_STEP / 2,
        )
        self.centre = currents[self.moving].mean(axis=1, keepdims=True)
        return currents

    def _tune(self, n_steps: int) -> float:
        """Whiten by the force's own covariance, and shorten the step until it is rarely strained.

        Returns the chains' autocorrelation time, in steps.
        """
        for length in (_WINDOWS * n_steps).astype(int):
            trace = self._steadied(length)
            forces = np.nan_to_num(trace.forces[length // 3 :].transpose(1, 0, 2)).reshape(
                len(self.moving), trace.strain[length // 3 :].size
            )
            forces, trust = forces / self.noise if self.noise else 0 * forces, len(forces) + 1
            spread = (forces @ forces.T + trust * np.eye(len(forces))) / (forces.shape[1] + trust)
            sizes, directions = np.linalg.eigh(spread)
            self.root = self.root @ directions / np.sqrt(sizes.clip(1e-2, 1e4))
            self._begin(self.activity.outputs[self.wiring.n_populations :])
        length = n_steps // 4
        while True:
            trace = self._steadied(length)
            positions = trace.currents[:, self.moving]
            self.centre = positions.mean(axis=(0, 2))[:, None]
            if not len(self.switches.landmarks) and len(modes := _modes_among(positions)) > 1:
                self.switches = self._switches_with(modes)
                self._steadied(n_steps // 2)
                continue
            memory = _memory(trace.currents[:, (self.gates.moving | self.gates.switching)[0]])
            if memory < length / 8 or length >= _LONGEST_PILOT:
                return memory
            length *= 3

    def _steadied(self, length: int) -> Trace:
        """A stretch of the run that was not badly strained. It sets the next step size."""
        for _ in range(12):
            trace = self._run(length, 1)
            strain = float(np.quantile(trace.strain, 0.998))
            change = np.clip(_USUAL_STRAIN / max(strain, 1e-9), 0.3, 2)
            self.step = min(self.step * change, _LONGEST_STEP)
            if strain < DIVERGED or self.clamping.circuit.damage:
                break
        return trace

    def _begin(self, currents: Floats) -> None:
        self.activity = cascade.at_rest(self.wiring, currents)
        shape = len(self.moving), currents.shape[1]
        velocity, scratch = self.noise * self.rng.standard_normal(shape), np.zeros((4, *shape))
        kept, spare = np.zeros_like(self.activity.outputs), np.zeros((3, shape[1]))
        self.motion = Motion(velocity, scratch[0], scratch[1], scratch[2], scratch[3], kept, spare)
        whiten, (weights, bias) = sparse.csr_array(self.root.T), self.force
        self.whitened: tuple[Sums, Sums] = (
            summing(whiten @ weights, whiten @ bias),
            summing(whiten.T, np.zeros(len(self.moving))),
        )

    def _run(self, n_records: int, thin: int) -> Trace:
        wiring, n_lanes = self.wiring, self.activity.coded.shape[1]
        steps = self.step * np.resize([1, _SHORTER], n_lanes)
        force, motion = self.whitened
        flow = Flow(
            self.heard, force, motion, wiring.n_populations + self.moving, steps, self.noise
        )
        trace = Trace(
            np.empty((n_records, wiring.n_states - wiring.n_populations, n_lanes)),
            np.empty((n_records, len(self.moving), n_lanes)),
            np.zeros((n_records, n_lanes)),
        )
        n_fired = len(self.heard) + len(self.switches.populations) + len(self.switches.affected)
        per_slice = max(1, _UPDATES_PER_SLICE // ((1 + n_fired) * wiring.gains.shape[1] * n_lanes))
        at_once, parts = max(1, per_slice // thin), -(-thin // per_slice)
        for first in range(0, n_records, at_once):
            part = Trace(*(each[first : first + at_once] for each in trace))
            for length in np.diff(np.linspace(0, thin, parts + 1).astype(int)).tolist():
                cascade.reset_windows(wiring, self.activity)
                langevin.advance(
                    cascade.cascade_of(wiring),
                    flow,
                    self.switches,
                    self.activity,
                    self.motion,
                    part,
                    length,
                    self.rng,
                )
                self.job.watch()
        return trace


def chains_for(
    clamping: Clamping, sampling: Sampling, rng: np.random.Generator, job: Job
) -> LangevinChains:
    """With whichever coding of the variables forgets its past sooner."""
    codings = [each for each in (clamping.loosely(), clamping) if each is not None]
    tried = []
    for coding in codings:
        tried.append(LangevinChains(coding, sampling, rng, job))
        if tried[-1].memory < _QUICK:
            break
    return min(tried, key=lambda chains: chains.memory)


def _modes_among(positions: Floats) -> Floats:
    """The centre of each chain in [step, current, chain] that is far from all before it."""
    centres, spreads = positions.mean(axis=0).T, positions.std(axis=0).T
    apart = (np.abs(centres[:, None] - centres) > 2 * (spreads[:, None] + spreads)).any(axis=2)
    return centres[[apart[k, :k].all() for k in range(len(centres))]]


def _memory(currents: Floats) -> float:
    """The longest autocorrelation time among [step, current, chain], from batch means."""
    length = len(currents) // 4
    offsets = currents[: 4 * length] - currents.mean(axis=0)
    series = np.concatenate([offsets, np.abs(offsets)], axis=1)
    batches = series.reshape(4, length, *series.shape[1:]).mean(axis=1)
    spread = series.var(axis=0).mean(axis=1)
    ratios = batches.var(axis=0, ddof=1).mean(axis=1)[spread > 0] / spread[spread > 0]
    return float(length * ratios.max(initial=0))
