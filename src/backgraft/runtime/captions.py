"""Users' labels where there is little room, as on an axis or a pin."""


def caption(label: str, longest: int) -> str:
    """One printable line, which XML accepts. A long label loses its middle, since units and numbers come last."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in label).split())
    tail = longest // 3
    return line if len(line) <= longest else f"{line[: longest - tail - 1]}…{line[-tail:]}"
