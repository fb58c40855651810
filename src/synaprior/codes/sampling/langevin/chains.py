"""A nonlinear circuit's chains: starting them, finding their step sizes, and running them."""

import math
from collections.abc import Iterator

import numpy as np

from synaprior.codes.chains import Chains, Sampling, Scouted
from synaprior.codes.nonlinear.clamping import Clamping
from synaprior.codes.nonlinear.modes.climbing import Climber
from synaprior.codes.sampling.langevin.diagnostics import Diagnostics
from synaprior.codes.sampling.langevin.peaks import Peaks
from synaprior.codes.sampling.langevin.scouts import scouted
from synaprior.codes.sampling.langevin.step import DIVERGED, Langevin, Trace
from synaprior.run.dynamics import Job
from synaprior.support.checks import Floats

_N_CHAINS, _N_STARTS = 16, 32
_DRAWS_PER_LEAP, _STEPS_PER_LEAP, _FIRST_LEAPS = 2, 16, 8  # The second is while warming up.
_WINDOWS = np.array([1, 1, 2, 3, 5, 8]) / 20  # Shares of the warm-up, each with new step sizes.
_WARM_UP, _FIRST_PILOT, _LONGEST_PILOT, _MOST_THINNING = 800, 200, 5_000, 100
_CHEAP_THINNING, _SPARE_UPDATES = 24, 200
_FEW_DRAWS = 10_000  # Fewer must be nearly independent, or R-hat is too noisy to pass.
_MEMORIES = 8  # A pilot run must be this many times as long as the memory that it measures.
_LONGEST_STEP, _USUAL_STRAIN = 0.6, 0.8
_MOST_MENDS = 3  # Each halves the step.
_QUICK = 40  # A memory of fewer steps than this is good enough.
_SHORTER = 0.7  # Every other chain takes steps this much shorter, which would show a bias.
_UPDATES_PER_SLICE, _VALUES_PER_SLICE = 100_000_000, 1_000_000


class LangevinChains(Chains):
    """The lateral weights that whiten the force, and the step size, are set while warming up."""

    step: float
    n_outermost = 512

    def __init__(
        self, clamping: Clamping, sampling: Sampling, rng: np.random.Generator, job: Job
    ) -> None:
        self.clamping, self.rng, self.job, self.noise = clamping, rng, job, float(sampling.noise)
        self.wiring, self.landscape = clamping.circuit.wiring, clamping.landscape(jacobians=True)
        self.moving, self.independent = clamping.moving, not clamping.hidden.any()
        usual = _N_CHAINS * (1 + (sampling.n_draws > _FEW_DRAWS))
        n = self.n_chains = sampling.n_equal_chains(usual)
        self.landmarks = np.zeros((0, len(self.moving)))

        # Step sizes are found on dispersed chains, wherever the user's own are to start.
        starts = self._climbed(clamping.dispersed_starts(max(n, _N_STARTS), rng))
        self.peaks = self.known_peaks = self._spread_over_peaks(starts)
        self._bring_in(starts)
        self._begin(starts)
        self.memory, self.kurtosis = 1.0, 3.0
        if not self.independent:
            self._whiten()
            if self.peaks and not self.peaks.are_apart:
                self.peaks = None  # There is no valley to leap.
            self.memory = self._pilot(_FIRST_PILOT, 3 * _FIRST_PILOT)

    def make_ready(self, sampling: Sampling) -> None:
        """Finish warming up, which is worth doing only for the coding that is chosen."""
        clamping, n, rng = self.clamping, self.n_chains, self.rng
        if self.memory >= 3 * _FIRST_PILOT / _MEMORIES:
            self.memory = self._pilot(9 * _FIRST_PILOT, _LONGEST_PILOT)
        if sampling.start is not None:
            self.peaks = None  # These draws are meant to lean towards their start.
            self._begin(clamping.typical_start(sampling.start, n))
        elif sampling.warm_up is not None and sampling.warm_up < _WARM_UP:
            self._begin(clamping.dispersed_starts(n, rng))
        else:
            self._bring_in(self.currents)
            self._begin(self.currents[:, :n])
        self.thin = sampling.thin or (
            self._usual_thinning(sampling.n_draws) if sampling.start is None else 1
        )
        if sampling.warm_up:
            self._run(1, sampling.warm_up)
        self.diagnostics, self.n_mended = Diagnostics(clamping, n), 0

    @property
    def currents(self) -> Floats:
        """[slow current, chain]: where the chains are."""
        return self.langevin.currents

    def watched(self, n: int) -> tuple[Floats, Floats]:
        heard: list[Floats] = []
        draws = self.draw(n, heard)
        return draws, np.vstack(heard).reshape(n, self.n_chains, -1).swapaxes(0, 1)

    def draw(self, n: int, heard: list[Floats] | None = None) -> Floats:
        """``heard`` gets the populations' inputs at each draw, block by block."""
        draws = np.empty((n, self.n_chains, len(self.clamping.values)))
        length = max(1, _VALUES_PER_SLICE // (7 * self.wiring.n_states * self.n_chains))
        for block in np.split(draws, range(length, n, length)):
            trace = self._run(len(block), self.thin, _DRAWS_PER_LEAP)
            self.diagnostics.currents.add(self.clamping.embedded(trace.currents))
            currents = _side_by_side(trace.currents)
            block[:] = self.clamping.completed(currents, self.rng).reshape(block.shape)
            if heard is not None:
                heard.append(self.landscape.at(currents).copies["coded"].T)
            self.diagnostics.watch_jumps(block)
            self.diagnostics.weigh_unstable(block, trace.strain[:, 0] > 2)
        for i, equation in enumerate(self.clamping.model.equations):
            if equation.is_discrete:
                highest = len(equation.states) - 1 if equation.states else np.inf
                draws[..., i] = draws[..., i].round().clip(0, highest) + 0.0
        draws[:, self.diagnostics.inspect(self.landscape, self.currents, self.root)] = np.nan
        self.effort += n * self.thin * self.n_chains * self.langevin.n_fired
        return draws[..., self.clamping.shown].swapaxes(0, 1)

    def faults(self) -> list[str]:
        return self.diagnostics.reasons()

    def scouted(self) -> Iterator[Scouted]:
        return scouted(self.clamping, self.peaks, self.currents, self.rng)

    def mend(self) -> bool:
        if self.n_mended == _MOST_MENDS or not self.diagnostics.blames_the_step:
            return False
        self.step, self.thin, self.n_mended = self.step / 2, self.thin * 2, self.n_mended + 1
        self.diagnostics = Diagnostics(self.clamping, self.n_chains)
        self._bring_in(self.currents)
        return True

    def _bring_in(self, currents: Floats) -> None:
        """A chain may be stranded by its start, or thrown far by a step that was too long."""
        if self.known_peaks:
            for _ in range(_FIRST_LEAPS):
                self.known_peaks.leap(currents, self.rng)

    def _usual_thinning(self, n_draws: int) -> int:
        """Heavy tails need more effective draws for their sd, and get them where that is cheap."""
        thin = self.memory / (1 if len(self.clamping.switching) or n_draws < _FEW_DRAWS else 2.5)
        if not self.peaks:
            thin = max(thin, min(thin * np.clip(self.kurtosis / 4, 1, 4), _CHEAP_THINNING))
        # A small circuit can afford the steps that a rarely visited tail needs.
        thin = max(thin, _SPARE_UPDATES // max(self.langevin.n_fired, 12) * (not self.independent))
        return int(np.clip(np.ceil(thin), 1, _MOST_THINNING))

    def _climbed(self, currents: Floats) -> Floats:
        """A few steps uphill take each chain from the prior's tails to its own nearest mode."""
        n = currents.shape[1]
        climber = Climber(self.clamping, self.landscape, n)
        if not self.independent:
            near = 2 + 2 * np.sqrt(len(self.moving))
            climber.climb(currents, near, np.ones(n, bool), self.job.watch)
        roots = climber.curvature.root
        self.root = roots[np.argsort(np.linalg.slogdet(roots)[1])[n // 4]]
        self.step = _LONGEST_STEP / 2
        return currents

    def _spread_over_peaks(self, starts: Floats) -> Peaks | None:
        """Returns the peaks, if there are any."""
        if not len(self.moving) or self.clamping.circuit.damage or self.noise != 1:
            return None
        if not len(peaks := Peaks(self.clamping, self.rng, self.job)):
            return None
        if peaks.are_apart:  # Should the leaps fail, R-hat will then see it.
            starts[:, : len(peaks)][:, : _N_CHAINS // 2] = peaks.places[:, : _N_CHAINS // 2]
        return peaks

    def _whiten(self) -> None:
        """Set the lateral weights by the force's own covariance."""
        for length in (_WINDOWS * _WARM_UP).astype(int):
            trace = self._steadied(length)
            if not self.noise:
                continue  # Chains that come to rest show nothing of it.
            forces = np.nan_to_num(_side_by_side(trace.forces[length // 3 :])).clip(-1e100, 1e100)
            forces, trust = forces / self.noise, len(forces) + 1
            spread = (forces @ forces.T + trust * np.eye(len(forces))) / (forces.shape[1] + trust)
            sizes, directions = np.linalg.eigh(spread)
            self.root = self.root @ directions / np.sqrt(sizes.clip(1e-2, 1e4))
            self._begin(self.currents)

    def _pilot(self, length: int, longest: int) -> float:
        """The chains' autocorrelation time in steps, from runs that grow until they show it."""
        while True:
            trace = self._steadied(length)
            positions = trace.currents[:, self.moving]
            # With one peak, chains that are apart are only slow, and a shift would hit a wall.
            may_shift = self.peaks is self.known_peaks and not len(self.landmarks)
            if may_shift and len(modes := _modes_among(positions)) > 1:
                self.landmarks = modes
                self._begin(self.currents)
                self._steadied(_WARM_UP // 2)
                continue
            positions = self.clamping.embedded(trace.currents)
            memory = _memory(np.hstack([positions, trace.currents[:, self.clamping.switching]]))
            if memory < length / _MEMORIES or length >= longest:
                self.kurtosis = _kurtosis(_side_by_side(positions))
                return memory
            length *= 3

    def _steadied(self, length: int) -> Trace:
        """A stretch of the run that was not badly strained. It sets the next step size."""
        for _ in range(12):
            trace = self._run(length, 1, _STEPS_PER_LEAP)
            strain = float(np.quantile(trace.strain, 0.998))
            change = np.clip(_USUAL_STRAIN / max(strain, 1e-9), 0.3, 2)
            self.step = min(self.step * change, _LONGEST_STEP)
            if strain < DIVERGED or self.clamping.circuit.damage:
                break
        return trace

    def _begin(self, currents: Floats) -> None:
        # Where the density is level all round a circle, nothing else would bound the steps.
        self.root = self.root / abs(self.root[self.clamping.is_circling]).max(axis=0, initial=1)
        settings = self.root, self.landmarks, self.noise, self.rng
        self.langevin = Langevin(self.clamping, currents, *settings)

    def _run(self, n_records: int, thin: int, records_per_leap: int = 1) -> Trace:
        """In slices, between which Ctrl-C is heard, and the chains may leap among the peaks."""
        langevin, (n_slots, n_chains) = self.langevin, self.currents.shape
        steps = self.step * np.resize([1, _SHORTER], n_chains)
        records = np.zeros((n_records, *langevin.trace.shape[1:]))
        n_passes = 1 + 2 * bool(len(self.clamping.switching))
        per_slice = max(1, _UPDATES_PER_SLICE // (n_passes * self.wiring.alive.size * n_chains))
        at_once = min(max(1, per_slice // thin), records_per_leap if self.peaks else n_records)
        at_once = min(at_once, len(langevin.trace))
        lengths = np.diff(np.linspace(0, thin, 1 + math.ceil(thin / per_slice)).astype(int))
        for first in range(0, n_records, at_once):
            if self.peaks:
                self.peaks.leap(self.currents, self.rng)
            part = records[first : first + at_once]
            for length in lengths:
                found = langevin.advance(len(part), length, steps)
                part[:, :-1], part[:, -1] = found[:, :-1], np.maximum(part[:, -1], found[:, -1])
                self.job.watch()
        return Trace(*np.split(records, [n_slots, -1], axis=1))


def chains_for(
    clamping: Clamping, sampling: Sampling, rng: np.random.Generator, job: Job
) -> LangevinChains:
    """With whichever coding of the variables forgets its past sooner."""
    tried = []
    for coding in clamping.codings():
        tried.append(LangevinChains(coding, sampling, rng, job))
        if tried[-1].memory < _QUICK:
            break
    best = min(tried, key=lambda chains: chains.memory)
    best.make_ready(sampling)
    return best


def _side_by_side(records: Floats) -> Floats:
    """From [record, row, chain] to [row, copy]."""
    n_records, n_rows, n_chains = records.shape
    return np.ascontiguousarray(records.swapaxes(0, 1)).reshape(n_rows, n_records * n_chains)


def _modes_among(positions: Floats) -> Floats:
    """The centre of each chain in [step, current, chain] that is far from all before it."""
    centres, spreads = positions.mean(axis=0).T, positions.std(axis=0).T
    apart = (np.abs(centres[:, None] - centres) > 2 * (spreads[:, None] + spreads)).any(axis=2)
    return centres[[apart[k, :k].all() for k in range(len(centres))]]


def _kurtosis(series: Floats) -> float:
    """The largest among the rows."""
    with np.errstate(all="ignore"):
        squares = (series - series.mean(axis=1, keepdims=True)) ** 2
        ratios = (squares**2).mean(axis=1) / squares.mean(axis=1) ** 2
    return float(np.nan_to_num(ratios).max(initial=0))


def _memory(currents: Floats) -> float:
    """The longest autocorrelation time among [step, current, chain], from batch means."""
    length = len(currents) // 4
    offsets = currents[: 4 * length] - currents.mean(axis=0)
    series = np.concatenate([offsets, np.abs(offsets)], axis=1)
    batches = series.reshape(4, length, *series.shape[1:]).mean(axis=1)
    spread = series.var(axis=0).mean(axis=1)
    ratios = batches.var(axis=0, ddof=1).mean(axis=1)[spread > 0] / spread[spread > 0]
    return float(length * ratios.max(initial=0))
