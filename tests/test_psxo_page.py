import re
from pathlib import Path


def test_the_examples_run_in_order():
    page = (Path(__file__).parents[1] / "docs" / "psxo.md").read_text(encoding="utf-8")
    namespace = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, namespace)
    assert abs(namespace["child"].predict(namespace["X"]) - namespace["y"]).max() < 1e-6
