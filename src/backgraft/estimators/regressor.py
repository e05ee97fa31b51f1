"""The formula searches as scikit-learn regressors."""

import math
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from backgraft import regression
from backgraft.estimators.validation import RandomState, checked_dataset, naming_bad_columns, seed_from
from backgraft.files.model import save_model
from backgraft.formula.evaluate import Floats
from backgraft.regression.graft.options import Graft
from backgraft.regression.problem import Method
from backgraft.report.progress import progress_display
from backgraft.report.summary import constant_message, is_constant, summary_text, with_labels
from backgraft.runtime.budget import Budget
from backgraft.runtime.errors import InputError
from backgraft.runtime.progress import silent


class FormulaRegressor(RegressorMixin, BaseEstimator):
    """What every formula estimator shares. A subclass takes the parameters below and says which method to run."""

    time_limit: float | None
    n_jobs: int | None
    random_state: RandomState
    verbose: int

    def _method(self) -> Method:
        raise NotImplementedError

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for a formula. Ctrl-C ends the search and keeps the best result so far."""
        budget = Budget(self.time_limit)
        method = self._method()
        dataset, labels = checked_dataset(X, y, sample_weight, estimator=self)
        seed = seed_from(self.random_state)
        with progress_display() if self.verbose else nullcontext(silent) as report:
            remaining = None if self.time_limit is None else max(self.time_limit - budget.elapsed, math.ulp(1.0))
            result = regression.fit(dataset, method, time_limit=remaining, seed=seed, n_jobs=self.n_jobs, report=report)
        self.result_ = result = with_labels(result, labels)
        self.formula_ = result.chosen.formula
        self.front_ = result.front
        name = getattr(y, "name", None)
        self.target_name_ = name if isinstance(name, str) and name else None
        if self.verbose:
            print(summary_text(result, dataset, self.target_name_ or "y"))
        elif is_constant(result):
            warnings.warn(constant_message(result, dataset), stacklevel=2)
        if result.stop_reason == "interrupted":  # a loop or a cross-validation goes on, with this fit cut short
            warnings.warn("The search was interrupted, and kept its best formula so far.", stacklevel=2)
        return self

    def predict(self, X: Any) -> Floats:
        """The value of `formula_` on each row: NaN or infinite where it is undefined."""
        check_is_fitted(self)
        with naming_bad_columns(X):
            inputs = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        labels = tuple(getattr(self, "feature_names_in_", self.formula_.labels))
        if labels == self.formula_.labels:
            return self.formula_.predict(inputs)
        # The formula was assigned, or is left from before a fit that failed, so its columns may be in another order.
        return self.formula_.predict(dict(zip(labels, inputs.T, strict=True)))

    def save(self, path: str | Path) -> None:
        """Write a model file for `load_model` and the commands `predict` and `export`."""
        check_is_fitted(self)
        result = self.result_
        if self.formula_ is not result.chosen.formula:
            entry = next((entry for entry in result.front if entry.formula == self.formula_), None)
            if entry is None:
                raise InputError("formula_ is not one of front_, so it cannot be saved with it")
            result = replace(result, chosen=entry, expected_rmse=None, expected_r2=None)
        save_model(path, result, self.target_name_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "formula_")


class SymbolicRegressor(FormulaRegressor):
    """Find a short formula that predicts `y`, and that holds on new rows.

    Parameters
    ----------
    max_size : int, default=60
        Most operators, variables and constants in a formula.
    operators : str, list of str or None, default=None
        Operators that formulas may use, such as "+,-,*,/,sqrt". "default,abs" adds to the usual set.
    effort : float, default=1.0
        Multiplies the default amount of work.
    time_limit : float or None, default=None
        Seconds for the whole of `fit`, compilation aside, in place of a fixed amount of work.
    n_jobs : int or None, default=None
        Threads to use. None is one, and -1 is every core.
    random_state : int, RandomState, Generator or None, default=None
        The same integer gives the same formula, unless `time_limit` ends the search.
    verbose : int, default=0
        Show progress, and print the front at the end.

    Attributes
    ----------
    formula_ : Formula
        The chosen formula. Assign another of the front to predict with that.
    front_ : tuple of FrontEntry
        The best `formula` at a range of sizes, with its `size`, and its `rmse` and `r2` on the given rows.
    result_ : Fit
        Also has `expected_rmse` and `expected_r2` on new rows, `seconds` and `stop_reason`.
    """

    def __init__(
        self,
        *,
        max_size: int = Graft.max_size,
        operators: str | Sequence[str] | None = Graft.operators,
        effort: float = Graft.effort,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
    ) -> None:
        self.max_size = max_size
        self.operators = operators
        self.effort = effort
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _method(self) -> Graft:
        return Graft(max_size=self.max_size, operators=self.operators, effort=self.effort)
