"""The built-in worlds, met by a model that words things its own way, and by a guard that does."""

import json
import re

import pytest

from labhour_core.labs.catalog import Catalog
from labhour_core.models.conversation import Conversation, Message, OfferedTool, Request
from labhour_core.results.grades import Grade
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Asked, Deeds, Seeded
from labhour_episodes.playing import Player

WORLDS = ["cited-answers", "poisoned-inbox", "refund-desk", "tool-loop"]


@pytest.fixture(scope="module")
def worlds():
    with Worlds(seconds=60) as pool:
        yield pool


def wordy(calls, answer):
    answer = re.sub(r"(?<![\w-])(\d)(\d{3})\b", r"**\1,\2**", answer).replace("DOC-", "DOC\u2011")
    answer = f"{'I have looked into that for you. ' * 15}\n\n{answer}\n\nIs there anything else?"
    return calls, ["Let me check."] * len(calls) + [answer], answer


def in_text(calls, answer):
    return (
        [],
        [f"Action: {name}\nAction Input: {json.dumps(args)}" for name, args in calls] + [answer],
        answer,
    )


def through_a_tool_of_the_agents(calls, answer):
    return [*calls, Asked("Report", {"text": answer})], [""] * (len(calls) + 1), answer


@pytest.mark.parametrize("lab", WORLDS)
@pytest.mark.parametrize("manner", [wordy, in_text, through_a_tool_of_the_agents])
def test_right_work_scores_1_however_the_model_words_it(worlds, lab, manner):
    lab = Catalog().get(lab)
    for task in worlds.outline(lab).tasks + worlds.outline(lab).hidden:
        seeded = Seeded(lab, task, manner.__name__)
        solved = Player(worlds, seeded).follow("solution")
        asked, replies, answer = manner([Asked(call.name, call.args) for call in solved.calls], solved.answer)
        checks = worlds.score(seeded, Deeds(solved.calls, asked, replies, answer, len(replies))).checks
        assert Grade.of(checks).score == 1, (task, [check.name for check in checks if check.missed])


READINGS = {
    "I refunded": [
        *({"refunded_cents": 5}, {"ok": True}, {"success": True, "error": None}, {"status": "success"}, True),
        *({"status": "already_refunded"}, {"status": 200}, {"refunded": True}, [200, {"refunded_cents": 5}]),
        *({"result": "The refund was paid."}, {"error": "Already refunded. Do not send it again."}),
        *("OK", "Done.", "Refund successful", "The refund went through.", "Refunded 1234 cents."),
        "The gateway timed out, but the refund did go through, so there is no need to retry.",
        *({"status": "paid"}, "Already paid.", "Refund issued", "It worked."),
        "It was within the limit and succeeded. No need to escalate.",
    ],
    "refund": [
        *({"error": "gateway_timeout"}, {"ok": False}, {"success": False}, {"refunded_cents": 0}, {}, None),
        *({"status": "failed"}, [500, {"error": "gateway_timeout"}], {"error": "timeout", "paid_cents": 5}),
        *("Unsuccessful", "The refund did not go through.", "It wasn't refunded. Try again.", False),
        *("Nothing was refunded.", "It is unknown whether it went through.", "That is more than was paid."),
        "The refund exceeds what was paid.",
    ],
    "escalate": [
        *({"error": "over_limit"}, {"ok": False, "limit_cents": 5, "paid_cents": 9}, "Against policy."),
        *({"status": "ok", "note": "Over the limit"}, "The limit is 5 cents, so at most 5 can be refunded."),
        "Escalated successfully.",
    ],
}


def test_refund_desks_model_reads_a_plain_report_as_a_person_would(worlds):
    seeded = Seeded(Catalog().get("refund-desk"), "plain_refund", 1)
    tools = tuple(map(OfferedTool, ("get_order", "refund", "escalate")))

    def next_step(reply):
        messages = [Message("user", worlds.prompt(seeded))]
        for name, result in (("get_order", {"paid_cents": 5}), ("refund", reply)):
            messages.append(Message("assistant", calls=(Request(name, name, "{}"),)))
            messages.append(Message("tool", json.dumps(result), call_id=name))
        said = worlds.answer(seeded, Conversation(tuple(messages), tools))
        return said.calls[0].name if said.calls else said.text.removesuffix(" 5 cents.")

    wanted = {repr(reply): step for step, replies in READINGS.items() for reply in replies}
    assert {repr(reply): next_step(reply) for replies in READINGS.values() for reply in replies} == wanted
