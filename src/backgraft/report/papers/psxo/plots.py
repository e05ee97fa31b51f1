"""Box plots with a panel for each table.

Errors span thirty orders of magnitude. So a panel shows those near GSGP's, which neither interpolates nor explodes,
and points to the medians that lie beyond.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from backgraft.report.papers.psxo.evidence import Errors, Evidence
from backgraft.runtime.arrays import Floats

_REACH = 20  # the factor by which a panel extends on either side of GSGP's median, at most
_MARGIN = 1.15
_FAR = 1e30  # in place of zero and infinity, as a factor
_LABEL = f"RMSE, within a factor of {_REACH} of GSGP's median"


def error_plot(tables: Mapping[str, Errors], title: str) -> Figure:
    figure = Figure(layout="constrained")
    for axes, errors in zip(_panels(figure, list(tables), 4, 4.0), tables.values(), strict=True):
        boxes = list(errors.runs.values())
        _frame(axes, boxes, errors.medians["gsgp"])
        _draw_boxes(axes, boxes, range(len(boxes)), "C0")
        axes.set_xticks(range(len(boxes)), list(errors.runs), rotation=45, ha="right", rotation_mode="anchor")
    figure.suptitle(title)
    return figure


def sweep_plot(tables: Mapping[str, Evidence]) -> Figure:
    figure = Figure(layout="constrained")
    for axes, table in zip(_panels(figure, list(tables), 2, 8.0), tables.values(), strict=True):
        sizes, methods = list(table.sweep["gsgp"]), table.sweep.values()
        _frame(axes, [errors for method in methods for errors in method.values()], table.test.medians["gsgp"])
        starts = range(0, len(methods) * (len(sizes) + 1), len(sizes) + 1)
        for place, size in enumerate(sizes):
            _draw_boxes(axes, [method[size] for method in methods], [start + place for start in starts], f"C{place}")
        axes.set_xticks([start + (len(sizes) - 1) / 2 for start in starts], list(table.sweep))
    figure.suptitle(f"Test error at populations of {', '.join(map(str, sizes))}, from left to right")
    return figure


def _panels(figure: Figure, titles: list[str], most_columns: int, width: float) -> Iterator[Axes]:
    n_columns = min(most_columns, len(titles))
    n_rows = -(-len(titles) // n_columns)
    figure.set_size_inches(width * n_columns + 0.5, 3.6 * n_rows + 0.6)
    figure.supylabel(_LABEL, fontsize="small")
    for place, title in enumerate(titles, 1):
        axes = figure.add_subplot(n_rows, n_columns, place, title=title, yscale="log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        yield axes


def _frame(axes: Axes, boxes: list[Floats], centre: float) -> None:
    centre = centre if 0 < centre < np.inf else 1.0
    errors = np.concatenate([*boxes, [centre], [np.median(box) for box in boxes]])
    shown = errors[(errors >= centre / _REACH) & (errors <= centre * _REACH)]
    axes.set_ylim(shown.min() / _MARGIN, shown.max() * _MARGIN)


def _draw_boxes(axes: Axes, boxes: list[Floats], positions: Sequence[int], colour: str) -> None:
    low, high = axes.get_ylim()
    line: dict[str, Any] = {"color": colour}
    finite = [np.clip(box, low / _FAR, high * _FAR) for box in boxes]
    axes.boxplot(finite, positions=positions, widths=0.6, boxprops=line, medianprops=line, flierprops={"markersize": 3})
    for position, median in zip(positions, map(float, map(np.median, boxes)), strict=True):
        if not low <= median <= high:
            above = median > high
            axes.text(
                position,
                0.99 if above else 0.01,
                f"median {median:.2g} →" if above else f"← median {median:.2g}",
                transform=axes.get_xaxis_transform(),
                rotation=90,
                ha="center",
                va="top" if above else "bottom",
                fontsize="x-small",
                color=colour,
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
            )
