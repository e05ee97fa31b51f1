"""A short, seeded run of benchmarks/fuzz.py."""

import runpy
from pathlib import Path

import pytest

FUZZER = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "fuzz.py"))


@pytest.mark.parametrize("parser", FUZZER["PARSERS"])
def test_damaged_input_is_read_or_refused(parser, tmp_path):
    accepted, faults = FUZZER["fuzz"](parser, 300, tmp_path)
    assert faults == {}
    assert 0 < accepted < 300
