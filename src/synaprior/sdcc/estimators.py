"""Cascade-correlation as scikit-learn estimators."""

import warnings
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from synaprior.errors import InputError, SynapriorWarning
from synaprior.sdcc.growth import Settings
from synaprior.sdcc.network import CascadeNetwork
from synaprior.sdcc.training import check_width, grow_on
from synaprior.sdcc.weights import Rows, relative
from synaprior.support.checks import Array, numeric

_FAR_OUT = 1000  # In training sd.


class _SDCC(BaseEstimator):
    network_: CascadeNetwork

    def __init__(
        self,
        solver: str = "fast",
        *,
        max_units: int = 40,
        n_candidates: int = 8,
        siblings: bool = True,
        descendant_discount: float = 0.8,
        score_threshold: float | None = None,
        cessation: bool = True,
        cessation_threshold: float = 0.01,
        cessation_patience: int = 2,
        max_epochs: int = 100,
        output_epsilon: float = 0.35,
        input_epsilon: float = 1.0,
        scale: bool = True,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self.solver = solver
        self.max_units = max_units
        self.n_candidates = n_candidates
        self.siblings = siblings
        self.descendant_discount = descendant_discount
        self.score_threshold = score_threshold
        self.cessation = cessation
        self.cessation_threshold = cessation_threshold
        self.cessation_patience = cessation_patience
        self.max_epochs = max_epochs
        self.output_epsilon = output_epsilon
        self.input_epsilon = input_epsilon
        self.scale = scale
        self.warm_start = warm_start
        self.random_state = random_state

    @property
    def n_units_(self) -> int:
        return self.network_.n_units

    @property
    def n_layers_(self) -> int:
        return self.network_.n_layers

    @property
    def history_(self) -> pd.DataFrame:
        """Units, layers, epochs so far and RMS training error, at each recruitment."""
        return self.network_.history

    def predict(self, X: Any, *, stage: int | None = None) -> Array:
        raise NotImplementedError

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Predictions at each stage, from no hidden units to all of them."""
        check_is_fitted(self)
        return (self.predict(X, stage=stage) for stage in range(self.n_units_ + 1))

    def _check_fitted_state(self) -> None:
        """Raise if the fitted attributes, as read from a file, are not the ones ``fit`` sets."""
        expected = {"network_", "n_features_in_", "target_names_"}
        expected.add("classes_" if isinstance(self, ClassifierMixin) else "flat_targets_")
        found = vars(self).keys() - self.get_params().keys() - {"feature_names_in_"}
        if found != expected:
            name = min(found ^ expected)
            raise InputError(f"the saved estimator's '{name}' is missing or unknown; save it again")

    @property
    def _resuming(self) -> bool:
        return self.warm_start and hasattr(self, "network_")

    def _validated(self, X: Any, y: Any = "no_validation", **options: Any) -> Any:
        try:
            return validate_data(self, X, y, dtype=np.float64, **options)
        except ValueError as error:  # scikit-learn says what is wrong, but not where.
            if "feature names" in str(error):
                raise InputError(str(error)) from None
            try:
                for cells in (X, y) if options.get("y_numeric") else (X,):
                    if not sparse.issparse(cells) and np.ndim(cells) in (1, 2):
                        numeric(pd.DataFrame(cells), blanks=False)
            except InputError as place:
                raise InputError(f"{place}. {str(error).splitlines()[0]}") from None
            raise

    def _grow(self, X: Array, targets: Array, sample_weight: Any, classes: bool) -> None:
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64)
        if (weights < 0).any():
            row = (weights < 0).argmax()
            raise InputError(
                f"row {row + 1} has the negative weight {weights[row]:g}; give 0 or more"
            )
        if not weights.any():
            raise InputError("every sample weight is zero; give some row a positive weight")
        if isinstance(self.random_state, np.random.Generator):
            seed = self.random_state.integers(2**31 - 1)
        else:
            seed = check_random_state(self.random_state).randint(2**31 - 1)
        start = self.network_ if self._resuming else None
        whole = (weights == weights.round()).all()
        rows = Rows.merged(X, targets, weights if whole else relative(weights))
        # Quickprop weighs no evidence, so the size of the counts cannot mislead it.
        counted = whole and self.solver == "fast"
        copies = counted and rows.are_copies(classes)
        if copies:
            rows = rows._replace(counts=relative(rows.counts))
        self.network_ = grow_on(rows, settings, int(seed), classes, start)
        if copies and sample_weight is None and self.cessation:
            message = (
                f"the {len(X):,} rows are copies of {len(rows.counts):,}, and copies are no new "
                "evidence; to fit noiseless targets closely, set cessation=False"
            )
            warnings.warn(message, SynapriorWarning, stacklevel=3)
        elif counted and not copies and weights.max() > 1 and rows.are_repeated and self.n_units_:
            message = (
                f"whole-number weights are read as counts, here of {weights.sum():,.0f} "
                f"observations in {len(X):,} rows; survey weights would overfit, so divide those "
                "by their sum"
            )
            warnings.warn(message, SynapriorWarning, stacklevel=3)

    def _outputs(self, X: Any, stage: int | None) -> Array:
        check_is_fitted(self, "network_")
        network = self.network_ if stage is None else self.network_.at_stage(stage)
        inputs = self._validated(X, reset=False)
        if self.scale:
            self._warn_if_far_out(inputs)
        return network(inputs)

    def _warn_if_far_out(self, inputs: Array) -> None:
        """As when a column held nothing but rounding error in training."""
        far = np.abs(inputs - self.network_.input_centres) / self.network_.input_scales > _FAR_OUT
        if far.any():
            row, column = np.argwhere(far)[0]
            name = getattr(self, "feature_names_in_", range(1, far.shape[1] + 1))[column]
            message = (
                f"column '{name}', row {row + 1}: {inputs[row, column]:g} is over {_FAR_OUT:,} sd "
                "from the training values, so the prediction is unreliable; check its units, "
                "or drop the column if it was all but constant"
            )
            warnings.warn(message, SynapriorWarning, stacklevel=4)


class SDCCRegressor(RegressorMixin, _SDCC):
    """Sibling/descendant cascade-correlation with linear outputs.

    Parameters
    ----------
    solver : "fast" or "quickprop"
        "quickprop" is the published algorithm. "fast" grows the same kind of network with
        second-order optimisers, and drops units that only fit noise.
    max_units : int
        The most hidden units to recruit.
    n_candidates : int
        The size of the pool. Half of it are siblings.
    siblings : bool
        False gives plain cascade-correlation, where every unit opens a layer.
    descendant_discount : float
        What a descendant's score is multiplied by.
    score_threshold : float or None
        Growth ends when every output is this close to its target, in scaled units. None means
        0.4 for classes, and for regression 0.05 (quickprop) or 0.001 (fast).
    cessation : bool
        Whether to stop after more than ``cessation_patience`` fruitless units in a row.
    cessation_threshold : float
        For quickprop, a unit is fruitless if it changes the error by less than this share.
    max_epochs : int
        The most epochs in one phase.
    output_epsilon, input_epsilon : float
        Quickprop's learning rates.
    scale : bool
        Whether to standardise inputs and targets. The published algorithm does not.
    warm_start : bool
        Whether ``fit`` goes on growing the network that is already there.
    random_state : int, RandomState, Generator or None
        None draws from NumPy's global state, as elsewhere in scikit-learn.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = y
        X, y = self._validated(X, y, multi_output=True, y_numeric=True, reset=not self._resuming)
        if sparse.issparse(y):
            raise InputError("y is sparse; give a dense array")
        check_width(X.shape[1], y[0].size if y.ndim > 1 else 1)
        self._grow(X, numeric(pd.DataFrame(y), blanks=False), sample_weight, classes=False)
        self.flat_targets_ = y.ndim == 1
        self.target_names_ = _names_of(given, len(self.network_.output_centres))
        return self

    def predict(self, X: Any, *, stage: int | None = None) -> Array:
        """Predictions now, or as they were with ``stage`` hidden units."""
        outputs = self._outputs(X, stage)
        return outputs[:, 0] if self.flat_targets_ else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class SDCCClassifier(ClassifierMixin, _SDCC):
    """Sibling/descendant cascade-correlation for any number of classes.

    The parameters are those of ``SDCCRegressor``. The fast solver has softmax outputs.
    Quickprop has the published sigmoid outputs: one for two classes, otherwise one per class.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = y
        X, y = self._validated(X, y, reset=not self._resuming)
        check_classification_targets(y)
        classes: Array = self.classes_ if self._resuming else np.unique(y)
        check_width(X.shape[1], len(classes))
        targets = 1.0 * (y[:, None] == classes)
        if len(new := y[~targets.any(axis=1)]):
            raise InputError(f"class '{new[0]}' is new; a warm start cannot add outputs")
        one_output = self.solver == "quickprop" and len(classes) == 2
        self._grow(X, targets[:, int(one_output) :], sample_weight, classes=True)
        self.classes_: Array = classes
        self.target_names_ = _names_of(given, 1)
        return self

    def predict_proba(self, X: Any, *, stage: int | None = None) -> Array:
        """Each class's probability now, or as it was with ``stage`` hidden units."""
        outputs = self._outputs(X, stage).clip(1e-300)
        if outputs.shape[1] < len(self.classes_):
            outputs = np.hstack([1 - outputs, outputs])
        return outputs / outputs.sum(axis=1, keepdims=True)

    def predict(self, X: Any, *, stage: int | None = None) -> Array:
        """The most probable class now, or as it was with ``stage`` hidden units."""
        best = self.predict_proba(X, stage=stage).argmax(axis=1)
        return self.classes_[best]


def _names_of(y: Any, count: int) -> tuple[str, ...]:
    if isinstance(y, pd.DataFrame):
        return tuple(map(str, y.columns))
    if count == 1:
        return (str(getattr(y, "name", None) or "prediction"),)
    return tuple(f"prediction_{k + 1}" for k in range(count))
