"""From what scikit-learn's users pass to what the searches take."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state, check_X_y
from sklearn.utils.validation import validate_data

from backgraft.formula.evaluate import Floats
from backgraft.formula.names import variable_names
from backgraft.regression.problem import Dataset
from backgraft.runtime.errors import InputError
from backgraft.runtime.names import default_names

RandomState = int | np.random.RandomState | np.random.Generator | None


def checked_dataset(
    X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, estimator: BaseEstimator | None = None
) -> tuple[Dataset, list[str]]:
    """The rows that have weight, and each column's label. An estimator is told the columns' names and number."""
    with naming_bad_columns(X):
        if estimator is None:
            inputs, target = check_X_y(X, y, dtype=np.float64, y_numeric=True)
        else:
            inputs, target = validate_data(estimator, X, y, dtype=np.float64, y_numeric=True)
    target = np.asarray(target, np.float64)
    if not np.isfinite(target).all():  # scikit-learn lets None through in an array of objects
        raise InputError("y contains NaN or infinity")
    labels = list(getattr(estimator, "feature_names_in_", getattr(X, "columns", ())))
    if not labels or not all(isinstance(label, str) for label in labels):
        labels = list(default_names(inputs.shape[1]))
    if len(set(labels)) < len(labels):
        raise InputError("the columns of X must have different names")
    weights = checked_weights(sample_weight, len(target))
    if weights is not None and not (kept := weights > 0).all():
        inputs, target, weights = inputs[kept], target[kept], weights[kept]
    return Dataset(inputs, target, variable_names(labels), weights), labels


@contextmanager
def naming_bad_columns(X: Any) -> Iterator[None]:
    """When scikit-learn refuses a data frame, say which column it minds."""
    try:
        yield
    except (TypeError, ValueError) as error:
        for label in getattr(X, "columns", ()):
            if isinstance(label, str) and (fault := _fault(np.asarray(X[label]))):
                raise InputError(f"column {label!r} of X {fault}") from error
        raise


def _fault(column: np.ndarray) -> str | None:
    if column.dtype.kind in "cmM":
        return f"must hold real numbers, not {column.dtype}"
    try:
        gaps = np.flatnonzero(~np.isfinite(column.astype(np.float64)))
    except (TypeError, ValueError) as error:
        return f"must hold numbers: {error}"
    return f"contains NaN or infinity, first at position {gaps[0]}: drop or fill those rows" if len(gaps) else None


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    checked = check_array(weights, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if checked.shape != (rows,):
        raise InputError(f"sample_weight has the shape {checked.shape}, but there are {rows} rows")
    if (checked < 0).any():
        raise InputError("sample_weight cannot be negative")
    if not checked.any():
        raise InputError("sample_weight must contain at least one non-zero number")
    return checked


def seed_from(random_state: RandomState) -> int:
    """An integer is the seed itself, as in the command's --seed. Anything else is drawn from."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))
