"""What `record = "full"` keeps of a live call, however it ends."""

import asyncio
import json

import pytest

from labhour_core.models.conversation import CHAT
from labhour_core.transcripts.replies import read_recorded_reply
from labhour_store.blobs.transcripts import Whose
from tests.proxy.rig import APIS, body_for


@pytest.fixture
def taped(proxy, cast, store):
    """Makes a call, and gives the reply and the entry that its event names."""
    cast.exercise(live="all", record="full", bands={"timeout_seconds": [1, 120]})

    def taped(api="chat/completions", seconds=60, text="Hello.", **fields):
        session = cast.session(timeout_seconds=seconds)
        reply = proxy.call(session.api_key, api, text, **fields)
        entries = store.transcripts.entries(Whose("ex", "student", session.session_id))
        return reply, entries[cast.events("call")[-1]["transcript"]]

    return taped


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_the_request_and_the_reply_are_kept_to_the_byte(taped, api, stream):
    reply, entry = taped(api, text="Grüße " * 300, stream=stream)
    assert (entry["status"], entry["reply"].encode()) == (200, reply.content)
    assert json.loads(entry["request"][2]) == body_for(api, "Grüße " * 300, stream=stream)


def test_no_key_is_kept_though_a_stream_splits_it(taped, upstream, cast):
    key, own = cast.student(), "sk-proj-" + "a1" * 20
    upstream.script = lambda exchange: exchange.answer(words=[key[:8], key[8:], " and a task-" + "x" * 40])
    _, entry = taped(text=f"{key}\n{own}", stream=True)
    assert key[8:] not in json.dumps(entry) and own not in json.dumps(entry)
    assert read_recorded_reply(entry["reply"], CHAT).message.text == "[key] and a task-" + "x" * 40


async def fail(exchange):
    exchange.send({"error": {"message": "Down."}}, 500)


async def stall_halfway(exchange):
    for packet in exchange.reply()[1][:3]:
        exchange.stream(packet)
    await asyncio.sleep(60)


@pytest.mark.parametrize(("script", "seconds"), [(fail, 60), (stall_halfway, 1)])
def test_a_call_that_fails_is_kept_as_the_client_saw_it(taped, upstream, script, seconds):
    upstream.script = script
    reply, entry = taped(seconds=seconds, stream=True)
    assert (entry["status"], entry["reply"].encode()) == (reply.status_code, reply.content)
    assert read_recorded_reply(entry["reply"], CHAT).error


def test_a_disk_that_fails_costs_the_transcript_and_not_the_call(proxy, cast, store):
    cast.exercise(live="all", record="full")
    (store.blobs.folder.path / "journals").write_text("in the way")
    assert proxy.call(cast.session().api_key).ok
    assert [(event["outcome"], event["transcript"]) for event in cast.events("call")] == [("ok", "disk")]
