import numpy as np

from backgraft.regression.problem import Dataset
from backgraft.regression.tasks.study import Design, run_trial, run_trials
from backgraft.runtime.context import new_context
from backgraft.runtime.progress import silent


def test_each_trial_arrives_once_with_the_errors_that_it_has_alone():
    x = np.arange(20.0)
    tables = {"cos": Dataset(x[:, None], np.cos(x), ("x",)), "root": Dataset(x[:, None], np.sqrt(x), ("x",))}
    design = Design(2, 0, 0, 8, (), 1, 1.0, 0)
    trials = [trial for name in tables for trial in design.comparison(name, "")["gsgp"]]
    arrived = sorted(
        (trial, outcome[:2]) for trial, outcome in run_trials(trials, tables, new_context(None, 0, 2, silent))
    )
    assert arrived == [(trial, run_trial(trial, tables[trial.table])[1][:2]) for trial in trials]
