"""Input past a limit gets a clear answer."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from labhour_core.errors import Unchecked
from labhour_core.inputs import schema_keywords
from labhour_core.inputs.schemas import Schema
from labhour_core.limits import FILE_BYTES, FINDINGS, KIB, LEDGER_LINES
from labhour_grader.formats.secret_shapes import first_secret
from tests.gates.kit import graded


def cause(schema, value=None):
    with pytest.raises(Unchecked) as raised:
        Schema(schema, "s.json").faults(value)
    return f"{raised.value.code}: {raised.value.message}"


@pytest.mark.parametrize(
    "text", ["NaN", "[-Infinity]", "1e999", '"\\ud800"', "9" * 5000, "[" * 100_000, "[" * 65 + "]" * 65]
)
def test_json_that_cannot_be_compared_safely_is_invalid(labhour, text):
    ran = labhour("gate", "shape", "p", "--json", files={"p": text})
    assert (ran.status, ran.json["reasons"]) == (3, ["invalid_json"])
    assert graded("two-clock", {"card.json": text}).reasons == ["invalid_json"]


def test_a_file_past_its_limits_is_named(labhour):
    files = {"big": " " * FILE_BYTES + "1", "long": "{}\n" * (LEDGER_LINES + 1), "folder/x": ""}
    for file, code in (("big", "file_too_large"), ("long", "too_many_lines"), ("folder", "file_unreadable")):
        ran = labhour("gate", "ledger", file, "--json", files=files)
        assert (ran.status, ran.json["reasons"]) == (3, [code])


def test_a_verdict_stays_small_and_keeps_every_kind_of_finding():
    args = {f"{n}{'k' * 2000}": 1 for n in range(200)}
    verdict = graded(
        "dual-run",
        {"traces/run_b.json": {"tool_calls": [{"name": "lookup_ticket", "args": args}], "retries": 1}},
    )
    assert {"max_retries_exceeded", "fingerprint_differs", "undeclared_assumption"} < set(verdict.reasons)
    assert len(verdict.findings) < FINDINGS + 10
    assert len(json.dumps(verdict.to_json())) < 64 * KIB


def test_a_ref_is_never_fetched():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/s.json"
            assert "none is fetched" in cause({"properties": {"unused": {"$ref": url}}}, {})
            assert "none is fetched" in cause({"$id": url, "$ref": "other.json"})
            assert "none is fetched" in cause({"$dynamicRef": url})
            assert "none is fetched" in cause({"$schema": url})
        finally:
            server.shutdown()
    assert asked == []


@pytest.mark.parametrize(
    ("schema", "why"),
    [
        ({"$ref": "#"}, "circular"),
        ({"$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"anyOf": [{"$ref": "#/$defs/a"}]}}}, "circular"),
        ({"not": {"$ref": "#"}}, "nests too deeply"),
        ({"$ref": "#/0", **{str(n): {"$ref": f"#/{n + 1}"} for n in range(990)}, "990": {}}, "too deeply"),
        ({"$ref": "#/x", "x": {"type": 5}}, "type"),
        ({"$ref": "#/$defs/none"}, "points to nothing"),
        ({"enum": list(range(2000))}, "over 2000 values"),
        ({"properties": {"a": {"type": "text"}}}, "properties.a.type"),
        ([], "its top"),
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": "((a{999}){999}){999}"}, "repeats too much"),
        ({"pattern": "(?x)a{9 9 9 9 9 9 9 9}"}, "verbose or recursive"),
        ({"pattern": "(?R)"}, "verbose or recursive"),
    ],
)
def test_an_unusable_schema_says_why(schema, why):
    assert why in cause(schema)


SLOW, TEXT = "^(a|aa|aaa)+$", "a" * 90 + "!"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"items": {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": SLOW}}, [TEXT]),
        ({"patternProperties": {SLOW: True}}, {TEXT: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: True}}, {TEXT: 1}),
        ({"unevaluatedProperties": False, "patternProperties": {SLOW: True}}, {TEXT: 1}),
    ],
)
def test_a_pattern_that_backtracks_is_stopped(monkeypatch, schema, value):
    monkeypatch.setattr("labhour_core.inputs.patterns.PATTERN_SECONDS", 0.05)
    assert cause(schema, value).startswith("pattern_unusable")


def test_a_schema_that_is_slow_as_a_whole_is_stopped(monkeypatch):
    monkeypatch.setattr(schema_keywords, "SCHEMA_SECONDS", 0.05)
    assert "takes over" in cause({"allOf": [{"items": {"minimum": 0}}] * 300}, [1] * 100_000)
    doubling = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)} | {"40": {}}
    assert "takes over" in cause({"$ref": "#/$defs/0", "$defs": doubling})


def test_a_property_may_be_named_like_a_keyword():
    schema = Schema({"properties": {"$ref": {"type": "string"}, "pattern": {"uniqueItems": True}}}, "s.json")
    assert [fault.code for fault in schema.faults({"$ref": 1, "pattern": [[], []]})] == [
        "schema_invalid:$ref",
        "schema_invalid:pattern",
    ]


@pytest.mark.parametrize("unit", ["key", "key ", "key=", "a:", "eyJ-", "lh_a.", "-----BEGIN ", "key: a "])
def test_the_secret_search_ends_on_a_file_of_near_misses(unit):
    assert first_secret(unit * (FILE_BYTES // 8 // len(unit))) is None
