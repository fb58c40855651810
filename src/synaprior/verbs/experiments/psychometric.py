"""A psychometric experiment, with a circuit as its subject."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from synaprior.codes.circuit import Circuit, check_circuit
from synaprior.codes.code import code_of
from synaprior.codes.question import positions_of
from synaprior.errors import ComputationError, InputError
from synaprior.models.cases import Cases
from synaprior.support.checks import Floats, Seed, check_count, check_number, warn
from synaprior.support.circular import wrapped
from synaprior.support.display import Tabular
from synaprior.verbs.experiments.curves import fit_curve
from synaprior.verbs.experiments.design import Design, design_for
from synaprior.verbs.experiments.senses import evidence_for, judged, judged_exactly
from synaprior.verbs.settling import settle

_CURVE = ["condition", "standard"]
FAILED = ("unsettled", "saturated")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Psychometric(Tabular):
    """``fits`` has a row for each condition and standard: the ``pse``, at which either choice is
    as likely, and the ``threshold``, from there to 84%, each with ``_low`` and ``_high``; the
    ``lapse`` rate; and a ``note`` if the curve is "flat", "falls" or could not be fitted. It also
    counts the ``trials``, those ``unsettled`` or ``saturated``, and those ``guessed`` because of a
    tie or a missing answer. All of them are in the fit.

    ``exact`` is the same for the exact observer, given the same noisy cues and judging by the
    same rule, or None.

    ``trials`` has a row per trial: the ``estimate`` and ``standard estimate``, the ``choice``,
    which is True if the comparison was judged greater, and the ``status``. ``cues`` holds what
    was sensed, under "comparison" and "standard".
    """

    variable: str
    fits: pd.DataFrame
    exact: pd.DataFrame | None
    trials: pd.DataFrame
    cues: pd.DataFrame
    coverage: float  # Of the intervals.

    def summary(self) -> pd.DataFrame:
        """``fits``, with the exact observer's PSE and threshold beside them."""
        if self.exact is None:
            return self.fits
        return self.fits.join(self.exact[["pse", "threshold"]].add_prefix("exact "))

    def _tables(self) -> dict[str, object]:
        return {"summary": self.summary()}

    def __repr__(self) -> str:
        return self.summary().to_string(float_format="{:.4g}".format)


def psychometric(
    circuit: Circuit,
    variable: str,
    comparisons: Cases,
    standard: Cases = None,
    *,
    criterion: float | None = None,
    noise: Cases = None,
    told: bool = True,
    levels: Sequence[float] | None = None,
    trials: int = 100,
    duration: float | None = None,
    tolerance: float | None = None,
    lapses: bool = False,
    coverage: float = 0.95,
    control: bool = True,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> Psychometric:
    """Ask a circuit whether ``variable`` is greater in each comparison than in the standard, or
    than a ``criterion``, and fit a cumulative Gaussian to its choices.

    ``comparisons`` and ``standard`` hold true cue values, a row per stimulus, as tables or dicts
    of lists. A comparison's level is the mean of its cues, unless ``levels`` are given. ``noise``
    holds each cue's whole sd, a row per condition; a blank withholds the cue, and a cue that is
    not named has the model's own sd. Each combination is shown ``trials`` times, in random order.

    If ``told``, the circuit is given each trial's reliability: as ``evidence_sd``, whatever brings
    the model's own sd up to the true one. Otherwise it assumes the model's own sd.

    The estimate is the mean, a nonlinear circuit's mode, or the most probable state. A discrete
    cue lies on the scale of its states: their own numbers, or else 0, 1 and so on. It arrives as
    the likelihood of each state, or, if not ``told``, as the nearest one.

    ``duration`` is the viewing time of each interval, and with ``tolerance`` is as in ``settle``.
    ``lapses`` also fits a share of guesses, of up to 0.2. The intervals have this ``coverage``.
    ``control=False`` leaves out the exact observer.
    """
    check_static(circuit)
    if (standard is None) == (criterion is None):
        raise InputError("give either a standard, for two intervals, or a criterion, for one")
    if criterion is not None:
        check_number("criterion", criterion, -np.inf)
    check_count("trials", trials, 1)
    check_number("coverage", coverage, 0.5, 0.9999)
    model, generator = circuit.model, np.random.default_rng(rng)
    variable = model.names[positions_of(circuit, [variable])[0]]
    design = design_for(model, comparisons, standard, noise, levels, criterion)
    rows = design.trials(trials, generator)
    seen, sd = _sensed(design, rows, standard is not None, generator)
    evidence = evidence_for(model, seen.reset_index(drop=True), sd, told)
    coins, is_angle = generator.random(len(rows)) < 0.5, variable in model.angle_names
    settled = settle(
        circuit.with_seed(generator if circuit.varies else None),
        **evidence,
        duration=duration,
        tolerance=tolerance,
        on_failure="flag",
        n_jobs=n_jobs,
    )

    labels = pd.DataFrame(
        {
            "condition": design.noise.index[rows["condition"]],
            "standard": design.standards.index[rows["standard"]],
            "level": design.levels[rows["comparison"]],
        }
    )
    curves = pd.MultiIndex.from_product([design.noise.index, design.standards.index], names=_CURVE)
    table = labels.join(_choices(judged(model, settled, variable), criterion, coins, is_angle))
    table["status"] = _worst(settled.status.to_numpy().reshape(-1, len(rows)))
    fits, exact_fits = _fits(table, curves, lapses, coverage), None
    for status in FAILED:
        fits[status] = table["status"].eq(status).groupby([table[key] for key in _CURVE]).sum()
    if control and (right := _exact_estimates(circuit, evidence, variable)) is not None:
        ideal = _choices(right, criterion, coins, is_angle)
        exact_fits = _fits(labels.join(ideal), curves, lapses, coverage)
        table = table.join(ideal.drop(columns="guessed").add_prefix("exact "))
    cues = pd.concat({key: seen.loc[key] for key in seen.index.unique(0)}, axis=1)
    return Psychometric(
        variable=variable, fits=fits, exact=exact_fits, trials=table, cues=cues, coverage=coverage
    )


def check_static(circuit: Circuit) -> None:
    check_circuit(circuit)
    if circuit.model.lagged:
        raise InputError(
            "the model has lag(), and an experiment's trials are separate cases; use track"
        )


def _sensed(
    design: Design, rows: pd.DataFrame, has_standard: bool, generator: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The noisy cues and their sd, for every trial's comparison and then for every standard."""
    shown = {"comparison": design.comparisons, "standard": design.standards}
    if not has_standard:
        del shown["standard"]
    true = pd.concat({key: shown[key].iloc[rows[key]].reset_index(drop=True) for key in shown})
    sd = design.noise.iloc[np.tile(rows["condition"], len(shown))].reset_index(drop=True)
    seen = true + sd.to_numpy() * generator.standard_normal(true.shape)
    return seen, sd.where(seen.notna().to_numpy())


def _choices(
    estimates: Floats, criterion: float | None, coins: Floats, is_angle: bool
) -> pd.DataFrame:
    first, *others = estimates.reshape(-1, len(coins))
    columns = {"estimate": first} | ({"standard estimate": others[0]} if others else {})
    lead = wrapped(first - (others[0] if others else criterion), is_angle)
    guessed = np.isnan(lead) | (lead == 0)
    return pd.DataFrame(columns).assign(choice=np.where(guessed, coins, lead > 0), guessed=guessed)


def _worst(statuses: Any) -> Any:
    """Of each trial's intervals. ``statuses`` is [interval, trial]."""
    worst = statuses[0].astype(object)
    for status in ("several modes", *FAILED):
        worst[(statuses == status).any(axis=0)] = status
    return worst


def _fits(table: pd.DataFrame, curves: pd.Index, lapses: bool, coverage: float) -> pd.DataFrame:
    groups, rows = table.groupby(_CURVE, sort=False, observed=True), []
    for key in curves:
        own = groups.get_group(key)
        counts = own.groupby("level")["choice"].agg(["sum", "size"]).reset_index()
        levels, greater, n = counts.to_numpy(float).T
        curve = fit_curve(levels, greater, n, bool(lapses), coverage)
        rows.append(curve._asdict() | {"trials": len(own), "guessed": own["guessed"].sum()})
    return pd.DataFrame(rows, curves)


def _exact_estimates(circuit: Circuit, evidence: dict[str, Any], variable: str) -> Floats | None:
    try:
        return judged_exactly(
            circuit.model, evidence, variable, code_of(circuit).answer(circuit.model)
        )
    except ComputationError as error:
        warn(f"there is no exact observer: {error}")
        return None
