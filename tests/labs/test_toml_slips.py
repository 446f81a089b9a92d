"""What pasting leaves in a policy, a models file or lab.toml."""

import pytest

from labhour_core.errors import Refusal
from labhour_core.inputs.tables import parse_toml


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_any_line_end_is_read(newline):
    assert parse_toml('a = 1\nb = """x\ny"""\n'.replace("\n", newline), "code", "f") == {"a": 1, "b": "x\ny"}


@pytest.mark.parametrize(
    ("text", "said"),
    [("```toml\na = 1\n```", "fence"), ("a = 1\nb\xa0= 2", "no-break"), ("a = “x”", "straight")],
)
def test_a_slip_that_is_hard_to_see_is_named(text, said):
    with pytest.raises(Refusal, match=said):
        parse_toml(text, "code", "f")
