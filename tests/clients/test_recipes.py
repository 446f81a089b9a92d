"""The recipes whose packages are too heavy for CI, each installed by its own line in the docs."""

import pytest

from tests.recipes import HEAVY, PACKAGES, completes_the_labs

pytestmark = pytest.mark.clients


@pytest.mark.parametrize("name", HEAVY)
def test_a_recipe_completes_the_labs(course, python_with, name):
    completes_the_labs(course, python_with(*PACKAGES[name]), name)
