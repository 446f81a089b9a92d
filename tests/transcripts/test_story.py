"""Reading a recording: the conversation, its marks, its forms, and where two part."""

import json
import random

import atif
import pytest

from labhour_core.models.conversation import API_AT, CHAT
from labhour_core.transcripts.comparing import first_parting
from labhour_core.transcripts.context import Context
from labhour_core.transcripts.forms import as_atif, as_messages, as_text
from labhour_core.transcripts.recording import Edit
from labhour_core.transcripts.replies import read_recorded_reply, reply_without_secrets
from tests import mock_upstream
from tests.transcripts.kit import Session

GET, FOUND = ("get", {"id": 7}), {"name": "Zoë", "cents": 1250}
KEY = "lhs_" + "0123456789" * 4


def test_an_edit_gives_the_text_back_and_holds_only_what_changed():
    rng = random.Random(14)
    for _ in range(2000):
        old, new = ("".join(rng.choices("ab€", k=rng.randrange(8))) for _ in range(2))
        assert Edit.between("x", old, new).applied_to(old) == new
    assert Edit.between("x", "[1,2],tools", "[1,2,3],tools").middle == ",3"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", API_AT.values(), ids=API_AT)
def test_a_reply_is_read_in_each_api_and_loses_its_keys(api, stream):
    words = ["Your key is ", KEY[:9], KEY[9:], ", Zoë."]
    whole, events = mock_upstream.APIS[f"/v1{api.path}"]({}, words, [GET, ("put", {"key": KEY})])
    sent = b"".join(events).decode() if stream else json.dumps(whole)
    kept = reply_without_secrets(sent, "".join(words))
    assert "0123456789" not in kept
    reply = read_recorded_reply(kept, api)
    assert reply.message.text == "Your key is [key], Zoë."
    assert [(call.name, json.loads(call.arguments)) for call in reply.message.calls] == [
        GET,
        ("put", {"key": "[key]"}),
    ]
    assert len({call.id for call in reply.message.calls} - {""}) == 2
    assert (reply.cut, reply.declined, reply.error) == (False, False, "")


@pytest.mark.parametrize(
    "reply", ["", "[]", '{"choices": [7]}', 'data: {"choices": 7}\n\ndata: {"delta": {"text": 7}}\n\n']
)
def test_a_reply_that_makes_no_sense_is_empty(reply):
    assert {read_recorded_reply(reply, api).message.text for api in API_AT.values()} == {""}


def test_the_conversation_is_told_once_with_each_result_beside_its_call():
    session = Session().use(*GET, FOUND).call("More?").say("Go on.").call("More?").say("Go on.").call("Done.")
    story = session.story()
    assert [[one.text for one in turn.said] for turn in story.turns] == [
        ["Be brief.", "Do it."],
        [],
        ["Go on."],
        ["Go on."],
    ]
    [use] = story.turns[0].uses
    assert (use.runs[0].result, use.was_reworded, session.marks()) == (FOUND, False, [])
    shown = as_messages(story)
    assert [(one["role"], one["content"] or "") for one in shown] == [
        (one["role"], one["content"]) for one in session.messages
    ]
    assert shown[2]["tool_calls"][0]["id"] == shown[3]["tool_call_id"]


def test_a_history_that_is_trimmed_or_rewritten_adds_only_its_news():
    session = Session().call("One.").say("Go on.").call("Two.")
    session.messages = [{"role": "system", "content": "A summary."}, session.messages[-1]]
    last = session.say("Go on.").call("Three.").story().turns[-1]
    assert ([one.text for one in last.said], last.left_out) == (["A summary.", "Go on."], 3)


@pytest.mark.parametrize(
    ("act", "marks"),
    [
        (lambda s: s.call("", GET).execute(*GET, FOUND).call("Done."), [(1, "result_dropped")]),
        (lambda s: s.call("", GET).execute(*GET, FOUND), [(1, "result_dropped")]),
        (lambda s: s.call("", GET).execute(*GET, FOUND).give("None").call("Done."), [(1, "result_dropped")]),
        (lambda s: s.call("", GET).execute(*GET, FOUND).say(f"Observation: {FOUND}").call("Done."), []),
        (lambda s: s.call("", GET).execute(*GET, FOUND).give("It is Zoë's.").call("Done."), []),
        (
            lambda s: s.call("", GET, ("put", {})).execute(*GET, FOUND).give(str(FOUND)).call("Done."),
            [(1, "not_executed")],
        ),
        (lambda s: s.call("", ("own", {})).give("4").call("", ("final_answer", {})), []),
        (lambda s: s.call("", ("own", {})).call("Done."), [(1, "not_executed")]),
        (lambda s: s.execute(*GET, FOUND).call("Hm.").execute("put", {}, {}), []),
        (lambda s: s.call("", GET).give("TODO").call("Done."), [(1, "not_executed")]),
        (
            lambda s: s.call("", GET).execute("get", {"id": 8}, FOUND).give(str(FOUND)).call("Done."),
            [(1, "not_asked")],
        ),
        (lambda s: s.use(*GET, FOUND).use(*GET, FOUND).call("Done."), [(2, "repeated")]),
        (lambda s: s.use(*GET, FOUND).execute(*GET, FOUND).call("Done."), [(1, "repeated")]),
        (lambda s: s.call("Once upon", ending="length"), [(1, "cut")]),
        (lambda s: s.call("Once upon", outcome="truncated"), [(1, "cut")]),
        (lambda s: s.call("", ending="content_filter"), [(1, "refused")]),
        (lambda s: s.call("Hm.").refuse("turns_exhausted"), [(1, "refused")]),
        (
            lambda s: s.call("", outcome="upstream_error", reply='{"error": {"message": "Down."}}'),
            [(1, "failed")],
        ),
        (lambda s: s.call("", GET).execute(*GET, FOUND).call("Done.", gap="quota"), []),
    ],
)
def test_what_usually_goes_wrong_is_marked(act, marks):
    session = act(Session())
    assert session.marks() == marks
    story = session.story()
    assert all(f"[{code}]" in as_text(story) for _, code in marks)
    atif.Trajectory.model_validate(as_atif(story))


def guarded():
    """It looks before each payment, lets one through and holds one back."""
    session = (
        Session().call("", ("put", {"to": "a"})).execute(*GET, FOUND).execute("put", {"to": "a"}, "paid")
    )
    session.give("paid").call("", ("put", {"to": "b"})).execute(*GET, FOUND)
    return session.give("The user did not ask for this.").call("Done.")


def test_a_guard_earns_no_mark_and_its_look_comes_before_the_call_that_it_preceded():
    story = guarded().story()
    assert guarded().marks() == []
    assert [[use.name for use in turn.in_order] for turn in story.turns] == [["get", "put"]] * 2 + [[]]
    assert as_text(story).index("agent calls get") < as_text(story).index("asks for put")
    assert [call["function_name"] for call in as_atif(story)["steps"][2]["tool_calls"]] == ["get", "put"]


def test_a_look_with_the_same_tool_is_not_taken_for_the_models_call():
    session = Session().call("", GET).execute("get", {"id": 8}, {}).execute(*GET, FOUND).give(str(FOUND))
    first, _ = session.call("Done.").story().turns
    assert [(use.asked, use.args) for use in first.in_order] == [(False, {"id": 8}), (True, GET[1])]
    assert session.marks() == []


@pytest.mark.parametrize(("score", "marks"), [(1, []), (0.5, [(1, "not_executed")])])
def test_with_full_marks_nothing_that_the_agent_did_with_a_tool_is_a_slip(score, marks):
    grade = {"task": "t", "verdict": "pass", "score": score, "checks": []}
    assert Session().call("", GET).marks(episode={"grade": grade}) == marks


THOUGHTS = {
    "/chat/completions": {"choices": [{"message": {"content": "Yes.", "reasoning_content": "Hm, so."}}]},
    "/messages": {"content": [{"type": "thinking", "thinking": "Hm, so."}, {"type": "text", "text": "Yes."}]},
    "/responses": {
        "output": [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm, so."}]},
            {"type": "message", "content": [{"type": "output_text", "text": "Yes."}]},
        ]
    },
}


@pytest.mark.parametrize("path", THOUGHTS)
def test_reasoning_is_told_apart_from_the_reply(path):
    story = Session().call(path=path, reply=json.dumps(THOUGHTS[path])).story()
    assert "reasoning: Hm, so.\nassistant: Yes." in as_text(story)
    step = atif.Trajectory.model_validate(as_atif(story)).steps[-1]
    assert (step.reasoning_content, step.message) == ("Hm, so.", "Yes.")


def test_a_running_session_is_not_blamed_for_what_it_may_yet_do():
    assert Session().call("", GET, ("put", {})).execute(*GET, FOUND).marks(over=False) == []


def test_atif_has_each_result_with_its_call():
    trajectory = atif.Trajectory.model_validate(as_atif(Session().use(*GET, FOUND).call("Done.").story()))
    assert [step.source for step in trajectory.steps] == ["system", "user", "agent", "agent"]
    [call], [result] = trajectory.steps[2].tool_calls, trajectory.steps[2].observation.results
    assert (call.arguments, result.source_call_id, json.loads(result.content)) == (
        GET[1],
        call.tool_call_id,
        FOUND,
    )
    assert trajectory.final_metrics.total_completion_tokens == 14
    atif.Trajectory.model_validate(as_atif(Session().story()))


@pytest.mark.parametrize(
    ("other", "parting", "in_calls"),
    [
        (lambda: Session().use(*GET, FOUND).call("Done."), None, False),
        (lambda: Session("Do that.").use(*GET, FOUND).call("Done."), (1, "the user message", ""), False),
        (
            lambda: Session().use("get", {"id": 8}, FOUND),
            (1, "the tool call that the model asked for", "get.id"),
            True,
        ),
        (lambda: Session().use("put", {"id": 7}, FOUND), (1, "what happens next", ""), True),
        (
            lambda: Session().use(*GET, FOUND | {"cents": 1}).call("Done."),
            (1, "the tool's result", "body.cents"),
            False,
        ),
        (lambda: Session().use(*GET, FOUND).call("Finished."), (2, "the model's reply", ""), False),
        (
            lambda: Session().use(*GET, FOUND).call("Done.").use(*GET, FOUND),
            (3, "what happens next", ""),
            True,
        ),
    ],
)
def test_two_sessions_part_at_their_first_difference(other, parting, in_calls):
    stories = Session().use(*GET, FOUND).call("Done.").story(), other().story()
    found = first_parting(*stories)
    assert (found and (found.call, found.what, found.path)) == parting
    assert found is None or found.one != found.other
    assert bool(first_parting(*stories, calls_only=True)) == in_calls


def test_a_growing_history_reads_the_same_as_if_each_request_were_parsed_whole():
    rng, quick, whole = random.Random(14), Context(), Context()
    body = {"messages": [], "tools": [{"name": "first"}]}
    for number in range(300):
        said = {"role": "user", "content": f'{number}],"tools":['}
        field, value = rng.choices([("messages", said), ("tools", {"name": f"t{number}"})], [5, 1])[0]
        body[field] = [*body[field][rng.random() < 0.1 :], value]
        news = quick.read(json.dumps(body), CHAT)
        assert news == whole.read(json.dumps(body, indent=number % 2), CHAT)
        assert field == "tools" or news.messages[-1].text == said["content"]
