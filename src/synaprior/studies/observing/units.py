"""Noticing a column whose units are not the observer's."""

from collections.abc import Mapping

import numpy as np

from synaprior.errors import InputError
from synaprior.studies.observing.conditions import Condition
from synaprior.studies.observing.equations import Beliefs, Values
from synaprior.studies.observing.placing import in_prior_sd
from synaprior.support.checks import Floats
from synaprior.support.circular import TURN

_RATIO, _FAR = 20, 8  # Between the sizes of responses and stimuli; and in the prior's sd.


def check(
    beliefs: Beliefs,
    conditions: list[Condition],
    responses: Floats,
    parameters: Mapping[str, tuple[float, float, float]],
) -> None:
    for query in dict.fromkeys(own.query for own in conditions):
        alike = [own for own in conditions if own.query == query]
        rows, kind = np.concatenate([own.rows for own in alike]), alike[0].kind
        given = responses[rows]
        shown = np.concatenate(
            [own.columns.get(query, np.full(len(own.rows), np.nan)) for own in alike]
        )
        if kind == "choice" and (wrong := (given * (1 - given) != 0) & ~np.isnan(given)).any():
            raise InputError(
                f"response, row {rows[wrong][0] + 1}: {given[wrong][0]:g} is no choice about "
                f"'{query}'; write 1 for yes and 0 for no"
            )
        if kind == "angle":
            _check_radians("response", given, rows)
        elif kind == "number" and (both := ~np.isnan(given + shown)).any():
            sizes = [np.quantile(abs(own[both]), 0.75) for own in (given, shown)]
            if sizes[1] and not 1 / _RATIO < sizes[0] / sizes[1] < _RATIO:
                raise InputError(
                    f"the responses reach about {sizes[0]:.3g}, and column '{query}' "
                    f"{sizes[1]:.3g}; give both in the same units"
                )
    for name in beliefs.angles & conditions[0].columns.keys():
        for own in conditions:
            _check_radians(name, own.columns[name], own.rows)
    _check_prior(beliefs, max(conditions, key=lambda own: len(own.rows)), parameters)


def _check_radians(column: str, values: Floats, rows: np.ndarray) -> None:
    if (wrong := abs(values) > 1.5 * TURN).any():
        raise InputError(
            f"column '{column}', row {rows[wrong][0] + 1}: {values[wrong][0]:g} is over a turn "
            "and a half; angles are in radians, so multiply degrees by pi/180"
        )


def _check_prior(
    beliefs: Beliefs, condition: Condition, parameters: Mapping[str, tuple[float, float, float]]
) -> None:
    """Most stimuli should be within the prior's reach, at the starts or at some limit."""
    starts = {name: limits[0] for name, limits in parameters.items()}
    ends = [{name: end} for name, own in parameters.items() for end in own[1:] if np.isfinite(end)]
    for name, shown in condition.columns.items():
        equation, above = beliefs.world[name], beliefs.above([name])
        is_root = name in beliefs.truths and [*filter(beliefs.is_drawn, above)] == [name]
        is_bounded = all(np.isfinite(parameters[k]).all() for k in above if k in parameters)
        is_told = all(k in condition.known for k in above if k in beliefs.inputs)
        if (
            not (is_root and is_bounded and is_told)
            or equation.is_discrete
            or np.isnan(shown).all()
        ):
            continue
        trials = (
            Values(beliefs.equations, {**starts, **condition.known, **end}) for end in [{}, *ends]
        )
        if all(
            np.nanmedian(in_prior_sd(equation, equation.arguments_at(own), shown)) > _FAR
            for own in trials
        ):
            raise InputError(
                f"column '{name}' holds about {np.nanmedian(shown):.3g}, far outside its prior; "
                "give the column in the equations' units, or widen that prior's limits"
            )
