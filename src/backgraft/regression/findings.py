"""What a result tells about the knowledge that the user gave: guesses, a template and units."""

from dataclasses import dataclass, field

from backgraft.formula.formula import Formula


@dataclass(frozen=True)
class Parts:
    """What the unknowns of one formula came to be."""

    holes: dict[str, Formula] = field(default_factory=dict)  # by heading, such as "f(T)"; over the hole's arguments
    constants: dict[str, float] = field(default_factory=dict)  # the named ones of a template or a guess
    units: tuple[tuple[float, str], ...] = ()  # each constant that carries a unit, with that unit

    def lines(self, digits: int = 4) -> list[str]:
        """For a person to read, such as `f(T) = 2*T` and `c = 5000 K`."""
        units, named = dict(self.units), self.constants.values()
        return [
            *(f"{heading} = {formula.to_text(digits)}" for heading, formula in self.holes.items()),
            *(f"{name} = {value:.{digits}g} {units.get(value, '')}".strip() for name, value in self.constants.items()),
            *(f"{abs(value):.{digits}g} is in {unit}" for value, unit in self.units if value not in named),
        ]


@dataclass(frozen=True)
class Trial:
    """One version of a guess, scored on the given rows."""

    formula: Formula
    rmse: float
    r2: float
    constants: dict[str, float]  # the named ones


@dataclass(frozen=True)
class Guess:
    """A formula of the user's. A trial is None where the formula is not finite on every row."""

    text: str
    given: Trial | None  # with its numbers as written, and its named constants fitted
    fitted: Trial | None  # with its numbers fitted too
    objection: str | None  # why the search could not start from it
