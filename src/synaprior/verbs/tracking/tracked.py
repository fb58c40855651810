"""What ``track`` returns, and what it goes on from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from synaprior.errors import InputError
from synaprior.support import limits
from synaprior.support.checks import check_count
from synaprior.verbs.settled import Belief
from synaprior.verbs.tracking.predictions import Predictions
from synaprior.verbs.tracking.state import TrackState


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracked(Belief):
    """A circuit's belief after each row, given that row and those before it in its stream.

    If it ``is_smoothed``, the later rows count too, but not in ``log_evidence`` or ``prediction``.
    Continuous variables have ``mean`` and ``sd``, and discrete ones ``probabilities``.
    ``log_evidence`` is each row's log density given the earlier rows, so its sum is the stream's.
    ``step`` is each row's place in its stream, from 1, counting the steps that had no row.
    ``error`` estimates the worst distance from the exact filter, in posterior sd or in total
    variation; for a nonlinear model, it covers the means and the sds. ``status`` is ``"settled"``
    when that is within the tolerance, ``"collapsed"`` when hardly any particle explains the row,
    and otherwise ``"unsettled"``.
    """

    mean: Any = None
    sd: Any = None
    probabilities: Any = None
    log_evidence: pd.Series
    status: pd.Series
    error: pd.Series
    step: pd.Series
    error_unit: str
    state: TrackState
    is_smoothed: bool = False
    angles: tuple[str, ...] = ()
    by: Any = field(repr=False)
    go_on: Callable[..., "Tracked"] = field(repr=False)
    predict: Callable[[], Predictions] = field(repr=False)
    find_densities: Callable[[], Any] = field(repr=False)

    @cached_property
    def densities(self) -> Any:
        """They are not kept as the rows pass, so the first use runs the stream again."""
        return self.find_densities()

    @property
    def prediction(self) -> pd.DataFrame:
        """Each observed number's mean before its row was seen, or NaN if that did not settle.

        The first use runs the stream again.
        """
        return self._predictions.mean

    @property
    def prediction_sd(self) -> pd.DataFrame:
        """The sd of each ``prediction``, without any ``evidence_sd``."""
        return self._predictions.sd

    @property
    def prediction_error(self) -> pd.DataFrame:
        """What was seen, less its ``prediction``."""
        return self._predictions.error

    @cached_property
    def _predictions(self) -> Predictions:
        return self.predict()

    @property
    def statistics(self) -> pd.DataFrame:
        """Everything about the run that is one value per row."""
        names = ("status", "error", "log_evidence")
        return pd.DataFrame({name: getattr(self, name).array for name in names}, self.status.index)

    def forecast(self, n_steps: int) -> "Tracked":
        """Run each stream on with no evidence. The rows are labelled by the steps ahead.

        To give known inputs, call ``track`` with a table of them and ``state=``.
        """
        check_count("n_steps", n_steps, 1, limits.RESULT_VALUES // max(len(self.state.labels), 1))
        index = pd.RangeIndex(1, n_steps + 1, name="ahead")
        if self.by is not None:
            index = pd.MultiIndex.from_product([self.state.labels, index], names=[self.by, "ahead"])
        try:
            return self.go_on(pd.DataFrame(index=index), state=self.state)
        except InputError as error:  # With no evidence, only a known input can be at fault.
            raise InputError(
                f"forecast, {error}. To give inputs, call track with a table of them and state="
            ) from None
