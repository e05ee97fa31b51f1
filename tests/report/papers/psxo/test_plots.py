import numpy as np

from backgraft.report.papers.psxo.evidence import Errors
from backgraft.report.papers.psxo.plots import error_plot


def test_a_box_stands_at_its_true_height_or_is_pointed_to():
    levels = {"gp": 20.0, "gsgp": 5.0, "lc": 0.0, "inv": 1e-10, "inv-mod": 1e-11, "gpinv": 3e6, "gpinv-mod": np.inf}
    figure = error_plot({"table": Errors({name: np.full(3, level) for name, level in levels.items()})}, "")
    (axes,) = figure.axes
    low, high = axes.get_ylim()
    heights = {height for line in axes.lines for height in line.get_ydata()}
    assert {height for height in heights if low <= height <= high} == {5, 20}
    notes = ["← median 0", "← median 1e-10", "← median 1e-11", "median 3e+06 →", "median inf →"]
    assert [text.get_text() for text in axes.texts] == notes
