import numpy as np
import pytest
from scipy.special import ndtr, stdtrit

from backgraft.regression.inference.noise import student_quantiles
from backgraft.regression.inference.uncertainty import SCORES


@pytest.mark.parametrize("freedom", [1, 2, 7, 200, 10**7])
def test_students_quantiles_are_scipys(freedom):
    chances = ndtr(np.array(SCORES))
    assert student_quantiles(freedom, chances) == pytest.approx(stdtrit(freedom, chances), rel=1e-5, abs=1e-8)
