import re
from pathlib import Path


def test_the_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "formulas.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    assert examples
    for example in examples:
        exec(example, {})
