"""What a running search tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    fraction: float  # of the budget, from 0 to 1
    status: str  # the best result so far, in a few words


Reporter = Callable[[Progress], None]


def silent(_: Progress) -> None:
    """The reporter of a search that nobody watches."""
