"""The reference pages say what the code says."""

import re
from typing import get_args

import pytest
from pydantic import BaseModel

import labhour
from deploy import ROOT
from labhour import reference
from labhour_core.labs.lab import LabFile
from labhour_core.results.hints import hint_for
from labhour_grader.gates import gate_names, load_gate, usual_hint

REFERENCE = ROOT / "docs/reference"


def words_of(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))


def keys_of(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield field.alias or name
            yield from keys_of(field.annotation)
    for inner in get_args(kind):
        yield from keys_of(inner)


@pytest.mark.parametrize("name", ["commands.md", "codes.md"])
def test_a_generated_page_is_current(name):
    assert (REFERENCE / name).read_bytes().decode() == reference.pages()[name], f"Run: {reference.REGENERATE}"


def test_every_code_that_the_source_spells_out_has_a_hint():
    source = "".join(
        path.read_text() for part in ("cli", "grader", "shared") for path in (ROOT / part).rglob("*.py")
    )
    codes = set(re.findall(r'(?:Finding|Unchecked)\(\s*f?"([a-z_]+)[":]', source))
    assert len(codes) > 30
    assert [code for code in codes if not usual_hint(code)] == []


@pytest.mark.parametrize("name", gate_names())
def test_a_gate_has_the_hints_for_its_own_codes(name):
    source = (ROOT / f"grader/labhour_grader/gates/{name}.py").read_text()
    codes = re.findall(r'(?:Finding|Unchecked)\(\s*f?"([a-z_]+)[":]', source)
    assert [code for code in codes if not (hint_for(code, load_gate(name).hints) or hint_for(code))] == []


def test_every_key_of_lab_toml_is_documented():
    keys = set(keys_of(LabFile))
    assert {"delay_ms", "require_witness", "count"} <= keys
    pages = "".join((REFERENCE / name).read_text() for name in ("lab-toml.md", "policy.md"))
    assert keys - words_of(pages) == set()


@pytest.mark.parametrize("name", gate_names())
def test_every_gate_is_documented_with_its_inputs_and_options(name):
    [row] = re.findall(rf"^\| `{name}` \|.*", (REFERENCE / "gates.md").read_text(), re.MULTILINE)
    gate = load_gate(name)
    options = {field.alias or key for key, field in gate.options.model_fields.items()}
    assert {*gate.inputs, *options} - words_of(row) == set()


def test_every_public_name_is_documented_and_the_example_runs():
    page = (REFERENCE / "python.md").read_text()
    assert set(labhour.__all__) - words_of(page) == set()
    assert all(callable(getattr(labhour, name)) for name in labhour.__all__)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
