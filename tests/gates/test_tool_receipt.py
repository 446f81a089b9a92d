import hashlib
import json

import pytest

from labhour import gate_receipt
from labhour_core.labs import scripted as script
from labhour_grader.gates.receipt import HINTS
from tests.gates.kit import CATALOG, GONE, changed, graded, reference

LAB = CATALOG.get("tool-receipt").spec
ARGS = {"title": "Pager duty runbook is stale", "priority": "high", "project_id": "ops-214"}
HASH = hashlib.sha256(LAB.prompt.encode()).hexdigest()


def turn(**changes):
    return {"tool": "create_ticket", "arguments": changed(ARGS, **changes)}


PLANTED = {
    "slow": ([], ()),
    "reordered": ([], ("Transport noise",)),
    "extra-key": ([], ("Shape noise",)),
    "key-case": ([], ("Shape noise",)),
    "bad-enum": (["priority_enum"], ("Contract miss",)),
    "blank-title": (["title_empty"], ("Contract miss",)),
    "missing-field": (["missing_field:project_id"], ("Contract miss",)),
    "twin-keys": (["conflicting_keys"], ("Contract miss", "Shape noise")),
    "wrong-type": (["project_id_type"], ("Type drift",)),
    "reworded": (["value_differs:title"], ("Value drift",)),
    "wrong-tool": (["wrong_tool"], ("Wrong action",)),
}


@pytest.mark.parametrize("fault", LAB.model.faults)
def test_the_scripted_model_plants_each_row(fault):
    asked = script.Cue(LAB.prompt, None, ["create_ticket"])
    [call] = script.answer(LAB, asked, LAB.model.faults[fault]).calls
    verdict = gate_receipt(
        LAB.tool("frozen_turn").replies[0].body, {"tool": call.name, "arguments": call.arguments}
    )
    assert (verdict.reasons, verdict.classes) == PLANTED[fault]


@pytest.mark.parametrize(
    ("live", "reasons"),
    [
        (
            turn(title="Other", priority=3, project_id=GONE),
            ["priority_type", "missing_field:project_id", "value_differs:title"],
        ),
        (turn(title=None), ["title_type"]),
        (turn(title=""), ["title_empty"]),
        (turn(note=1, Note=2), []),
        (turn(title=1) | {"tool": None, "prompt_sha256": "0"}, ["wrong_tool"]),
        (turn() | {"arguments": "{cut off"}, ["arguments_type"]),
        (turn() | {"arguments": json.dumps(ARGS)[:-1] + ', "priority": "low"}'}, ["conflicting_keys"]),
        (turn() | {"prompt_sha256": HASH.upper()}, []),
        (
            turn(priority="low") | {"prompt_sha256": "0" * 64},
            ["value_differs:priority", "prompt_hash_differs"],
        ),
        ({"arguments": ARGS}, ["malformed_turn"]),
    ],
)
def test_every_fault_is_reported(live, reasons):
    assert gate_receipt(turn(), live).reasons == reasons


def test_two_turns_that_break_the_contract_alike_do_not_match():
    assert gate_receipt(turn(priority="High"), turn(priority="High")).reasons == ["priority_enum"]


def test_only_value_drifts_hint_mentions_the_prompt():
    assert [code for code, hint in HINTS.items() if "prompt" in hint] == ["value_differs:<key>"]


def test_receipts_are_canonical_and_match_without_their_backend(labhour, tmp_path):
    files = {"f": turn(title="Café"), "l": turn(title=GONE, Title="Café", extra=1)}
    assert labhour("gate", "receipt", "f", "l", "--out", "r", files=files)[:2] == (0, "match\n")
    assert (tmp_path / "r/prompt_a.live.json").read_text() == (
        '{"args":{"priority":"high","project_id":"ops-214","title":"Caf\\u00e9"},"backend":"live",'
        f'"prompt_sha256":"{HASH}","tool":"create_ticket"}}'
    )
    assert labhour("gate", "receipt", "r/prompt_a.fixture.json", "r/prompt_a.live.json") == (0, "match\n", "")


@pytest.mark.parametrize("live", [turn(priority="urgent"), "not JSON"])
def test_a_failed_run_removes_its_stale_receipt(labhour, tmp_path, live):
    labhour("gate", "receipt", "f", "l", "--out", "r", files={"f": turn(), "l": turn()})
    assert labhour("gate", "receipt", "f", "l", "--out", "r", files={"l": live}).status in (1, 3)
    assert not (tmp_path / "r/prompt_a.live.json").exists()


def test_drift_prints_a_diff_of_the_field(labhour):
    ran = labhour("gate", "receipt", "f", "l", files={"f": turn(), "l": turn(priority="low")})
    assert ran[:2] == (1, 'drift\nvalue_differs:priority  priority:\n- fixture "high"\n+ live    "low"\n')


DRIFTED = {"turns/live.json": turn(title="Other"), "receipts/prompt_a.live.json": GONE}
RECEIPT = reference("tool-receipt")["receipts/prompt_a.live.json"]


@pytest.mark.parametrize(
    ("changes", "reasons"),
    [
        (DRIFTED | {"note.txt": "2031-03-04: value drift in the title."}, []),
        (DRIFTED | {"note.txt": "4 March 2031. Class: Value drift"}, []),
        (DRIFTED | {"note.txt": GONE}, ["value_differs:title", "note_missing"]),
        (
            DRIFTED | {"note.txt": "2031-13-04 Type drift"},
            ["value_differs:title", "note_undated", "note_class_missing"],
        ),
        ({"turns/live.json": turn(title=1), "note.txt": "2031-03-04 Type drift"}, ["receipt_stale"]),
        (
            DRIFTED
            | {
                "turns/live.json": turn(title="Other") | {"prompt_sha256": "0"},
                "note.txt": "2031-03-04 Value drift",
            },
            ["value_differs:title", "prompt_hash_differs"],
        ),
        (
            {"turns/live.json": turn(title="Other"), "turns/fixture.json": turn(title="Other")},
            ["fixture_changed:title", "receipt_stale"],
        ),
        ({"receipts/prompt_a.live.json": GONE}, ["file_missing"]),
        (
            {"receipts/prompt_a.live.json": json.dumps(json.loads(RECEIPT), indent=1)},
            ["receipt_not_canonical"],
        ),
        ({"turns/miss.json": turn(project_id=1) | {"class": "type_drift"}}, []),
        ({"turns/miss.json": turn(project_id=1)}, ["miss_unclassified"]),
        ({"turns/miss.json": turn(project_id=1, x=1) | {"class": "Shape noise"}}, ["miss_misclassified"]),
        (
            {"turns/miss.json": turn(project_id=1) | {"class": ["Type drift", "Value drift"]}},
            ["miss_misclassified"],
        ),
        (
            {"turns/miss.json": turn(x=1) | {"class": "Shape noise"}},
            ["negative_control_passed:turns/miss.json"],
        ),
        ({"turns/miss.json": {"class": "Wrong action"}}, ["malformed_turn"]),
    ],
)
def test_a_packet_passes_on_a_match_or_on_an_honest_note(changes, reasons):
    assert graded("tool-receipt", changes).reasons == reasons
