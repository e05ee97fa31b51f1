"""Charts of a circuit and of its search. Each draws on the axes that it is given."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from backgraft.logic.circuit import Circuit
from backgraft.report.plots import BLUE, ORANGE, count_along, name_axes

_MOST_STEPS = 1000


def draw_sizes(axes: Axes, sizes: Sequence[tuple[float, int]], seconds: float, unit: str) -> None:
    """The size of the best exact program, from the first one found to the end of the search."""
    times, values = np.array([*sizes, (max(seconds, sizes[-1][0]), sizes[-1][1])]).T
    shown = _thinned(len(times))
    axes.step(times[shown], values[shown], where="post", color=BLUE)
    reached = next(moment for moment in sizes if moment[1] == values[-1])
    axes.plot(*reached, "o", color=ORANGE)
    axes.annotate(f"{reached[1]:,}", reached, (4, 6), textcoords="offset points", color=ORANGE)
    axes.set(xlim=(0, None), ylim=(0, 1.1 * values.max() + 1))
    count_along(axes.yaxis)
    name_axes(axes, "seconds of search", unit)


def draw_errors(axes: Axes, history: NDArray[np.integer]) -> None:
    shown = _thinned(len(history))
    axes.plot(shown, history[shown], color=BLUE, marker="o" if len(history) == 1 else "")
    axes.set_ylim(bottom=0)
    count_along(axes.xaxis, axes.yaxis)
    name_axes(axes, "step", "rows wrong")


def draw_levels(axes: Axes, circuit: Circuit) -> None:
    counts = np.bincount(circuit.levels())[1:]
    width = -(-len(counts) // _MOST_STEPS)
    starts = np.arange(0, len(counts), width)
    edges = np.append(starts, len(counts))
    axes.stairs(np.add.reduceat(counts, starts) / np.diff(edges), edges + 0.5, fill=True, color=BLUE, alpha=0.8)
    count_along(axes.xaxis, axes.yaxis)
    name_axes(axes, "level, from the inputs", "gates")


def _thinned(count: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(count, _MOST_STEPS)).round().astype(np.intp)
