"""The figures that "Memetic Semantic Genetic Programming" reports."""

from typing import NamedTuple


class Reported(NamedTuple):
    """Means over 30 runs, from Table 1 of Ffrancon and Schoenauer (2015). None where the paper has no figure."""

    seconds: float
    size: float
    size_deviation: float
    iterations: float
    bp4a_size: int | None
    rdo_size: int | None
    bp4a_always_solved: bool | None = True


PAPER = {
    "cmp6": Reported(8.6, 59.1, 7.2, 63.9, 156, 185),
    "cmp8": Reported(19.8, 140.1, 23.2, 459.1, 242, 538),
    "maj6": Reported(9.5, 71.2, 10.1, 89.1, 280, 123),
    "maj8": Reported(26.7, 235.9, 29.8, 938.6, 563, None, False),
    "mux6": Reported(9.4, 47.1, 11.2, 20.0, 117, 215),
    "mux11": Reported(100.2, 152.9, 59.0, 302.9, 303, 3063),
    "par6": Reported(16.7, 435.3, 33.2, 814.8, 356, 1601),
    "par8": Reported(622, 1972, 94, 12752, 581, None, False),
    "par9": Reported(5850, 4066, 186, 54423, None, None, None),
}
LIBRARY_SIZES = (50, 100, 200, 300, 400, 450, 500, 550)
