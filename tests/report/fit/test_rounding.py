import pytest

from backgraft.report.fit.rounding import with_error


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (2.00612, 0.0013, "2.0061 ± 0.0013"),
        (-3.0, 0.25, "-3.00 ± 0.25"),
        (5012.3, 41.0, "5012 ± 41"),
        (6.6743e-11, 1.5e-14, "6.6743e-11 ± 1.5e-14"),
        (0.02, 0.5, "0.02 ± 0.50"),
        (1208.9, 104.0, "1210 ± 100"),
        (0.009895, 4.7e-5, "0.009895 ± 0.000047"),
        (1.234, None, "1.23 (not determined by the rows)"),
    ],
)
def test_a_value_ends_where_its_error_does(value, error, text):
    assert with_error(value, error) == text
