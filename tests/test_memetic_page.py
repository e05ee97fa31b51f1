import re
from pathlib import Path


def test_the_examples_run():
    page = (Path(__file__).parents[1] / "docs" / "memetic.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 3
    exec("".join(examples), {})
