"""Results as a notebook shows them."""

from backgraft.regression.problem import FrontEntry
from backgraft.report.html.markup import table, tag

_DIGITS = 5


class Front(tuple[FrontEntry, ...]):
    """The best formula of each size. A notebook shows it as a table, whose first column indexes it."""

    def _repr_html_(self) -> str:
        has_loss = any(entry.loss is not None for entry in self)
        titles, rows = ("", "size", "RMSE", "R²", *["loss"] * has_loss, "formula"), []
        for place, entry in enumerate(self):
            figures = f"{entry.size:,}", f"{entry.rmse:.3g}", f"{entry.r2:z.4f}", *[f"{entry.error:.3g}"] * has_loss
            rows.append((str(place), *figures, tag("code", _text(entry))))
        return table(titles, rows, range(len(titles) - 1))


def _text(entry: FrontEntry) -> str:
    return entry.formula.to_text(_DIGITS) if entry.formula.is_readable else repr(entry.formula)
