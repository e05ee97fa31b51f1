from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("decoder")


def test_synth_writes_what_verify_accepts(run):
    status, printed, told = run("synth", "decoder.pla", "--time", "0.05", "-o", "decoder.v")
    assert (status, printed) == (0, "")
    assert "Size 1, depth 1, exact" in told
    assert "module decoder(s1, s0, spare, low, high);" in Path("decoder.v").read_text()
    assert run("verify", "decoder.pla", "decoder.v")[0] == 0


def test_verify_gives_a_counterexample(run):
    Path("wrong.expr").write_text("low = ~s0\nhigh = s0\n")
    assert run("verify", "decoder.pla", "wrong.expr")[:2] == (
        3,
        "NOT equivalent: low is 1 but should be 0 for s1=1 s0=0 spare=0\n",
    )
