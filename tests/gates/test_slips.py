"""What editors, terminals and chat windows leave in a file: it changes nothing, or the message names it."""

import pytest

from labhour_core.inputs.text import decode
from tests.gates.kit import changed, graded, reference

PATCH = reference("tryout-plate")["run/diff.patch"].decode()


def coloured(text):
    return "".join(f"\x1b[1;32m{line}\x1b[m\n" for line in text.splitlines())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        (" \n", "it is empty"),
        ("```json\n{}\n```", "Markdown fence"),
        ("// mine\n{}", "no comments"),
        ('{"a": 1, # mine\n"b": 2}', "no comments"),
        ('{"a": [1,\n]}', "comma"),
        ('{"a": 1, }', "comma"),
        ("{\u201ca\u201d: 1}", "straight double quotes"),
        ("{'a': 1}", "straight double quotes"),
        ('{"a": True}', "true, false and null"),
    ],
)
def test_invalid_json_names_its_cause(text, cause):
    [finding] = graded("two-clock", {"matrix.json": text}).findings
    assert finding.code == "invalid_json"
    assert cause in finding.message


@pytest.mark.parametrize("text", ['[\n  {"pass": true}\n]\n', '\n{\n  "pass": true\n}\n'])
def test_indented_json_in_place_of_json_lines_is_named(text):
    [finding] = graded("two-clock", {"two_clock_ledger.jsonl": text}).findings
    assert finding.code == "invalid_json"
    assert "each object on one line" in finding.message


@pytest.mark.parametrize(
    ("patch", "code", "cause"),
    [
        (coloured(PATCH), "malformed_patch", "--no-color"),
        (PATCH.replace("\n", "\r"), "malformed_patch", "lone carriage return"),
        (PATCH.replace("\n", " \n"), "off_plate:clamp_span.py ", "space at the end"),
    ],
)
def test_a_patch_that_git_would_not_apply_is_told_why(patch, code, cause):
    [finding] = graded("tryout-plate", {"run/diff.patch": patch}).findings
    assert finding.code == code
    assert cause in finding.message


@pytest.mark.parametrize(("status", "said"), [("0", "a string"), (0.0, "0.0"), (None, "null")])
def test_an_exit_code_of_another_type_is_named(status, said):
    report = changed({"tests_ran": True, "stop_reason": "done"}, tests_exit=status)
    [finding] = graded("tryout-plate", {"run/report.json": report}).findings
    assert finding.message == f"tests_exit is {said}, not an integer."


def test_colour_codes_in_text_pasted_from_a_terminal_change_nothing(labhour):
    note = reference("session-envelope")["note.txt"].decode()
    assert graded("session-envelope", {"note.txt": coloured(note)}).verdict == "pass"

    allowed = coloured("# a comment\n" + "".join(f"key_{number}\n" for number in range(8)))
    assert graded("dual-run", {"fixtures/assumptions.allowed.txt": allowed}).verdict == "pass"

    trace = "t=1 student=a state=start\nt=2 student=a state=start\n"
    assert labhour("overlap", "t", "--json", files={"t": coloured(trace)}).json["overlapping"] == ["a"]


def test_an_encoding_that_a_file_mentions_does_not_decide_how_it_is_read():
    text = "# coding: cp1252\nñ"
    assert decode(text.encode(), "file") == text


@pytest.mark.parametrize("text", ['{"note": "€5"}', "ADA GÜÇLÜ", "é", "“ok” \u2013 ½", "½ × ¾", "", "a\r\nb"])  # noqa: RUF001
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_short_file_is_read_as_it_was_saved(text, encoding, caplog):
    if text or encoding != "utf-16":
        assert decode(text.encode(encoding), "file") == text
    assert not caplog.records


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\x81\x8d\x90", "{}".encode("utf-16-le")]
)
def test_what_is_not_text_is_called_that(labhour, data):
    assert labhour("gate", "shape", "p", "--json", files={"p": data}).json["reasons"] == ["not_text"]


def test_a_stray_nul_leaves_a_log_readable():
    assert decode(b"1 passed\n" * 50 + b"\0", "log").startswith("1 passed")
