import json

import pytest

from labhour import gate_shape
from tests.gates.kit import GONE, changed, graded, reference

PAYLOAD = {"sku": "WID-2044", "warehouse": "west"}
FOUND = {
    "user_text": None,
    "payload": PAYLOAD,
    "shape_errors": [],
    "t_generate_ms": 2.5,
    "t_execute_ms": 0,
    "status": 200,
    "pass": True,
}
UNKNOWN = changed(FOUND, payload=changed(PAYLOAD, sku="ABC-0001"), status=404)
REJECTED = changed(FOUND, payload=[], shape_errors=["not_an_object"], t_execute_ms=None, status=None) | {
    "pass": False
}
CARD = json.loads(reference("two-clock")["card.json"])
MATRIX = json.loads(reference("two-clock")["matrix.json"])


def lines(*more):
    return "".join(json.dumps(line) + "\n" for line in (FOUND, UNKNOWN, REJECTED, *more))


@pytest.mark.parametrize(
    ("payload", "reasons"),
    [
        (PAYLOAD, []),
        ("WID-2044", ["not_an_object"]),
        ({"sku": "WID-2044"}, ["missing:['warehouse']", "warehouse_enum"]),
        (
            {"raw_user_text": "", "prompt": None},
            [
                "missing:['sku', 'warehouse']",
                "forbidden:['prompt', 'raw_user_text']",
                "sku_pattern",
                "warehouse_enum",
            ],
        ),
        ({"sku": 2044, "warehouse": ["east"]}, ["sku_pattern", "warehouse_enum"]),
        ({"sku": "WID-2044\n", "warehouse": "East"}, ["sku_pattern", "warehouse_enum"]),
    ],
)
def test_shape_gives_its_codes_in_order(payload, reasons):
    assert gate_shape(payload).reasons == reasons


def test_another_key_is_only_a_warning():
    verdict = gate_shape(PAYLOAD | {"why": 1, "qty": 2})
    assert (verdict.verdict, verdict.warnings) == ("pass", ("unexpected:['qty', 'why']",))


@pytest.mark.parametrize(
    ("line", "reasons"),
    [
        (changed(FOUND, elapsed_ms=2.5, clocks="server"), []),
        (changed(REJECTED, elapsed_ms=2.5), []),
        (changed(FOUND, status=None, t_execute_ms=3000) | {"pass": False}, []),
        (changed(FOUND, user_text="count my tokens", usage=None), []),
        ({"amendment": "owner", "reason": "pairs"}, []),
        (
            changed(FOUND, elapsed_ms=3, t_execute_ms=None),
            ["elapsed_ms_replaces_clocks", "execute_clock_missing"],
        ),
        (changed(REJECTED, t_generate_ms=None), ["generate_clock_missing"]),
        (changed(FOUND, t_execute_ms=GONE), ["execute_clock_missing"]),
        (changed(FOUND, t_execute_ms=-0.1), ["clock_not_a_number"]),
        (changed(FOUND, t_generate_ms="3"), ["clock_not_a_number"]),
        (changed(FOUND, t_execute_ms=False), ["clock_not_a_number"]),
        (changed(REJECTED, t_execute_ms=0), ["executed_after_shape_failure"]),
        (changed(FOUND, shape_errors=GONE), ["shape_errors_mismatch"]),
        (changed(FOUND, shape_errors=["sku_pattern"]), ["shape_errors_mismatch"]),
        (FOUND | {"pass": 1}, ["pass_flag_wrong"]),
        (UNKNOWN | {"pass": False}, ["pass_flag_wrong"]),
        (changed(FOUND, status="200"), ["pass_flag_wrong"]),
        (changed(FOUND, status=500, amendment="x"), ["pass_flag_wrong"]),
        (changed(FOUND, prompt_tokens=0), ["token_counts_in_ledger"]),
        (changed(FOUND, reply=[{"usage": {"in": 3}}]), ["token_counts_in_ledger"]),
        (7, ["not_an_object"]),
    ],
)
def test_each_line_is_recomputed(line, reasons):
    verdict = graded("two-clock", {"two_clock_ledger.jsonl": lines(line)})
    assert verdict.reasons == reasons
    assert {finding.where for finding in verdict.findings} <= {"two_clock_ledger.jsonl:4"}


def test_a_file_needs_all_three_outcomes():
    needed = ["passing_lookup_missing", "planted_reject_missing", "unknown_item_missing"]
    assert graded("two-clock", {"two_clock_ledger.jsonl": ""}).reasons == needed
    claims_200 = json.dumps(changed(REJECTED, status=200))
    assert graded("two-clock", {"two_clock_ledger.jsonl": claims_200}).reasons == needed[::2]


def test_each_line_is_given_its_row_of_the_matrix(labhour):
    more = [
        changed(FOUND, t_generate_ms=1000, t_execute_ms=1000),
        changed(FOUND, t_generate_ms=999, t_execute_ms=1000),
        changed(FOUND, t_generate_ms=1000),
        changed(FOUND, status=500) | {"pass": False},
    ]
    ran = labhour("gate", "ledger", "l", files={"l": lines(*more)})
    rows = [
        "no symptom",
        "status_404",
        "shape_errors",
        "both_slow",
        "execute_slow",
        "generate_slow",
        "status_500",
    ]
    assert ran.out.splitlines() == [*(f"line {number}: {row}" for number, row in enumerate(rows, 1)), "PASS"]
    assert set(rows[1:]) == set(MATRIX)


def test_bad_json_is_placed_by_the_line_of_the_file(labhour):
    ran = labhour("gate", "ledger", "l", "--json", files={"l": lines() + '\n{"a": }'})
    assert (ran.status, ran.json["reasons"]) == (3, ["invalid_json"])
    assert "l is not valid JSON at line 5, column 7" in ran.json["findings"][0]["message"]


def _freeze(**changes):
    return changed(CARD, shape_freeze=changed(CARD["shape_freeze"], **changes))


@pytest.mark.parametrize(
    ("card", "amendment", "reasons"),
    [
        (changed(CARD, lab_id="mine", pass_rule="My words."), {}, []),
        (changed(CARD, pass_rule=GONE), {}, ["card_changed:pass_rule"]),
        (changed(CARD, owner="s1"), {}, ["card_changed:owner"]),
        (changed(CARD, owner="s1"), {"amendment": "owner", "reason": "We work in pairs."}, []),
        (changed(CARD, owner="s1"), {"amendment": "owner", "reason": " "}, ["card_changed:owner"]),
        (changed(CARD, tool_name="x"), {"amendment": "tool_name", "reason": "r"}, ["card_changed:tool_name"]),
        (_freeze(qty_max=3), {"amendment": "shape_freeze.qty_max", "reason": "r"}, []),
        (
            _freeze(warehouse_enum=["east", "west", "north"]),
            {"amendment": "shape_freeze", "reason": "r"},
            ["card_changed:shape_freeze"],
        ),
        (json.dumps(CARD).replace("true", "1"), {}, ["card_changed:clocks"]),
        ([], {}, ["not_an_object"]),
    ],
)
def test_the_card_is_frozen_but_for_amended_additions(card, amendment, reasons):
    ledger = lines(amendment) if amendment else lines()
    assert graded("two-clock", {"card.json": card, "two_clock_ledger.jsonl": ledger}).reasons == reasons


def test_a_loosened_card_does_not_loosen_the_ledger_gate():
    ledger = lines(changed(FOUND, payload=changed(PAYLOAD, sku="x")))
    verdict = graded("two-clock", {"card.json": _freeze(sku_pattern=".*"), "two_clock_ledger.jsonl": ledger})
    assert {"card_changed:shape_freeze", "shape_errors_mismatch"} <= set(verdict.reasons)
    assert verdict.extra["failed_gates"] == ["card", "ledger"]


@pytest.mark.parametrize(
    ("changes", "reasons"),
    [
        ({"status_404": "Tool server, and valid"}, []),
        ({"status_404": "tool_server"}, ["matrix_row_wrong:status_404"]),
        ({"both_slow": ["mixed_network"]}, ["matrix_row_wrong:both_slow"]),
        (
            {"both_slow": " ", "status_500": GONE},
            ["matrix_row_missing:both_slow", "matrix_row_missing:status_500"],
        ),
    ],
)
def test_the_matrix_is_checked_row_by_row(changes, reasons):
    assert graded("two-clock", {"matrix.json": changed(MATRIX, **changes)}).reasons == reasons
