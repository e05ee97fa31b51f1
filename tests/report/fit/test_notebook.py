import os

import pytest

CELL = """
import threading
from backgraft import Formula
from backgraft.regression.problem import FrontEntry
from backgraft.report.fit.notebook import Front
from backgraft.report.progress import progress_display
from backgraft.runtime.progress import Progress

with progress_display() as report:
    worker = threading.Thread(target=report, args=[Progress(0.5, "<b>size 3")])
    worker.start()
    worker.join()
formula = Formula.parse("sqrt(x)")
display(formula, Front([FrontEntry(formula, 0.25, 0.5)]))
"""


def test_a_real_kernel_shows_progress_formulas_and_fronts(tmp_path):
    manager = pytest.importorskip("jupyter_client.manager")
    kernel, client = manager.start_new_kernel(env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    messages = []
    try:
        assert client.execute_interactive(CELL, output_hook=messages.append, timeout=60)["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    outputs = [one for one in messages if one["msg_type"] not in ("status", "execute_input")]
    assert [one["msg_type"].removesuffix("_data") for one in outputs] == [
        "display",
        *["update_display"] * 2,
        *["display"] * 2,
    ]
    _, bar, wiped, formula, front = (one["content"]["data"] for one in outputs)
    assert '<progress value="0.500">' in bar["text/html"] and "&lt;b&gt;size 3" in bar["text/html"]
    assert wiped == {"text/plain": ""}
    assert r"\sqrt{x}" in formula["text/latex"]
    assert "<code>sqrt(x)</code>" in front["text/html"]
