"""The manual's recipes run as they stand. Each ends in an assertion of its own."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
PREAMBLE, *RECIPES = re.findall(r"(?s)```python\n(.*?)```", PAGE)


@pytest.mark.parametrize("recipe", RECIPES, ids=[recipe.split()[0] for recipe in RECIPES])
def test_a_recipe(recipe):
    assert recipe.splitlines()[-1].startswith("assert ")
    exec(PREAMBLE + recipe, {})
