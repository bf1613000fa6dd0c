"""The examples in the package's README and in its page of the manual."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "python/README.md", ROOT / "docs/python.md"]
EXAMPLES = [
    example
    for page in PAGES
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]
(MODELS,) = (example for example in EXAMPLES if example.startswith("# shop/models.py"))


@pytest.mark.parametrize("example", [it for it in EXAMPLES if it != MODELS])
def test_an_example_runs(place, example):
    place.run(example)


def test_the_pydantic_recipe_refuses_a_float(place):
    (recipe,) = (example for example in EXAMPLES if "pydantic" in example)
    check = """
import pydantic, pytest
for bad in ['1.5e18', 'true', '-1', '"x"']:
    with pytest.raises(pydantic.ValidationError):
        Order.model_validate_json('{"id": %s}' % bad)
assert Order.model_validate_json('{"id": 7}').id == 7
"""
    place.run(recipe + check)
