"""Starting formulas for counts: the log-linear models of Poisson regression."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from backgraft.formula.operators import EXP
from backgraft.regression.graft.fitting.sample import Sample
from backgraft.regression.graft.seeds.plain import linear_models
from backgraft.regression.graft.trees.tree import Piece, call
from backgraft.regression.losses import SQUARED


def log_linear_models(sample: Sample, operators: frozenset[int], max_size: int) -> Iterator[Piece]:
    """`exp` of sums of one, two, ... columns. A line through counts turns negative, where the loss is infinite."""
    if sample.loss.name == "poisson" and EXP in operators and sample.mean > 0:
        logs = replace(sample, target=np.log(sample.target + 0.3 * sample.mean), loss=SQUARED)
        yield from (call(EXP, line) for line in linear_models(logs, max_size - 1))
