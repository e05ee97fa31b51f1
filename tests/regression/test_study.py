import operator
import signal

import numpy as np
from joblib.externals.loky import get_reusable_executor

from backgraft.regression.problem import Dataset
from backgraft.regression.study import Design, run_trial, run_trials


class OnArrival:
    """Becomes the result of this call, made by the process that unpickles it."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_worker_is_deaf_to_ctrl_c_from_its_start_and_the_parent_is_not(ctrl_c):
    get_reusable_executor().shutdown()
    x = np.arange(20.0)
    dataset = Dataset(x[:, None], np.cos(x), ("x",))
    (trial,) = Design(1, 0, 0, 8, (), 1, 1.0, 0).comparison("table", "")["gsgp"]
    with_ctrl_c = OnArrival(operator.getitem, [OnArrival(signal.raise_signal, signal.SIGINT), dataset], 1)
    ((_, outcome),) = run_trials([trial], {"table": with_ctrl_c}, 2)
    assert outcome.test_rmse == run_trial(trial, dataset)[1].test_rmse
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
