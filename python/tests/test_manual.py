"""The examples in the package's README and in its pages of the manual."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "python/README.md"]
PAGES += [ROOT / f"docs/{name}.md" for name in ["python", "django", "sqlalchemy"]]
EXAMPLES = [
    example
    for page in PAGES
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]
(TAGS,) = (example for example in EXAMPLES if example.startswith("# shop/models.py"))


@pytest.mark.parametrize("example", [it for it in EXAMPLES if it != TAGS])
def test_an_example_runs(place, example):
    place.run(example)
