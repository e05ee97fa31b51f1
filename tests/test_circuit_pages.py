import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["circuits.md", "rules.md"])
def test_the_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("decoder.pla").write_text(".i 2\n.o 2\n00 10\n01 01\n11 --\n.e\n")
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, {})
