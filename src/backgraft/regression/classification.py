"""Classes from formulas: each gives the log odds of one class against the rest. Two classes need only one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from backgraft.formula.formula import Formula
from backgraft.regression.graft.options import Graft
from backgraft.regression.losses import CERTAIN, LogLoss, log_logistic
from backgraft.regression.problem import Dataset, Fit, Floats
from backgraft.regression.several import fit_several
from backgraft.runtime.errors import InputError

MOST_CLASSES = 200
CLASS_SIZE = 29  # the default for `max_size`: there is a formula to read for each class
# Waves and tanh would be spent on flattening large log odds, and a wave turns the class round beyond the rows.
CLASS_OPERATORS = "+,-,*,/,pow,square,sqrt,exp,log"
_DEFAULT_METHOD = Graft(max_size=CLASS_SIZE)


def classify(dataset: Dataset, method: Graft = _DEFAULT_METHOD, **settings: Any) -> tuple[Fit, ...]:
    """A fit for each of `modelled_classes`. The target numbers the classes from 0. `settings` are those of `fit`."""
    count = int(dataset.target.max()) + 1
    if count < 2:
        raise InputError("the target has only one class, so there is nothing to tell apart")
    if count > MOST_CLASSES:
        raise InputError(
            f"the target has {count:,} classes, and the limit is {MOST_CLASSES}. Is it a number or a name?"
        )
    if method.loss != "auto":
        raise InputError("classes are always fitted on the log loss, so leave out the loss")
    classes = modelled_classes(count)
    sides = (replace(dataset, target=np.where(dataset.target == k, CERTAIN, -CERTAIN)) for k in classes)
    operators = CLASS_OPERATORS if method.operators is None else method.operators
    return fit_several(sides, replace(method, loss=LogLoss(), operators=operators), count=len(classes), **settings)


def modelled_classes(count: int) -> range:
    """The classes that have a formula: the second of two, or else all."""
    return range(1 if count == 2 else 0, count)


def log_odds(formulas: Sequence[Formula], X: Any) -> Floats:
    """Rows by classes. The likeliest class has the highest."""
    values = [formula.predict(X) for formula in formulas]
    return np.array([-values[0], values[0]] if len(values) == 1 else values).T


def probabilities(formulas: Sequence[Formula], X: Any) -> Floats:
    """Rows by classes: `1 / (1 + exp(-formula))`, divided by its sum over the classes. NaN where one is undefined."""
    with np.errstate(all="ignore"):
        logs = log_logistic(log_odds(formulas, X))
        chances = np.exp(logs - logs.max(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True)
