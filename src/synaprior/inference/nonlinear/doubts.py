"""What a nonlinear circuit's chains can show against their own draws, beyond R-hat."""

import numpy as np

from synaprior.dynamics.nonlinear.landscape import Landscape
from synaprior.inference.nonlinear.clamping import Clamping
from synaprior.support.checks import Floats, Mask

_MISREAD = 0.01  # The most that decoding may change the whitened force or the log density.
_RARE = 5e-4  # The most draws that may follow an unstable step.
_FEWEST_CHAINS = 8  # For their scatter to measure an error.
# With this many draws, the most Monte Carlo error in a mean, in sd, and in an sd, as a share of it.
_PROMISED_DRAWS, _MOST_ERROR = 40_000, 0.02


class ChainMoments:
    """Each chain's first two moments, for series that arrive as [draw, series, chain]."""

    def __init__(self) -> None:
        self.n, self.sums = 0, np.zeros((2, 1, 1))

    def add(self, block: Floats) -> None:
        with np.errstate(all="ignore"):
            if not self.n:
                self.origin = np.median(block[0], axis=1)[:, None]  # So squares keep digits.
            offsets = block - self.origin
            self.sums = self.sums + np.array([offsets.sum(axis=0), (offsets**2).sum(axis=0)])
        self.n += len(block)

    def by_chain(self) -> Floats:
        """[mean or sd, series, chain]: how far each chain is from all of them, in their sd."""
        first, second = self.sums / self.n
        with np.errstate(all="ignore"):
            mean = first.mean(axis=1, keepdims=True)
            squares = second - 2 * mean * first + mean**2
            variance = squares.mean(axis=1, keepdims=True)
            return np.array([(first - mean) / np.sqrt(variance), (squares / variance - 1) / 2])


class Doubts:
    def __init__(self, clamping: Clamping, n_chains: int) -> None:
        self.clamping, self.n_chains = clamping, n_chains
        self.currents, self.values = ChainMoments(), ChainMoments()
        self.n_unstable, self.decoding_gap, self.is_impossible = 0, 0.0, False

    def inspect(self, landscape: Landscape, currents: Floats, root: Floats) -> Mask:
        """Check the decoding where the chains now are. Returns those that have no answer."""
        felt, again = (landscape.feel(currents, squeeze) for squeeze in (1, 1.7))
        with np.errstate(all="ignore"):
            gaps = [root.T @ (felt.force - again.force), felt.log_density - again.log_density]
        self.decoding_gap = max(self.decoding_gap, np.median(np.abs(np.vstack(gaps)).max(axis=0)))
        self.is_impossible = self.clamping.holds_a_zero(felt.activity.outputs.T)
        return np.isnan(felt.log_density)

    def reasons(self) -> list[str]:
        found = []
        if self.n_unstable > _RARE * self.values.n * self.n_chains:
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
        if self.is_impossible:
            found.append(
                "some chains have found no states that make the evidence possible; check it"
            )
        if self.n_chains >= _FEWEST_CHAINS and self.values.n:
            found += self._step_bias() + self._imprecision()
        return found

    def _step_bias(self) -> list[str]:
        """Every other chain takes shorter steps."""
        by_chain = self.currents.by_chain()
        long, short = by_chain[..., ::2], by_chain[..., 1::2]
        gap = np.abs(long.mean(axis=-1) - short.mean(axis=-1))
        noise = np.sqrt((long.var(axis=-1, ddof=1) + short.var(axis=-1, ddof=1)) / short.shape[-1])
        if not (gap > 0.02 + 5 * noise).any():
            return []
        return [
            "chains with shorter steps give another answer, so the step size biases it; "
            "write the model so that its scales vary less from place to place"
        ]

    def _imprecision(self) -> list[str]:
        """Ranks hide a heavy tail or a rare, distant mode, which can still decide the sd."""
        model = self.clamping.model
        errors = np.nan_to_num(self.values.by_chain().std(axis=2, ddof=1) / self.n_chains**0.5)
        errors[1, [bool(each.states) for each in model.equations]] = 0
        errors[:, self.clamping.known] = 0
        allowed = _MOST_ERROR * max(1, _PROMISED_DRAWS / (self.values.n * self.n_chains)) ** 0.5
        if errors.max() <= allowed:
            return []
        moment, i = np.unravel_index(errors.argmax(), errors.shape)
        return [
            f"the {('mean', 'sd')[moment]} of '{model.names[i]}' is uncertain by "
            f"{errors.max():.1%} of its sd, above {allowed:.1%}, as with a heavy tail or a rare "
            "mode; raise n_draws or thin, and if it stays, use the draws' quantiles"
        ]
