"""Box plots with a panel for each table. Errors span many orders of magnitude, so the scale is logarithmic."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from backgraft.regression.problem import Floats
from backgraft.report.psxo.evidence import Errors, Evidence

_DECADES = 3  # shown on either side of a panel's typical error; what lies beyond is drawn at the edge
_LABEL = f"RMSE, cut off {_DECADES} decades from the panel's typical value"


def error_plot(tables: Mapping[str, Errors], title: str) -> Figure:
    figure = Figure(layout="constrained")
    for axes, errors in zip(_panels(figure, list(tables), 4, 4.0), tables.values(), strict=True):
        axes.boxplot(_clipped(list(errors.runs.values())), tick_labels=list(errors.runs), flierprops={"markersize": 3})
        axes.tick_params("x", labelrotation=60)
    figure.suptitle(title)
    return figure


def sweep_plot(tables: Mapping[str, Evidence]) -> Figure:
    figure = Figure(layout="constrained")
    for axes, table in zip(_panels(figure, list(tables), 2, 8.0), tables.values(), strict=True):
        sizes = list(next(iter(table.sweep.values())))
        boxes = _clipped([errors for method in table.sweep.values() for errors in method.values()])
        for place in range(len(sizes)):
            style = {"color": f"C{place}"}
            positions = np.arange(len(table.sweep)) * (len(sizes) + 1) + place
            axes.boxplot(
                boxes[place :: len(sizes)], positions=positions, showfliers=False, boxprops=style, medianprops=style
            )
        axes.set_xticks(positions - (len(sizes) - 1) / 2, list(table.sweep))
    figure.suptitle(f"Test error at populations of {', '.join(map(str, sizes))}, from left to right")
    return figure


def _panels(figure: Figure, titles: list[str], most_columns: int, width: float) -> Iterator[Axes]:
    n_columns = min(most_columns, len(titles))
    n_rows = -(-len(titles) // n_columns)
    figure.set_size_inches(width * n_columns + 0.5, 3.6 * n_rows + 0.6)
    figure.supylabel(_LABEL, fontsize="small")
    for place, title in enumerate(titles, 1):
        yield figure.add_subplot(n_rows, n_columns, place, title=title, yscale="log")


def _clipped(boxes: list[Floats]) -> list[Floats]:
    medians = np.sort([np.median(errors) for errors in boxes])
    usable = medians[(medians > 0) & (medians < np.inf)]
    typical = usable[len(usable) // 4] if len(usable) else 1.0
    return [np.clip(errors, typical / 10**_DECADES, typical * 10**_DECADES) for errors in boxes]
