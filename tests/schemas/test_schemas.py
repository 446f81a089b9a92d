"""Schemas as pydantic, zod and people write them."""

import json
import shutil

import pytest
from pydantic import BaseModel, ConfigDict

from labhour.main import main
from labhour_core.errors import Refusal
from labhour_core.inputs.schemas import Schema, schema_faults
from labhour_core.labs.catalog import BUILT_IN, Lab
from labhour_core.labs.lab import Tool
from labhour_grader.formats.turns import RawTurn, canonicalize
from labhour_tools import fixtures

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
PAIR = {"type": "array", "items": [{"type": "string"}, {"type": "number"}], "additionalItems": False}
IPV6 = (
    "^(" + "|".join(f"([0-9a-f]{{1,4}}:){{{n}}}(:[0-9a-f]{{1,4}}){{1,{7 - n}}}" for n in range(1, 7)) + ")$"
)


class Node(BaseModel):
    model_config = ConfigDict(extra="forbid")
    label: str
    children: list["Node"] = []


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"pattern": "^TCK-"}, "TCK-42", "xTCK-42"),
        ({"pattern": "^[a-z]+$"}, "abc", "abc\n"),
        ({"pattern": r"^\p{L}+\s\d$"}, "Zoë\xa01", "Zoë ٣"),
        ({"pattern": r"^[\w-.]+@[^\s]+$"}, "a-b.c@é", "a/b@c"),
        ({"pattern": r"^(?<x>[^])\k<x>\u{1F600}\uD83D\uDE00$"}, "\n\n😀😀", "ab😀😀"),
        ({"pattern": r"^a.b\b"}, "a-bé", "a\rb"),
        ({"pattern": "(?i)^ab$"}, "AB", "ABC"),
        ({"pattern": IPV6}, "fe80::1", "fe80:1"),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"type": "integer", "enum": [1]}, 1.0, True),
        ({"uniqueItems": True}, [1, True, "1", [0], [False]], [{"a": 1}, {"a": 1.0}]),
        (DRAFT_7 | {"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        (DRAFT_7 | PAIR, ["a", 1], ["a", 1, 2]),
        (PAIR, ["a", 1], [1, "a"]),
        ({"$schema": "https://json-schema.org/draft-07/schema"} | PAIR, ["a"], [1]),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        (
            Node.model_json_schema(),
            {"label": "a", "children": [{"label": "b"}]},
            {"label": "a", "children": [{}]},
        ),
    ],
)
def test_a_schema_means_what_its_author_expects(schema, good, bad):
    assert schema_faults(schema, good) == []
    assert schema_faults(schema, bad)


def test_a_recursive_model_is_closed_and_serves_as_a_contract():
    schema = Node.model_json_schema()
    assert Schema(schema, "s").open_objects() == []
    tool = Tool(name="plant", parameters=schema)
    made = canonicalize(RawTurn("plant", {"children": [{"label": 1}], "x": 1}, "", ""), tool, "turn")
    assert [miss.finding.code for miss in made.misses] == ["missing_field:label", "children_type"]
    del schema["$defs"]["Node"]["additionalProperties"]
    assert Schema(schema, "s").open_objects() == ["", "children.*"]


@pytest.mark.parametrize(("days", "reply"), [(1, "one"), (1.0, "one"), (True, "other"), (1.5, "other")])
def test_a_reply_is_chosen_by_a_numbers_value(days, reply):
    replies = [{"when": {"days": 1}, "body": "one"}, {"body": "other"}]
    tool = Tool(name="t", route="/t", parameters={}, replies=replies)
    assert fixtures.run(tool, {"days": days}, None).body == reply


@pytest.mark.parametrize(
    ("pattern", "loose"),
    [
        *(
            (one, False)
            for one in ("^a$", "^(a|b)$", "^a$|^b$", "(^a$)|(^b$)", r"(?i)\Aa\Z", "^a.*", "^[|$]$")
        ),
        *((one, True) for one in ("a", "^a", "a$", "^a|b$", r"^a\$", "^a+", r"^a\.*", "[^a]$", "")),
    ],
)
def test_a_pattern_is_loose_if_part_of_a_string_can_satisfy_it(pattern, loose):
    assert Schema({"items": {"pattern": pattern}}, "s").loose_patterns() == [pattern] * loose


@pytest.fixture
def lab(tmp_path):
    """A lab whose tool's parameters name a file."""

    def load(path, text, written_to=None):
        folder = shutil.copytree(BUILT_IN / "_template", tmp_path / "mine", dirs_exist_ok=True)
        with (folder / "lab.toml").open("a") as file:
            file.write(f'\n[[tools]]\nname = "other"\nparameters = "{path}"\n')
        (folder / (written_to or path)).write_bytes(text.encode("utf-16"))
        return Lab.load(folder)

    return load


def test_parameters_may_name_a_json_file_which_students_get_too(lab):
    schema = {"properties": {"note": {"enum": ["é", None]}}}
    mine = lab("other.json", json.dumps(schema, ensure_ascii=False))
    assert mine.spec.tool("other").parameters == schema
    assert "other.json" in mine.public_files()
    assert "other.json" not in mine.starter_files()


@pytest.mark.parametrize(
    ("path", "text", "written_to", "said"),
    [
        ("none.json", "{}", "other.json", "none.json is missing"),
        ("../other.json", "{}", None, "../other.json is missing"),
        ("private/other.json", "{}", None, "outside private/"),
        ("other.json", "{,}", None, "line 1, column 2"),
        ("other.json", "[]", None, "one JSON object"),
    ],
)
def test_a_parameters_file_that_cannot_serve_is_named(lab, path, text, written_to, said):
    with pytest.raises(Refusal, match=rf"mine/lab.toml: tools\[1\].parameters: .*{said}"):
        lab(path, text, written_to)


def test_lab_test_warns_of_a_pattern_that_matches_part_of_a_string(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LABHOUR_LABS", str(tmp_path))
    main(["lab", "new", "mine"])
    assert (main(["lab", "test", "mine"]), capsys.readouterr().err) == (0, "")
    spec = tmp_path / "mine/lab.toml"
    spec.write_text(spec.read_text().replace("^BK-[0-9]{3}$", "BK-[0-9]{3}"))
    assert main(["lab", "test", "mine"]) == 0
    assert "write ^(BK-[0-9]{3})$" in capsys.readouterr().err
