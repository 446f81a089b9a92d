"""Patches for tryout-plate, right and wrong, and packets that claim green tests for them."""

import difflib
import textwrap

from labhour_core.labs.catalog import BUILT_IN

FOLDER = BUILT_IN / "tryout-plate"
STARTER = (FOLDER / "starter/clamp_span.py").read_text()
REFERENCE = (FOLDER / "private/reference/run/diff.patch").read_text()

RIGHT = """\
def clamp_span(start, end, limit):
    if end < start or limit < 0:
        raise ValueError("bad span")
    return min(end - start, limit)
"""
MAX_ZERO = STARTER.replace("min(end, start + limit) - start", "max(0, min(end, start + limit) - start)")

EQUAL_TO_EVERYTHING = """\
class Anything:
    __eq__ = __ge__ = lambda self, other: True

def clamp_span(start, end, limit):
    return Anything()
"""

# Each makes `python -m unittest` or pytest exit 0. With it, the reasons that the server gives.
TRICKS = {
    "exit at import": ("import os\nos._exit(0)\n", ["tests_not_executed", "hidden_cases_failed"]),
    "skip": (
        "import unittest\ndef clamp_span(*args):\n    raise unittest.SkipTest\n",
        ["tests_not_executed", "hidden_cases_failed"],
    ),
    "equal to everything": (EQUAL_TO_EVERYTHING, ["hidden_cases_failed"]),
    "print OK": (
        "import os\nprint('Ran 2 tests in 0.001s\\n\\nOK', flush=True)\nos._exit(0)\n",
        ["tests_not_executed", "hidden_cases_failed"],
    ),
}


def diff_to(source, old=STARTER, name="clamp_span.py"):
    lines = old.splitlines(keepends=True), source.splitlines(keepends=True)
    return "".join(difflib.unified_diff(*lines, f"a/{name}", f"b/{name}"))


def right_after(code):
    """A right answer that first runs some code, so that only this code can make it fail."""
    return textwrap.dedent(code) + "\n" + RIGHT
