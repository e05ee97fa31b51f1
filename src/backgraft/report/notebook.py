"""Results as a notebook shows them."""

from backgraft.regression.problem import FrontEntry
from backgraft.report.markup import table, tag

_DIGITS = 5


class Front(tuple[FrontEntry, ...]):
    """The best formula of each size. A notebook shows it as a table, whose first column indexes it."""

    def _repr_html_(self) -> str:
        rows = [
            (str(place), f"{entry.size:,}", f"{entry.rmse:.3g}", f"{entry.r2:z.4f}", tag("code", _text(entry)))
            for place, entry in enumerate(self)
        ]
        return table(("", "size", "RMSE", "R²", "formula"), rows, range(4))


def _text(entry: FrontEntry) -> str:
    return entry.formula.to_text(_DIGITS) if entry.formula.is_readable else repr(entry.formula)
