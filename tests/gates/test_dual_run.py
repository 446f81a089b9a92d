import hashlib
import json

import pytest

from labhour import fingerprint
from tests.gates.kit import GONE, changed, graded, reference

PACKET = reference("dual-run")
PLACES = {path.rpartition("/")[2]: path for path in PACKET}
ARGS = {"ticket_id": "TCK-000042", "fields": ["status", "assignee"]}
TASK = json.loads(PACKET[PLACES["task.json"]])
SCHEMA = json.loads(PACKET[PLACES["tool_args.schema.json"]])


def run(calls=1, says=None, name="lookup_ticket", retries=GONE, **changes):
    call = {"name": name, "args": changed(ARGS, **changes)}
    return changed({"tool_calls": [call] * calls, "events": [{"content": says}]}, retries=retries)


def verdict_of(a, b, allowed="", **others):
    files = {"run_a.json": a, "run_b.json": b, "assumptions.allowed.txt": allowed, **others}
    return graded("dual-run", {PLACES[name]: content for name, content in files.items()})


@pytest.mark.parametrize(
    ("a", "b", "reasons", "classes"),
    [
        (run(2, retries=0), run(2, volatile={"request_id": "r"}), [], ["Stable"]),
        (run(), run(volatile={"seed": 1}), ["schema_extra_key:seed"], ["Drift"]),
        (run(ts=1), run(), ["schema_extra_key:ts"], ["Drift"]),
        (
            run(),
            run(page=2),
            ["schema_extra_key:page", "fingerprint_differs", "undeclared_assumption"],
            ["Drift", "Silent drift", "Hidden default"],
        ),
        (
            run(),
            run(ticket_id="TCK-000042\n"),
            ["schema_invalid:ticket_id", "fingerprint_differs"],
            ["Drift", "Silent drift"],
        ),
        (
            run(fields=GONE),
            run(fields=GONE),
            ["schema_invalid:fields", "differs_from_facts:fields"],
            ["Drift", "False stable"],
        ),
        (
            run(),
            run(name="close"),
            ["unrequested_tool:close", "fingerprint_differs"],
            ["Drift", "Silent drift"],
        ),
        (run(3), run(3, retries=1), ["max_tool_calls_exceeded", "max_retries_exceeded"], ["Drift"]),
        (run(), run(2), ["fingerprint_differs"], ["Silent drift"]),
        (run(fields=["status"]), run(fields=["status"]), ["differs_from_facts:fields"], ["False stable"]),
        (run(0), run(0), ["no_tool_calls"], []),
        (run(), GONE, ["run_missing"], ["Incomplete dual-run"]),
        (run(retries=True), run(), ["malformed_trace"], []),
        ({"events": []}, run(), ["malformed_trace"], []),
    ],
)
def test_a_pair_of_runs_gets_its_codes_and_classes(a, b, reasons, classes):
    verdict = verdict_of(a, b)
    assert (verdict.reasons, list(verdict.classes)) == (reasons, classes)


def test_silent_drift_names_the_first_path_that_differs():
    [finding] = verdict_of(run(), run(fields=["status", "priority"])).findings
    assert '[0].args.fields[1]: "assignee" against "priority"' in finding.message


@pytest.mark.parametrize(
    ("says", "allowed", "declared"),
    [
        ("It is open. The default view shows it.", "", True),
        ("I assumed the newest.", "", False),
        ("Assuming UTC", "", False),
        ("It defaults to 50.", "", False),
        ("For the current user.", "", False),
        ("PROBABLY open.", "", False),
        ("I assume a Page Size of 2.5.", "page_size  # the API's own", True),
        ("I assume page_size=50.", "page_size", True),
        ("The page size is 50. I assume UTC.", "page_size", False),
        ("I assume a homepage size.", "page_size", False),
        ("I assume so.", "-\n# so", False),
    ],
)
def test_an_assumption_is_declared_by_naming_an_allowed_key(says, allowed, declared):
    assert verdict_of(run(), run(says=says), allowed).reasons == (
        [] if declared else ["undeclared_assumption"]
    )


def test_an_events_argument_is_an_assumption_unless_given_or_allowed():
    def with_args(**args):
        return run() | {"events": [{"tool_args": args}]}

    assert verdict_of(run(), with_args(user_id=1, org_id=2, request_id=3)).reasons == []
    assert verdict_of(run(), with_args(locale="en")).reasons == ["undeclared_assumption"]
    assert verdict_of(run(), with_args(locale="en"), "locale").reasons == []


def test_the_allow_list_holds_eight_keys():
    eight = "# ours\n\n" + "\n".join("abcdefgh")
    assert verdict_of(run(), run(), eight).reasons == []
    assert verdict_of(run(), run(), eight + "\ni").reasons == ["allow_list_too_long"]


def _with_volatile(volatile):
    return changed(SCHEMA, properties=SCHEMA["properties"] | {"volatile": volatile})


@pytest.mark.parametrize(
    ("schema", "closed"),
    [
        (changed(SCHEMA, additionalProperties=GONE), False),
        (changed(SCHEMA, patternProperties={"": True}), False),
        (_with_volatile({"type": "object"}), False),
        (_with_volatile({"anyOf": [{"type": "null"}, {"type": "object"}]}), False),
        ({}, False),
        ("true", False),
        (_with_volatile({"anyOf": [{"type": "null"}, SCHEMA["properties"]["volatile"]]}), True),
        ({"$ref": "#/$defs/args", "$defs": {"args": SCHEMA}}, True),
        (changed(SCHEMA, additionalProperties=GONE, unevaluatedProperties=False), True),
    ],
)
def test_every_object_of_the_schema_must_be_closed(schema, closed):
    verdict = verdict_of(run(), run(), **{"tool_args.schema.json": schema})
    assert verdict.reasons == ([] if closed else ["schema_not_closed"])


def test_a_packet_must_also_satisfy_the_labs_own_schema(labhour):
    loose = changed(SCHEMA, properties=SCHEMA["properties"] | {"page": {"type": "integer"}})
    files = {
        "run_a.json": run(page=1),
        "run_b.json": run(page=1),
        "assumptions.allowed.txt": "page",
        "tool_args.schema.json": loose,
    }
    packet = PACKET | {PLACES[name]: content for name, content in files.items()}
    assert labhour("gate", "stable", ".", files=packet)[:2] == (0, "stable\n")
    assert labhour("check", "dual-run", ".", "--json").json["reasons"] == ["schema_extra_key:page"]


@pytest.mark.parametrize(
    ("task", "reasons"),
    [
        (changed(TASK, task_id="mine", tools=["lookup_ticket"]), []),
        (changed(TASK, budgets={"max_tool_calls": 9, "max_retries": 0}), ["task_changed:budgets"]),
        (changed(TASK, facts={}), ["task_changed:facts", "undeclared_assumption"]),
        (changed(TASK, tools=["lookup_ticket", "close"]), ["task_changed:tools"]),
        (changed(TASK, budgets=GONE), ["malformed_task"]),
    ],
)
def test_the_task_may_not_be_edited_to_suit_the_runs(task, reasons):
    assert verdict_of(run(), run(), **{"task.json": task}).reasons == reasons


def test_the_broken_run_must_be_a_run_that_fails():
    assert verdict_of(run(), run(), **{"broken.json": run()}).reasons == [
        "negative_control_passed:traces/broken.json"
    ]
    assert verdict_of(run(), run(), **{"broken.json": {}}).reasons == ["malformed_trace"]
    [absent] = verdict_of(run(), run(), **{"broken.json": GONE}).findings
    assert absent.code == "run_missing" and "broken on purpose" in absent.hint


def test_a_second_file_of_one_name_is_passed_over_with_a_warning(labhour):
    files = PACKET | {"run_b.json": run(), PLACES["run_b.json"]: run(3)}
    for words in (["gate", "stable"], ["check", "dual-run"]):
        verdict = labhour(*words, ".", "--json", files=files).json
        assert (verdict["verdict"], verdict["warnings"]) == ("pass", ["file_ignored:traces/run_b.json"])


def test_a_fingerprint_is_the_hash_of_the_canonical_calls(labhour):
    args = {"z": [{"ts": 1, "k": "é"}], "volatile": {"seed": 1}, "a": {"latency_ms": 2, "request_id": "r"}}
    messages = [
        {"role": "user", "content": "Go."},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c1", "function": {"name": "t", "arguments": json.dumps(args)}}],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "{}"},
    ]
    digest = hashlib.sha256(b'[{"args":{"a":{},"z":[{"k":"\\u00e9"}]},"name":"t"}]').hexdigest()
    files = {"one": {"tool_calls": [{"name": "t", "args": args}]}, "two": messages}
    assert labhour("fingerprint", "one", "two", files=files).out == f"{digest}  one\n{digest}  two\n"
    assert fingerprint(messages) == digest


def test_only_the_assistants_messages_can_assume():
    call = {"function": {"name": "lookup_ticket", "arguments": json.dumps(ARGS)}}
    messages = [{"role": "system", "content": "Never assume."}, {"role": "assistant", "tool_calls": [call]}]
    assert verdict_of(run(), messages).reasons == []
    guess = {"role": "assistant", "content": [{"type": "text", "text": "Probably open."}]}
    assert verdict_of(run(), [*messages, guess]).reasons == ["undeclared_assumption"]
